package repoconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// LocationsConfigMap is where the gateway records each bucket and prefix that a repository has used, so that the files
// there can still be read after an administrator has changed the list. Each key is a LocationKey, and each value is a
// v1alpha1.Location as JSON.
const LocationsConfigMap = "windlass-gateway-locations"

// Prefix returns the prefix below which a repository keeps its files in a bucket. It is empty or ends in a slash.
func Prefix(location *v1alpha1.Location) string {
	prefix := strings.Trim(location.Bucket().Key, "/")
	if prefix == "" {
		return ""
	}
	return prefix + "/"
}

// LocationKey returns the key of a location in LocationsConfigMap, in the form REPOSITORY.DIGEST. The digest covers
// only where the files are, so changing the credentials or the region does not change the key.
func LocationKey(repository string, location *v1alpha1.Location) string {
	bucket := location.Bucket()
	identity := fmt.Sprintf("%t %t %q %q %q",
		location.GCS != nil, location.Azure != nil, bucket.Endpoint, bucket.Bucket, Prefix(location))
	digest := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s.%x", repository, digest[:8])
}

// ParseLocations parses the data of LocationsConfigMap. It leaves out any value that does not describe a bucket.
func ParseLocations(data map[string]string) map[string]*v1alpha1.Location {
	locations := map[string]*v1alpha1.Location{}
	for key, text := range data {
		var location v1alpha1.Location
		if json.Unmarshal([]byte(text), &location) == nil && location.Bucket() != nil {
			locations[key] = &location
		}
	}
	return locations
}

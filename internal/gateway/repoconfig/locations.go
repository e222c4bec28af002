package repoconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// LocationsConfigMap is where the gateway notes each bucket and prefix that a repository has had, so that the files
// there can still be read after the list has changed. Its keys are those of LocationKey, and its values are JSON.
const LocationsConfigMap = "windlass-gateway-locations"

// Prefix returns the prefix of a repository's bucket. It is empty, or ends in a slash.
func Prefix(location *v1alpha1.Location) string {
	return strings.TrimPrefix(strings.Trim(location.Bucket().Key, "/")+"/", "/")
}

// LocationKey returns REPOSITORY.DIGEST. The digest covers where the files are, and not the credentials or the region.
func LocationKey(repository string, location *v1alpha1.Location) string {
	bucket := location.Bucket()
	place := fmt.Sprintf("%t %t %q %q %q",
		location.GCS != nil, location.Azure != nil, bucket.Endpoint, bucket.Bucket, Prefix(location))
	digest := sha256.Sum256([]byte(place))
	return fmt.Sprintf("%s.%x", repository, digest[:8])
}

// ParseLocations reads the data of LocationsConfigMap. It leaves out any value that does not describe a bucket.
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

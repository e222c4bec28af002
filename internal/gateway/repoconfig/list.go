// Package repoconfig reads the two ConfigMaps that describe repositories: the administrator's list, and the gateway's
// own note of where each repository has been. The gateway opens buckets from them, and the manager grants the gateway
// the Secrets that they name.
package repoconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// ConfigMap is the optional ConfigMap, in the gateway's namespace, that lists the repositories.
	ConfigMap = "windlass-repositories"
	// ConfigKey is the key of the list.
	ConfigKey = "repositories.yaml"
)

// Repository is one item of the ConfigMap's list.
type Repository struct {
	Name       string                   `json:"name"`
	S3         *v1alpha1.BucketLocation `json:"s3"`
	GCS        *v1alpha1.BucketLocation `json:"gcs"`
	Azure      *v1alpha1.BucketLocation `json:"azure"`
	Namespaces []string                 `json:"namespaces"`

	// Err is why the item cannot be used.
	Err error `json:"-"`
}

// Parse reads the ConfigMap's data. A mistake within an item that has a name is that item's alone.
func Parse(data map[string]string) (map[string]Repository, error) {
	text, found := data[ConfigKey]
	if !found && len(data) > 0 {
		return nil, fmt.Errorf("it needs the key %s", ConfigKey)
	}
	list, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return nil, err
	}
	var items []json.RawMessage
	if json.Unmarshal(list, &items) != nil {
		return nil, fmt.Errorf("%s must be a list of repositories", ConfigKey)
	}
	all := map[string]Repository{}
	for i, raw := range items {
		var item Repository
		unknown, err := strictjson.UnmarshalStrict(raw, &item)
		if item.Err = errors.Join(append(unknown, err)...); item.Err == nil {
			item.Err = item.validate()
		}
		if item.Name == "" {
			item.Name, item.Err = fmt.Sprintf("number %d", i+1), errors.New("name: it is required")
		}
		if _, taken := all[item.Name]; taken {
			item.Err = errors.New("name: two repositories have it")
		}
		all[item.Name] = item
	}
	return all, nil
}

func (s Repository) validate() error {
	kinds := slices.DeleteFunc([]*v1alpha1.BucketLocation{s.S3, s.GCS, s.Azure}, func(kind *v1alpha1.BucketLocation) bool { return kind == nil })
	switch {
	case len(validation.IsDNS1123Label(s.Name)) > 0:
		return errors.New("name: it must be at most 63 lower-case letters, digits and dashes")
	case len(kinds) != 1:
		return errors.New("it needs exactly one of s3, gcs and azure")
	case len(s.Namespaces) == 0:
		return errors.New(`namespaces: list those that may use it, or "*" for all`)
	case s.Location().Secret() != nil && holdsPrivateKey(s.Location().Secret().Name):
		return errors.New("secretRef: that Secret holds a private key of Windlass's; name one with the bucket's credentials")
	}
	for _, pattern := range s.Namespaces {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf(`namespaces: %q is not a pattern such as "team-*"`, pattern)
		}
	}
	return nil
}

// Location returns the repository's bucket.
func (s Repository) Location() *v1alpha1.Location {
	return &v1alpha1.Location{S3: s.S3, GCS: s.GCS, Azure: s.Azure}
}

// Allows reports whether a namespace may use the repository.
func (s Repository) Allows(namespace string) bool {
	return slices.ContainsFunc(s.Namespaces, func(pattern string) bool {
		matched, _ := path.Match(pattern, namespace) // check has refused a bad pattern
		return matched
	})
}

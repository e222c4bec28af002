// Package literal lets a test write its values as YAML.
package literal

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"
)

// Decode reads YAML as the API server does: as JSON, with no regard to the fields' types.
func Decode[T any](t testing.TB, text string) *T {
	t.Helper()
	var value T
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return &value
}

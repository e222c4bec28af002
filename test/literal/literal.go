// Package literal lets tests write API values as YAML, which is shorter than Go's struct literals.
package literal

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"
)

// Decode returns the value that some YAML describes, and fails the test if it cannot. It converts the YAML to JSON
// without looking at the fields' types, as the API server does. For example, an unquoted 1 does not decode as a string.
func Decode[T any](t testing.TB, text string) *T {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return &value
}

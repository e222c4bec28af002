package runtree

import (
	"bytes"
	"encoding/json"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// ValueText is a string itself, and any other value as JSON, without the API server's escapes for HTML.
func ValueText(value v1alpha1.Value) string {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(value.Raw))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded) // it is JSON, or empty for null
	if text, ok := decoded.(string); ok {
		return text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decoded) // it was decoded from JSON
	return strings.TrimSuffix(text.String(), "\n")
}

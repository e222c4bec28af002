package runtree

import (
	"bytes"
	"encoding/json"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// ValueText formats a value for people. A string is returned without quotes. Any other value is returned as JSON,
// without the escapes that the API server writes for <, > and &.
func ValueText(value v1alpha1.Value) string {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(value.Raw))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded) // Raw is valid JSON, or empty for null.
	if text, isString := decoded.(string); isString {
		return text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decoded) // A value that was decoded from JSON always encodes.
	return strings.TrimSuffix(text.String(), "\n")
}

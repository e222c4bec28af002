package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/shelf"
	"windlass.dev/windlass/internal/transfer"
)

// loadOutputs replaces the references to large values by the values, in local mode, whose gateway ends
// with the command.
func (c cluster) loadOutputs(ctx context.Context, namespace string, outputs v1alpha1.Values) error {
	for name, stored := range outputs {
		if c.gateway == nil || stored.Ref() == nil {
			continue
		}
		authority, err := c.gateway.Authority()
		if err != nil {
			return err
		}
		client := transfer.New(c.gateway.Address, authority, c.gateway.Token)
		value, err := shelf.NewDirect(ctx, client, wire.Place{Namespace: namespace}).Load(*stored.Ref())
		if err == nil {
			outputs[name], err = expr.ToJSON(value)
		}
		if err != nil {
			return fmt.Errorf("output %s: %w", name, err)
		}
	}
	return nil
}

// writeOutputs writes NAME=VALUE for each output, or a here-document for a string of several
// lines. A pipe gets the exact bytes, and a terminal no control characters.
func writeOutputs(out io.Writer, prefix string, outputs v1alpha1.Values, terminal bool) error {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		text := valueText(outputs[name])
		entry := prefix + name + "=" + text + "\n"
		if strings.Contains(text, "\n") {
			end := "EOF"
			for strings.Contains(text, end) {
				end += "_"
			}
			entry = prefix + name + "<<" + end + "\n" + text + "\n" + end + "\n"
		}
		if terminal {
			entry = console.Escape(entry, "\n\t")
		}
		if _, err := io.WriteString(out, entry); err != nil {
			return fmt.Errorf("writing the outputs: %w", err)
		}
	}
	return nil
}

// valueText is a string itself, and any other value as JSON, without the API server's escapes for HTML.
func valueText(value v1alpha1.Value) string {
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

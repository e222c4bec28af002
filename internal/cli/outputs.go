package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/view/runtree"
)

// loadOutputs replaces the references to large values by the values, as far as it can.
func (c *cluster) loadOutputs(ctx context.Context, namespace string, outputs v1alpha1.Values) error {
	for name, stored := range outputs {
		if stored.Ref() == nil {
			continue
		}
		client, err := c.gateway.ForNamespace(ctx, namespace)
		if err != nil {
			return err
		}
		value, err := values.NewBlockingStore(ctx, client, protocol.Scope{Namespace: namespace}).Load(*stored.Ref())
		if err == nil {
			stored, err = expr.ToJSON(value)
		}
		if err != nil {
			return fmt.Errorf("output %s: %w", name, err)
		}
		outputs[name] = stored
	}
	return nil
}

// writeOutputs writes NAME=VALUE for each output, or a here-document for a string of several
// lines. A pipe gets the exact bytes, and a terminal no control characters.
func writeOutputs(out io.Writer, prefix string, outputs v1alpha1.Values, terminal bool) error {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		text := runtree.ValueText(outputs[name])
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

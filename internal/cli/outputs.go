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

// fetchLargeOutputs replaces each reference to a large value by the value. It stops at the first error.
func (c *cluster) fetchLargeOutputs(ctx context.Context, namespace string, outputs v1alpha1.Values) error {
	for name, output := range outputs {
		ref := output.Ref()
		if ref == nil {
			continue
		}
		gatewayClient, err := c.gateway.ForNamespace(ctx, namespace)
		if err != nil {
			return err
		}
		store := values.NewBlockingStore(ctx, gatewayClient, protocol.Scope{Namespace: namespace})
		value, err := store.Load(*ref)
		if err != nil {
			return fmt.Errorf("output %s: %w", name, err)
		}
		encoded, err := expr.ToJSON(value)
		if err != nil {
			return fmt.Errorf("output %s: %w", name, err)
		}
		outputs[name] = encoded
	}
	return nil
}

// writeOutputs writes the outputs, sorted by name. A pipe gets their exact bytes, and a terminal gets them without
// control characters.
func writeOutputs(out io.Writer, prefix string, outputs v1alpha1.Values, isTerminal bool) error {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		entry := formatOutput(prefix+name, runtree.ValueText(outputs[name]))
		if isTerminal {
			entry = console.Escape(entry, "\n\t")
		}
		if _, err := io.WriteString(out, entry); err != nil {
			return fmt.Errorf("writing the outputs: %w", err)
		}
	}
	return nil
}

// formatOutput returns name=value, or a here-document if the value has several lines.
func formatOutput(name, value string) string {
	if !strings.Contains(value, "\n") {
		return name + "=" + value + "\n"
	}
	delimiter := "EOF"
	for strings.Contains(value, delimiter) {
		delimiter += "_"
	}
	return name + "<<" + delimiter + "\n" + value + "\n" + delimiter + "\n"
}

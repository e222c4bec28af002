// Package otlp sends the manager's traces to a collector. cmd/manager calls it when it is given a collector's URL. It
// is separate from package telemetry so that the CLI, whose local mode exports no traces, does not link the exporter.
package otlp

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"windlass.dev/windlass/internal/telemetry"
)

// StartTracing sends spans to a URL, by OTLP over HTTP. Calling stop sends the remaining spans and ends the tracing.
func StartTracing(ctx context.Context, url string) (stop func(context.Context) error, err error) {
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(url))
	if err != nil {
		return nil, fmt.Errorf("creating the trace exporter: %w", err)
	}
	return telemetry.StartTracing(ctx, exporter)
}

package telemetry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
)

// provider is nil while nothing is traced. Like the registry of metrics, it is the process's.
var provider atomic.Pointer[sdk.TracerProvider]

func tracing() bool { return provider.Load() != nil }

// StartTracing passes spans to an exporter. Calling stop exports the remaining spans and ends the tracing.
func StartTracing(ctx context.Context, exporter sdk.SpanExporter) (stop func(context.Context) error, err error) {
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "windlass")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	// A step is told that it is sampled long before its span is made, so every span is.
	started := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service), sdk.WithIDGenerator(givenIDs{}), sdk.WithSampler(sdk.AlwaysSample()))
	provider.Store(started)
	return func(ctx context.Context) error {
		provider.Store(nil)
		return started.Shutdown(ctx)
	}, nil
}

// TraceParent returns the W3C trace context of the attempt that makes a launch, or "" while nothing is traced.
func TraceParent(definer *v1alpha1.Stage, launch func() string) string {
	if !tracing() {
		return ""
	}
	span := spanOf(rootOf(definer), launch())
	return fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags())
}

// spanOf derives a span's IDs from its work's, so that every leader comes to the same ones.
func spanOf(root types.UID, id string) trace.SpanContext {
	whole, part := sha256.Sum256([]byte(root)), sha256.Sum256([]byte(id))
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID(whole[:]), SpanID: trace.SpanID(part[:]), TraceFlags: trace.FlagsSampled})
}

// givenIDs takes a new span's IDs from the context, in which it is also their key.
type givenIDs struct{}

func (g givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	given, _ := ctx.Value(g).(trace.SpanContext)
	return given.TraceID(), given.SpanID()
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}

// export leaves out the message, which may quote a step's output or a response.
func export(work ended) {
	spans := provider.Load()
	if spans == nil {
		return
	}
	ctx := context.WithValue(context.Background(), givenIDs{}, spanOf(work.root, work.id))
	if work.parent != "" {
		ctx = trace.ContextWithSpanContext(ctx, spanOf(work.root, work.parent))
	}
	_, span := spans.Tracer("windlass.dev/windlass").Start(ctx, work.name, trace.WithTimestamp(work.start), trace.WithAttributes(
		attribute.String("k8s.namespace.name", work.namespace), attribute.String("windlass.object", work.object),
		attribute.String("windlass.phase", string(work.Phase))))
	if work.Reason != "" {
		span.SetAttributes(attribute.String("windlass.reason", work.Reason))
	}
	if work.attempt > 0 {
		span.SetAttributes(attribute.Int("windlass.attempt", int(work.attempt)))
	}
	if work.item != nil {
		span.SetAttributes(attribute.Int("windlass.item", int(*work.item)))
	}
	if work.Phase == v1alpha1.PhaseFailed || work.Phase == v1alpha1.PhaseError {
		span.SetStatus(codes.Error, work.Reason)
	}
	span.End(trace.WithTimestamp(work.end))
}

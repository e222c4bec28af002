package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonv1 "go.opentelemetry.io/proto/otlp/common/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/telemetry/otlp"
	. "windlass.dev/windlass/test/scenario"
)

// scrape maps each series, as its name and its labels' values, to its value, or a histogram's count.
func scrape() map[string]float64 {
	GinkgoHelper()
	families, err := metrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	values := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			key := family.GetName()
			for _, label := range series.GetLabel() {
				key += " " + label.GetValue()
			}
			values[key] = series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return values
}

// collectSpans traces until the function that it returns is called, which describes each span by its
// path from the root, and maps that to its trace context.
func collectSpans(ctx context.Context) func() map[string]string {
	GinkgoHelper()
	var spans sync.Map
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var batch collectorv1.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		Expect(proto.Unmarshal(body, &batch)).To(Succeed())
		for _, span := range batch.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
			_, twice := spans.Swap(fmt.Sprintf("00-%x-%x-01", span.GetTraceId(), span.GetSpanId()), span)
			Expect(twice).To(BeFalse())
		}
	}))
	DeferCleanup(collector.Close)
	stop, err := otlp.StartTracing(ctx, collector.URL+"/v1/traces")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(stop)

	var path func(id string) string
	path = func(id string) string {
		value, _ := spans.Load(id)
		span, found := value.(*tracev1.Span)
		if !found {
			return "?"
		}
		name := span.GetName()
		if span.GetStatus().GetCode() == tracev1.Status_STATUS_CODE_ERROR {
			name += " (" + span.GetStatus().GetMessage() + ")"
		}
		if len(span.GetParentSpanId()) == 0 {
			return name
		}
		return path(fmt.Sprintf("00-%x-%x-01", span.GetTraceId(), span.GetParentSpanId())) + "/" + name
	}
	return func() map[string]string {
		Expect(stop(ctx)).To(Succeed())
		paths := map[string]string{}
		for id, span := range spans.Range {
			if slices.ContainsFunc(span.(*tracev1.Span).GetAttributes(), func(a *commonv1.KeyValue) bool { return a.GetValue().GetStringValue() == space.Name }) {
				paths[path(id.(string))] = id.(string)
			}
		}
		return paths
	}
}

var _ = Describe("Telemetry", func() {
	It("counts what ends and what waits, under the names that the alerts and the dashboard use", func() {
		before := scrape()
		run := start(`
			stages:
			  - {name: a, forEach: [1, 2], locks: [{name: db}], container: {image: x, script: await go}}
			  - {name: b, needs: [a], retry: {limit: 2, backoff: {initial: 1ms}}, container: {image: x, script: exit 1}}`)
		Eventually(run.Status).Should(BeIn(api.PhaseRunning, api.ReasonLock))
		Eventually(scrape).Should(HaveKeyWithValue("windlass_runs_active Running", BeNumerically(">=", 1)))
		disk.open("go")
		Expect(run.End().Phase).To(Equal(api.PhaseFailed))

		for series, want := range map[string]float64{
			"windlass_runs_total Failed": 1, "windlass_run_queue_seconds": 1, "windlass_step_delay_seconds": 1, "windlass_lock_wait_seconds Lock": 1,
			"windlass_stages_total Succeeded pod": 1, "windlass_stages_total Failed pod": 1,
			"windlass_attempts_total Succeeded pod": 2, "windlass_attempts_total Failed pod": 3,
		} {
			// The work of the spec before may still have been ending.
			Eventually(scrape).Should(HaveKeyWithValue(series, BeNumerically(">=", before[series]+want)))
		}
		Expect(scrape()).NotTo(HaveKey(ContainSubstring(space.Name)))
		for _, file := range []string{"rules.yaml", "dashboard.json"} {
			text, err := os.ReadFile("../../config/components/prometheus/" + file)
			Expect(err).NotTo(HaveOccurred())
			used := regexp.MustCompile(`\b(windlass|workqueue|controller_runtime|rest_client|process)_\w+`).FindAllString(string(text), -1)
			Expect(used).NotTo(BeEmpty())
			for _, name := range used {
				Expect(scrape()).To(HaveKey(HavePrefix(strings.TrimSuffix(name, "_bucket"))), file)
			}
		}
	})

	It("makes one trace of a run across a restart, and hands each attempt its span", func(ctx SpecContext) {
		collected, web := collectSpans(ctx), newServer()
		run := start(web.in(`
			templates: [{name: graph, stages: [{name: call, http: {url: $WEB/count}}]}]
			stages:
			  - {name: flaky, retry: {limit: 1, backoff: {initial: 1ms}}, container: {image: x, script: "mark $TRACEPARENT; await go; test ${{ attempt }} = 2"}}
			  - {name: inner, needs: [flaky], forEach: [1], uses: {template: graph}}`))
		Eventually(disk.trace).Should(HaveLen(1))
		withoutManager(func() { disk.open("go") })
		Expect(run.End()).To(HaveSucceeded())
		// A span is made just after its status has been written, and long before the finalizers come off.
		Eventually(space.Stages).Should(released)

		const nested = "run/stage inner/attempt/run"
		Expect(collected()).To(MatchAllKeys(Keys{
			"run": Ignore(), "run/stage flaky": Ignore(), "run/stage inner": Ignore(), "run/stage inner/attempt": Ignore(),
			nested: Ignore(), nested + "/stage call": Ignore(),
			"run/stage flaky/attempt (ExitCode)": Equal(disk.trace()[0]),
			"run/stage flaky/attempt":            Equal(disk.trace()[1]),
			nested + "/stage call/attempt":       Equal(web.seen()[0].Header.Get("Traceparent")),
		}))
	})
})

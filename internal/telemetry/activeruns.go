package telemetry

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
)

var (
	activeRunsDesc = prometheus.NewDesc("windlass_runs_active",
		"Outermost runs that have not ended.", []string{"phase"}, nil)
	oldestPendingDesc = prometheus.NewDesc("windlass_oldest_pending_run_seconds",
		"The age of the oldest outermost run that has never started, suspended ones aside.", nil, nil)
)

// CollectActiveRuns returns a runnable that counts the runs in the cache at each scrape. Only the leader runs it, so
// the values of all replicas can be summed.
func CollectActiveRuns(cache client.Reader) manager.RunnableFunc {
	return func(ctx context.Context) error {
		collector := activeRunsCollector{listRuns: func(into *v1alpha1.WorkflowRunList) error {
			return cache.List(ctx, into, client.UnsafeDisableDeepCopy)
		}}
		// Registering fails if another manager in this process is already counting, which happens in tests.
		if err := metrics.Registry.Register(collector); err == nil {
			defer metrics.Registry.Unregister(collector)
		}
		<-ctx.Done()
		return nil
	}
}

// activeRunsCollector implements prometheus.Collector.
type activeRunsCollector struct {
	listRuns func(*v1alpha1.WorkflowRunList) error
}

func (activeRunsCollector) Describe(into chan<- *prometheus.Desc) {
	into <- activeRunsDesc
	into <- oldestPendingDesc
}

func (c activeRunsCollector) Collect(into chan<- prometheus.Metric) {
	var runs v1alpha1.WorkflowRunList
	if err := c.listRuns(&runs); err != nil {
		into <- prometheus.NewInvalidMetric(activeRunsDesc, err)
		return
	}
	runsByPhase := map[v1alpha1.Phase]float64{}
	var oldestPendingAge time.Duration
	for i := range runs.Items {
		run := &runs.Items[i]
		if !backup.IsOutermost(run) {
			continue
		}
		phase := cmp.Or(run.Status.Phase, v1alpha1.PhasePending)
		runsByPhase[phase]++
		if phase == v1alpha1.PhasePending && run.Status.Round.Number == 0 && !run.Spec.Suspend {
			oldestPendingAge = max(oldestPendingAge, time.Since(run.CreationTimestamp.Time))
		}
	}
	for _, phase := range []v1alpha1.Phase{v1alpha1.PhasePending, v1alpha1.PhaseRunning} {
		into <- prometheus.MustNewConstMetric(activeRunsDesc, prometheus.GaugeValue, runsByPhase[phase], string(phase))
	}
	into <- prometheus.MustNewConstMetric(oldestPendingDesc, prometheus.GaugeValue, oldestPendingAge.Seconds())
}

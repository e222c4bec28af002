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
)

var (
	activeRuns = prometheus.NewDesc("windlass_runs_active", "Outermost runs that have not ended.", []string{"phase"}, nil)
	oldestWait = prometheus.NewDesc("windlass_oldest_pending_run_seconds", "The age of the oldest outermost run that has never started, suspended ones aside.", nil, nil)
)

// CollectActiveRuns counts the runs in a cache at each scrape. Only the leader runs it, so replicas can be summed.
func CollectActiveRuns(cache client.Reader) manager.RunnableFunc {
	return func(ctx context.Context) error {
		collector := census{func(into *v1alpha1.WorkflowRunList) error { return cache.List(ctx, into, client.UnsafeDisableDeepCopy) }}
		if metrics.Registry.Register(collector) == nil { // else another manager of this process is counting
			defer metrics.Registry.Unregister(collector)
		}
		<-ctx.Done()
		return nil
	}
}

type census struct {
	list func(*v1alpha1.WorkflowRunList) error
}

func (census) Describe(into chan<- *prometheus.Desc) {
	into <- activeRuns
	into <- oldestWait
}

func (c census) Collect(into chan<- prometheus.Metric) {
	var all v1alpha1.WorkflowRunList
	if err := c.list(&all); err != nil {
		into <- prometheus.NewInvalidMetric(activeRuns, err)
		return
	}
	active, oldest := map[v1alpha1.Phase]float64{}, time.Duration(0)
	for i := range all.Items {
		if run := &all.Items[i]; outermost(run) {
			phase := cmp.Or(run.Status.Phase, v1alpha1.PhasePending)
			if active[phase]++; phase == v1alpha1.PhasePending && run.Status.Round.Number == 0 && !run.Spec.Suspend {
				oldest = max(oldest, time.Since(run.CreationTimestamp.Time))
			}
		}
	}
	for _, phase := range []v1alpha1.Phase{v1alpha1.PhasePending, v1alpha1.PhaseRunning} {
		into <- prometheus.MustNewConstMetric(activeRuns, prometheus.GaugeValue, active[phase], string(phase))
	}
	into <- prometheus.MustNewConstMetric(oldestWait, prometheus.GaugeValue, oldest.Seconds())
}

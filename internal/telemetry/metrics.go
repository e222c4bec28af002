package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"windlass.dev/windlass/api/v1alpha1"
)

// No label takes its value from a user: not a namespace, a name, nor a reason, which a plugin may choose.
var (
	factory = promauto.With(metrics.Registry)
	// long goes from a tenth of a second to a day and a half, and short from a millisecond to a minute.
	long, short = prometheus.ExponentialBuckets(0.1, 2.75, 15), prometheus.ExponentialBuckets(0.001, 2, 17)

	runs = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "windlass_runs_total", Help: "Outermost runs that have ended. Each rerun counts again."}, []string{"phase"})
	stages = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "windlass_stages_total", Help: "Stages that have ended. A loop counts once."}, []string{"workload", "phase"})
	tries = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "windlass_attempts_total", Help: "Attempts that have ended, those of loops' items too."}, []string{"workload", "phase"})

	runDuration = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "windlass_run_duration_seconds", Help: "From an outermost run's start to its end.", Buckets: long})
	stageDuration = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "windlass_stage_duration_seconds", Help: "From a Stage's start to its end.", Buckets: long}, []string{"workload"})
	runQueue = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "windlass_run_queue_seconds", Help: "From the second of an outermost run's creation to its start.", Buckets: long})
	ledgerWait = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "windlass_lock_wait_seconds", Help: "Waits for a lock or a slot that ended in a grant.", Buckets: long}, []string{"reason"})
	stepDelay = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "windlass_step_delay_seconds", Help: "From seeing the end of a stage's last need to having made its Stage.", Buckets: short})
)

// A series that begins at 1 shows no increase, so the first failure would raise no alert.
func init() {
	for _, phase := range []v1alpha1.Phase{v1alpha1.PhaseSucceeded, v1alpha1.PhaseFailed, v1alpha1.PhaseError, v1alpha1.PhaseCancelled} {
		runs.WithLabelValues(string(phase))
		for _, workload := range []string{"pod", "call", "nested", "wait"} {
			stages.WithLabelValues(workload, string(phase))
			tries.WithLabelValues(workload, string(phase))
		}
	}
}

func count(work ended) {
	phase, took := string(work.Phase), work.end.Sub(work.start).Seconds()
	switch {
	case work.level == levelAttempt:
		tries.WithLabelValues(work.workload, phase).Inc()
	case work.level == levelStage:
		stages.WithLabelValues(work.workload, phase).Inc()
		stageDuration.WithLabelValues(work.workload).Observe(took)
	case work.parent == "":
		runs.WithLabelValues(phase).Inc()
		runDuration.Observe(took)
	}
}

// ObserveLockWait reports the end of a wait in the ledger, by the reason that its status gave.
func ObserveLockWait(reason string, waited time.Duration) {
	ledgerWait.WithLabelValues(reason).Observe(waited.Seconds())
}

// ObserveStepDelay reports how long after its last need's end a Stage was made.
func ObserveStepDelay(delay time.Duration) { stepDelay.Observe(delay.Seconds()) }

package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

var (
	// longBuckets go from a tenth of a second to a day and a half.
	longBuckets = prometheus.ExponentialBuckets(0.1, 2.75, 15)
	// shortBuckets go from a millisecond to a minute.
	shortBuckets = prometheus.ExponentialBuckets(0.001, 2, 17)
)

// No label takes its value from a user, so the number of series is fixed. That rules out namespaces and names, and also
// the reasons of outcomes, which a plugin may choose.
var (
	factory = promauto.With(metrics.Registry)

	runsTotal = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "windlass_runs_total",
		Help: "Outermost runs that have ended. Each rerun counts again.",
	}, []string{"phase"})
	stagesTotal = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "windlass_stages_total",
		Help: "Stages that have ended. A loop counts once.",
	}, []string{"workload", "phase"})
	attemptsTotal = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "windlass_attempts_total",
		Help: "Attempts that have ended, those of loops' items too.",
	}, []string{"workload", "phase"})

	runDurationSeconds = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "windlass_run_duration_seconds",
		Help:    "From an outermost run's start to its end.",
		Buckets: longBuckets,
	})
	stageDurationSeconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "windlass_stage_duration_seconds",
		Help:    "From a Stage's start to its end.",
		Buckets: longBuckets,
	}, []string{"workload"})
	runQueueSeconds = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "windlass_run_queue_seconds",
		Help:    "From the second of an outermost run's creation to its start.",
		Buckets: longBuckets,
	})
	lockWaitSeconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "windlass_lock_wait_seconds",
		Help:    "Waits for a lock or a slot that ended in a grant.",
		Buckets: longBuckets,
	}, []string{"reason"})
	stepDelaySeconds = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "windlass_step_delay_seconds",
		Help:    "From seeing the end of a stage's last need to having made its Stage.",
		Buckets: shortBuckets,
	})
)

// init creates the counters' series with the value 0. A series that first appears with the value 1 shows no increase,
// so the first failure would raise no alert.
func init() {
	phases := []v1alpha1.Phase{
		v1alpha1.PhaseSucceeded, v1alpha1.PhaseFailed, v1alpha1.PhaseError, v1alpha1.PhaseCancelled,
	}
	for _, phase := range phases {
		runsTotal.WithLabelValues(string(phase))
		for _, executor := range kind.Executors {
			stagesTotal.WithLabelValues(string(executor), string(phase))
			attemptsTotal.WithLabelValues(string(executor), string(phase))
		}
	}
}

func updateMetrics(work endedWork) {
	phase, seconds := string(work.Phase), work.end.Sub(work.start).Seconds()
	switch work.level {
	case levelAttempt:
		attemptsTotal.WithLabelValues(work.workload, phase).Inc()
	case levelStage:
		stagesTotal.WithLabelValues(work.workload, phase).Inc()
		stageDurationSeconds.WithLabelValues(work.workload).Observe(seconds)
	case levelRun:
		if isOutermost := work.parentID == ""; isOutermost {
			runsTotal.WithLabelValues(phase).Inc()
			runDurationSeconds.Observe(seconds)
		}
	}
}

// ObserveLockWait records how long work waited for its permits. The reason is the one that its status showed.
func ObserveLockWait(reason string, waited time.Duration) {
	lockWaitSeconds.WithLabelValues(reason).Observe(waited.Seconds())
}

// ObserveStepDelay records how long it took to create a Stage, from when the last stage that it needs was seen to end.
func ObserveStepDelay(delay time.Duration) { stepDelaySeconds.Observe(delay.Seconds()) }

package stage

import (
	"cmp"
	"context"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/telemetry"
)

// At verbosity 2, the log tells the story of each run. An action is logged where it is taken. A change of state is
// logged when it has been written, so it appears once however many reconciles worked it out.
//
// A loop can have thousands of items, so each function here returns at once if that verbosity is off.

// withStageLogger adds the keys "run" and "stage" to the context's logger. "stage" is the name in the workflow.
func withStageLogger(ctx context.Context, stage *v1alpha1.Stage) context.Context {
	if !log.FromContext(ctx).V(2).Enabled() {
		return ctx
	}
	ctx = telemetry.WithRunLogger(ctx, stage)
	name := cmp.Or(stage.Labels[v1alpha1.LabelStage], stage.Name)
	return log.IntoContext(ctx, log.FromContext(ctx).WithValues("stage", name))
}

// logLaunch logs a launch that the executor has just started. One that it could not start shows up as a wait.
func logLaunch(ctx context.Context, e *execution) {
	logger := log.FromContext(ctx).V(2)
	result := e.startResult
	if !logger.Enabled() || result.Progress == attempt.NotCreated || result.Progress == attempt.Blocked {
		return
	}
	if e.item != nil {
		logger = logger.WithValues("item", e.item.Index)
	}
	logger.Info("Attempt launched", "attempt", e.status.Attempt, "object", result.Name)
}

// logStatusChange logs how a status that has just been written differs from the one before.
func logStatusChange(ctx context.Context, before, after *v1alpha1.StageStatus) {
	logger := log.FromContext(ctx).V(2)
	if !logger.Enabled() {
		return
	}
	if after.Loop == nil {
		logExecutionChange(logger, &before.ExecutionStatus, &after.ExecutionStatus)
	} else {
		logLoopChange(logger, before, after)
	}
	logger.Info("Wrote the Stage's status", "phase", after.Phase)
	if after.Phase.Ended() {
		logState(logger, "Stage finished", after.State)
	}
}

func logLoopChange(logger logr.Logger, before, after *v1alpha1.StageStatus) {
	if before.Loop == nil {
		logger.Info("Loop began", "items", after.Loop.Total, "parallelism", after.Loop.Parallelism)
	}
	itemsBefore := make(map[int32]*v1alpha1.ExecutionStatus, len(before.Items))
	for i := range before.Items {
		itemsBefore[before.Items[i].Index] = &before.Items[i].ExecutionStatus
	}
	for i := range after.Items {
		item := &after.Items[i]
		itemBefore := cmp.Or(itemsBefore[item.Index], &v1alpha1.ExecutionStatus{})
		if itemBefore.Phase.Ended() {
			continue
		}
		itemLogger := logger.WithValues("item", item.Index)
		logExecutionChange(itemLogger, itemBefore, &item.ExecutionStatus)
		if item.Phase.Ended() {
			logState(itemLogger, "Item finished", item.State)
		}
	}
	if !after.Phase.Ended() && after.Reason != before.Reason && after.Message != "" {
		logState(logger, "Loop is waiting", after.State)
	}
}

// logExecutionChange logs what has happened to the attempts of one execution.
func logExecutionChange(logger logr.Logger, before, after *v1alpha1.ExecutionStatus) {
	if after.Launch.Number > before.Launch.Number && after.Launch.NotBefore != nil {
		logRetry(logger, before, after)
		return
	}
	logger = logger.WithValues("attempt", after.Attempt)
	if after.Launch.Holds != nil && before.Launch.Holds == nil {
		logger.Info("Attempt has its locks and parallelism permits")
	}
	switch {
	case after.Phase.Ended():
		if after.Launch.Name != "" || after.Launch.Started || before.Launch.Name != "" {
			logState(logger, "Attempt ended", after.State)
		}
	case after.Launch.Stop != nil && before.Launch.Stop == nil:
		logState(logger, "Stopping the attempt", after.Launch.Stop.State)
	case after.Message != "" && after.Message != before.Message:
		logState(logger, "Attempt is waiting", after.State)
	case after.Launch.Started && !before.Launch.Started:
		logger.Info("Attempt is running")
	}
}

// logRetry logs that a launch has ended and another is planned.
func logRetry(logger logr.Logger, before, after *v1alpha1.ExecutionStatus) {
	notBefore := after.Launch.NotBefore.Time
	// The number stays the same if a pod was lost before it started. It is 0 if no status had been written yet.
	if after.Attempt == max(before.Attempt, 1) {
		logger.Info("Replacement planned", "attempt", after.Attempt, "notBefore", notBefore, "message", after.Message)
		return
	}
	if last := len(after.Attempts) - 1; last >= 0 {
		logState(logger.WithValues("attempt", after.Attempt-1), "Attempt ended", after.Attempts[last].State)
	}
	logger.Info("Retry planned", "attempt", after.Attempt, "notBefore", notBefore)
}

func logState(logger logr.Logger, text string, state v1alpha1.State) {
	logger.Info(text, "phase", state.Phase, "reason", state.Reason, "message", state.Message)
}

package workflowrun

import (
	"context"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
)

// At verbosity 2, the log tells the story of each run. An action is logged where it is taken. A change of state is
// logged when it has been written, so it appears once however many reconciles worked it out.

// logStatusChange logs how the status that has just been written differs from the one before.
func (s *reconcileState) logStatusChange(ctx context.Context) {
	logger := log.FromContext(ctx).V(2)
	if !logger.Enabled() {
		return
	}
	before, after := s.storedStatus, &s.run.Status
	if before.Phase.Ended() && before.Round.Number != after.Round.Number {
		logger.Info("Opened a new round for a rerun", "round", after.Round.Number, "keptStages", len(after.Round.Kept))
	}
	if before.Frozen == nil && after.Frozen != nil {
		logger.Info("Froze the run's definitions", "hash", after.Frozen.Hash)
	}
	if before.StartedAt == nil && after.StartedAt != nil {
		logger.Info("Run admitted and started", "round", after.Round.Number)
	}
	if interruption := after.Round.Interruption; interruption != nil && before.Round.Interruption == nil {
		logger.Info("Run interrupted", "reason", interruption.Reason, "message", interruption.Message)
	}
	if s.plan != nil {
		logEndedStages(logger, dag.RecordedStages(s.plan, before), dag.RecordedStages(s.plan, after))
	}

	logger.Info("Wrote the run's status", "phase", after.Phase, "progress", after.Progress)
	switch {
	case after.State == before.State:
	case after.Phase.Ended():
		logger.Info("Run finished", "phase", after.Phase, "reason", after.Reason, "message", after.Message)
	case after.Message != "":
		logger.Info("Run is waiting", "reason", after.Reason, "message", after.Message)
	}
}

// logEndedStages logs the stages that have ended since the last write. For a stage that is skipped or omitted, and
// so has no Stage, this is the only line in the log.
func logEndedStages(logger logr.Logger, before, after []v1alpha1.StageSummary) {
	phaseBefore := make(map[string]v1alpha1.Phase, len(before))
	for _, stage := range before {
		phaseBefore[stage.Name] = stage.Phase
	}
	for _, stage := range after {
		if !stage.Phase.Ended() || stage.Phase == phaseBefore[stage.Name] {
			continue
		}
		text := "Run recorded the end of a stage"
		if stage.Phase == v1alpha1.PhaseSkipped || stage.Phase == v1alpha1.PhaseOmitted {
			text = "Stage will not run"
		}
		logger.Info(text, "stage", stage.Name, "phase", stage.Phase, "reason", stage.Reason, "message", stage.Message)
	}
}

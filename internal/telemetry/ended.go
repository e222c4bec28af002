// Package telemetry has the manager's Prometheus metrics, its OpenTelemetry traces, and the helper that adds a run's
// name to its logs. The reconcilers call it.
//
// Metrics and spans both come from comparing a status that was just written with the one that it replaced. Nothing is
// kept in memory in between, so a restart loses no span of work that is in progress.
package telemetry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

type level string

const (
	levelRun     level = "run"
	levelStage   level = "stage"
	levelAttempt level = "attempt"
)

// endedWork describes a run's round, a stage or an attempt that has ended. It is counted, and becomes one span.
type endedWork struct {
	v1alpha1.State
	level    level
	spanName string
	// objectName is the name of the run, the Stage, or the object that the attempt launched.
	namespace, objectName string
	// rootUID is the UID of the outermost run or Stage. It identifies the trace.
	rootUID types.UID
	// id identifies the span within the trace. parentID is empty for the outermost work.
	id, parentID string
	start, end   time.Time

	// workload is empty for a run.
	workload string
	// attempt is the attempt's number. It is 0 for a run or a stage.
	attempt int32
	// item is the item's index. It is nil outside a loop.
	item *int32
}

// ObserveRunStatus records metrics and spans for a run whose status has just been written.
func ObserveRunStatus(run *v1alpha1.WorkflowRun, before *v1alpha1.WorkflowRunStatus, now time.Time) {
	status := &run.Status
	hasJustStarted := status.Round.Number == 0 && status.StartedAt != nil && before.StartedAt == nil
	if hasJustStarted && backup.IsOutermost(run) {
		runQueueSeconds.Observe(now.Sub(run.CreationTimestamp.Time).Seconds())
	}
	if status.Phase.Ended() && (!before.Phase.Ended() || before.Round.Number != status.Round.Number) {
		record(describeRun(run, now))
	}
}

// ObserveStageStatus records metrics and spans for a Stage whose status has just been written.
//
// The specOwner is the Stage itself, or for a shard, its loop. roundOf returns the current round of the run that owns
// the Stage, and is called only while tracing is on.
func ObserveStageStatus(
	stage, specOwner *v1alpha1.Stage, before *v1alpha1.StageStatus, roundOf func(run string) int32, now time.Time,
) {
	for _, attempt := range findEndedAttempts(stage, specOwner, before, now) {
		record(attempt)
	}
	if !stage.Status.Phase.Ended() || before.Phase.Ended() || stage.Spec.Origin.Shard != nil {
		return
	}
	work := describeStage(stage, now)
	owner := metav1.GetControllerOfNoCopy(stage)
	if owner != nil && owner.Kind == v1alpha1.KindWorkflowRun && isTracing() {
		work.parentID = roundID(owner.UID, roundOf(owner.Name))
	}
	record(work)
}

func record(work endedWork) {
	updateMetrics(work)
	exportSpan(work)
}

func roundID(run types.UID, round int32) string { return fmt.Sprintf("%s/%d", run, round) }

func rootUIDOf(specOwner *v1alpha1.Stage) types.UID {
	return cmp.Or(specOwner.Spec.Origin.RootUID, specOwner.UID)
}

func describeRun(run *v1alpha1.WorkflowRun, now time.Time) endedWork {
	work := endedWork{
		State:      run.Status.State,
		level:      levelRun,
		spanName:   string(levelRun),
		namespace:  run.Namespace,
		objectName: run.Name,
		rootUID:    run.UID,
		id:         roundID(run.UID, run.Status.Round.Number),
		start:      startTime(run.Status.Round.BeganAt, now),
		end:        now,
	}
	if run.Spec.WorkflowRef != nil {
		work.spanName += " " + run.Spec.WorkflowRef.Name
	}
	if !backup.IsOutermost(run) {
		work.rootUID = run.Spec.Nesting.RootUID
		// The parent is the attempt that created the run. An attempt's ID is the name of what it launches.
		work.parentID = run.Name
	}
	return work
}

func describeStage(stage *v1alpha1.Stage, now time.Time) endedWork {
	return endedWork{
		State:      stage.Status.State,
		level:      levelStage,
		spanName:   "stage " + cmp.Or(stage.Labels[v1alpha1.LabelStage], stage.Name),
		namespace:  stage.Namespace,
		objectName: stage.Name,
		rootUID:    rootUIDOf(stage),
		id:         string(stage.UID),
		start:      startTime(stage.Status.StartedAt, now),
		end:        now,
		workload:   workloadOf(&stage.Spec),
	}
}

// findEndedAttempts returns the attempts of a Stage and its items that have ended since an earlier status.
func findEndedAttempts(stage, specOwner *v1alpha1.Stage, before *v1alpha1.StageStatus, now time.Time) []endedWork {
	var attempts []endedWork
	addIfEnded := func(previous, current *v1alpha1.ExecutionStatus, item *int32) {
		state := attemptOutcome(previous, current)
		if state == nil {
			return
		}
		launchName := names.Launch(stage.Name, stage.UID, previous.Launch.Number)
		if item != nil {
			launchName = names.ItemLaunch(stage.Name, stage.UID, *item, previous.Launch.Number)
		}
		attempts = append(attempts, endedWork{
			State:      *state,
			level:      levelAttempt,
			spanName:   string(levelAttempt),
			namespace:  stage.Namespace,
			objectName: cmp.Or(previous.Launch.Batch, launchName),
			rootUID:    rootUIDOf(specOwner),
			id:         launchName,
			parentID:   string(specOwner.UID),
			start:      startTime(cmp.Or(previous.Launch.NotBefore, current.StartedAt), now),
			end:        now,
			workload:   workloadOf(&specOwner.Spec),
			attempt:    max(previous.Attempt, 1),
			item:       item,
		})
	}
	if !effective.IsLoop(&stage.Spec) {
		addIfEnded(&before.ExecutionStatus, &stage.Status.ExecutionStatus, nil)
	}
	// An item's status is stored before the item is launched. So an item that is not in the earlier status has had no
	// attempt, even if it has ended: it was filtered out, or kept from the round before.
	items := stage.Status.Items
	compareIndex := func(item v1alpha1.ItemStatus, index int32) int { return cmp.Compare(item.Index, index) }
	for i := range before.Items {
		previous := &before.Items[i]
		if j, found := slices.BinarySearchFunc(items, previous.Index, compareIndex); found {
			addIfEnded(&previous.ExecutionStatus, &items[j].ExecutionStatus, &previous.Index)
		}
	}
	return attempts
}

// attemptOutcome returns how the attempt that was in progress in the previous status has ended, or nil if none has.
func attemptOutcome(previous, current *v1alpha1.ExecutionStatus) *v1alpha1.State {
	isRelaunched := current.Launch.Number > previous.Launch.Number
	switch {
	case previous.Phase.Ended():
		return nil
	case isRelaunched && current.Attempt > max(previous.Attempt, 1) && len(current.Attempts) > 0:
		return &current.Attempts[len(current.Attempts)-1].State // The attempt is being retried.
	case isRelaunched:
		// A lost pod is replaced without using up an attempt, so the status has no record of its end.
		return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonPodLost}
	case !current.Phase.Ended() || current.Phase == v1alpha1.PhaseSkipped || current.Reason == v1alpha1.ReasonCached:
		return nil
	case current.Phase == v1alpha1.PhaseCancelled && current.Launch.Name == "" && !previous.Launch.Started:
		return nil // It was cancelled before anything was launched.
	}
	return &current.State
}

// startTime returns a recorded start, or the end if no start is recorded or it is later than the end.
func startTime(recorded *metav1.MicroTime, end time.Time) time.Time {
	if recorded == nil || recorded.After(end) {
		return end
	}
	return recorded.Time
}

// workloadOf returns the value of the label "workload", which is the executor that runs the Stage's work.
func workloadOf(spec *v1alpha1.StageSpec) string {
	work := &spec.Work
	if calls := spec.Origin.Calls; len(calls) > 0 {
		work = &calls[len(calls)-1].Work
	}
	return string(cmp.Or(kinds.Of(work).Executor, kind.ExecutorInProcess))
}

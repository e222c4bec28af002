// Package telemetry decides what the manager counts and traces. Both follow from the difference between
// two stored statuses, so a restart loses no span of work that is under way.
package telemetry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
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

// ended is a run's round, a stage or an attempt that is over.
type ended struct {
	v1alpha1.State
	level level
	// name is for people. object is that of the run, the Stage, or what the attempt launched.
	name, namespace, object string
	// root is the UID of the outermost work. Within that, id names this and parent what it is a part of.
	root       types.UID
	id, parent string
	start, end time.Time

	// workload is empty for a run, attempt 0 but for an attempt, and item nil outside a loop.
	workload string
	attempt  int32
	item     *int32
}

// ObserveRunStatus reports a run's status, which has just replaced another.
func ObserveRunStatus(run *v1alpha1.WorkflowRun, before *v1alpha1.WorkflowRunStatus, now time.Time) {
	status := &run.Status
	if outermost(run) && status.Round.Number == 0 && status.StartedAt != nil && before.StartedAt == nil {
		runQueue.Observe(now.Sub(run.CreationTimestamp.Time).Seconds())
	}
	if status.Phase.Ended() && (!before.Phase.Ended() || before.Round.Number != status.Round.Number) {
		report(ofRun(run, now))
	}
}

// ObserveStageStatus does the same for a Stage. The definer is the Stage itself, or the loop that it is a shard of.
// round finds the round of the run that owns the Stage, and is called only for a trace.
func ObserveStageStatus(stage, definer *v1alpha1.Stage, before *v1alpha1.StageStatus, round func(run string) int32, now time.Time) {
	for _, attempt := range attempts(stage, definer, before, now) {
		report(attempt)
	}
	if !stage.Status.Phase.Ended() || before.Phase.Ended() || stage.Spec.Origin.Shard != nil {
		return
	}
	whole := ofStage(stage, now)
	if owner := metav1.GetControllerOfNoCopy(stage); owner != nil && owner.Kind == v1alpha1.KindWorkflowRun && tracing() {
		whole.parent = roundID(owner.UID, round(owner.Name))
	}
	report(whole)
}

func report(work ended) {
	count(work)
	export(work)
}

func outermost(run *v1alpha1.WorkflowRun) bool {
	return run.Spec.Nesting == nil || run.Spec.Nesting.Root == ""
}

func roundID(run types.UID, round int32) string { return fmt.Sprintf("%s/%d", run, round) }

func rootOf(definer *v1alpha1.Stage) types.UID {
	return cmp.Or(definer.Spec.Origin.RootUID, definer.UID)
}

func ofRun(run *v1alpha1.WorkflowRun, now time.Time) ended {
	work := ended{
		State: run.Status.State, level: levelRun, name: string(levelRun), namespace: run.Namespace, object: run.Name,
		root: run.UID, id: roundID(run.UID, run.Status.Round.Number), start: timeOr(run.Status.Round.BeganAt, now), end: now,
	}
	if run.Spec.WorkflowRef != nil {
		work.name += " " + run.Spec.WorkflowRef.Name
	}
	if !outermost(run) { // it is named as the attempt that made it
		work.root, work.parent = run.Spec.Nesting.RootUID, run.Name
	}
	return work
}

func ofStage(stage *v1alpha1.Stage, now time.Time) ended {
	return ended{
		State: stage.Status.State, level: levelStage, name: "stage " + cmp.Or(stage.Labels[v1alpha1.LabelStage], stage.Name),
		namespace: stage.Namespace, object: stage.Name, root: rootOf(stage), id: string(stage.UID),
		start: timeOr(stage.Status.StartedAt, now), end: now, workload: workloadOf(&stage.Spec),
	}
}

// attempts returns those that have ended since a status.
func attempts(stage, definer *v1alpha1.Stage, before *v1alpha1.StageStatus, now time.Time) (all []ended) {
	add := func(earlier, record *v1alpha1.ExecutionStatus, item *int32) {
		state := attemptEnd(earlier, record)
		if state == nil {
			return
		}
		launch := names.Launch(stage.Name, stage.UID, earlier.Launch.Number)
		if item != nil {
			launch = names.ItemLaunch(stage.Name, stage.UID, *item, earlier.Launch.Number)
		}
		all = append(all, ended{
			State: *state, level: levelAttempt, name: string(levelAttempt), namespace: stage.Namespace, object: cmp.Or(earlier.Launch.Batch, launch),
			root: rootOf(definer), id: launch, parent: string(definer.UID), start: timeOr(cmp.Or(earlier.Launch.NotBefore, record.StartedAt), now), end: now,
			workload: workloadOf(&definer.Spec), attempt: max(earlier.Attempt, 1), item: item,
		})
	}
	if !effective.IsLoop(&stage.Spec) {
		add(&before.ExecutionStatus, &stage.Status.ExecutionStatus, nil)
	}
	// An item's record is stored before it is launched. One that is new and over was filtered out, or kept by a rerun.
	items := stage.Status.Items
	for i := range before.Items {
		earlier := &before.Items[i]
		if at, found := slices.BinarySearchFunc(items, earlier.Index, func(item v1alpha1.ItemStatus, index int32) int { return cmp.Compare(item.Index, index) }); found {
			add(&earlier.ExecutionStatus, &items[at].ExecutionStatus, &earlier.Index)
		}
	}
	return all
}

// attemptEnd returns how the attempt that was under way has ended, if it has.
func attemptEnd(earlier, record *v1alpha1.ExecutionStatus) *v1alpha1.State {
	switch relaunched := record.Launch.Number > earlier.Launch.Number; {
	case earlier.Phase.Ended():
		return nil
	case relaunched && record.Attempt > max(earlier.Attempt, 1) && len(record.Attempts) > 0:
		return &record.Attempts[len(record.Attempts)-1].State
	case relaunched:
		return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonPodLost}
	case !record.Phase.Ended() || record.Phase == v1alpha1.PhaseSkipped || record.Reason == v1alpha1.ReasonCached:
		return nil
	case record.Phase == v1alpha1.PhaseCancelled && record.Launch.Name == "" && !earlier.Launch.Started:
		return nil
	}
	return &record.State
}

func timeOr(at *metav1.MicroTime, otherwise time.Time) time.Time {
	if at == nil || at.After(otherwise) {
		return otherwise
	}
	return at.Time
}

func workloadOf(spec *v1alpha1.StageSpec) string {
	work := &spec.Work
	if calls := spec.Origin.Calls; len(calls) > 0 {
		work = &calls[len(calls)-1].Work
	}
	return string(cmp.Or(kinds.Of(work).Executor, kind.ExecutorInProcess))
}

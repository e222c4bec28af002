package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/conditions"
)

const (
	// gatewayPatience is how long a restored run stays Pending while the gateway is down.
	gatewayPatience = 10 * time.Minute
	// A run that history does not have is asked about again, because an administrator may yet hand its record back.
	// The pause grows with the run's age, between these limits.
	minAskPause = time.Second
	maxAskPause = 5 * time.Minute
)

// endRun gives a restored run its recorded outcome, or else ends it as Restored.
func (r *reconciler) endRun(
	ctx context.Context, run *v1alpha1.WorkflowRun, parent client.Object,
) (result reconcile.Result, err error) {
	before, now := run.Status.DeepCopy(), time.Now()
	switch {
	case known(run.Status.State):
	case !backup.IsOutermost(run):
		outcome, ready := r.outcomeOfPart(run, parent)
		if !ready {
			return result, nil
		}
		run.Status = v1alpha1.WorkflowRunStatus{State: outcome.State, FinishedAt: before.FinishedAt}
		if outcome.FinishedAt != nil {
			run.Status.StartedAt, run.Status.FinishedAt = toSeconds(outcome.StartedAt), toSeconds(outcome.FinishedAt)
		}
	default:
		recorded, ready, failure := r.history.RecordedOutcomes(run, run)
		if !ready {
			return result, nil
		}
		run.Status = runStatus(run, recorded, failure, now)
		if !known(run.Status.State) {
			result.RequeueAfter = min(max(now.Sub(run.CreationTimestamp.Time)/4, minAskPause), maxAskPause)
		}
	}
	status := &run.Status
	if status.Phase.Ended() && status.FinishedAt == nil {
		status.FinishedAt = &metav1.Time{Time: now}
	}
	// A restored run has no next round, whatever its spec asks for.
	status.Round.Number = max(status.Round.Number, run.RerunCount())
	status.Conditions = slices.Clone(before.Conditions)
	conditions.SetFromState(&status.Conditions, status.State, run.Generation)
	if equality.Semantic.DeepEqual(before, status) {
		return result, nil
	}
	if err := r.write(ctx, run, before.State, status.State); err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// runStatus returns the status of a restored outermost run, given its record, or the failure to get one.
func runStatus(
	run *v1alpha1.WorkflowRun, recorded *history.Outcomes, failure error, now time.Time,
) v1alpha1.WorkflowRunStatus {
	if recorded != nil && history.IsRecordOf(recorded.Run, run) {
		return *recorded.Run.Status.DeepCopy()
	}
	patient := run.Spec.Cancel == "" && now.Sub(run.CreationTimestamp.Time) < gatewayPatience
	if gatewayclient.IsUnavailable(failure) && patient && !run.Status.Phase.Ended() {
		return v1alpha1.WorkflowRunStatus{State: v1alpha1.State{
			Phase: v1alpha1.PhasePending, Reason: v1alpha1.ReasonGateway,
			Message: "it was restored from a backup, and waits for the gateway to tell how it ended",
		}}
	}
	how := fmt.Sprintf("use `windlass resubmit %s`, or %s", run.Name, createAgain)
	if run.Spec.Nesting != nil {
		how = startParent
	}
	return v1alpha1.WorkflowRunStatus{
		State: restoredState(how), FinishedAt: run.Status.FinishedAt, TTL: backup.ReadStartedWith(run).TTL,
	}
}

// endStage gives a restored Stage its recorded outcome, or else ends it as Restored.
func (r *reconciler) endStage(ctx context.Context, stage *v1alpha1.Stage, parent client.Object) error {
	before := stage.Status.State
	if known(before) {
		return nil
	}
	outcome, ready := r.outcomeOfPart(stage, parent)
	if !ready || outcome.State == before {
		return nil
	}
	stage.Status = v1alpha1.StageStatus{}
	status := &stage.Status
	status.State, status.StartedAt, status.FinishedAt = outcome.State, outcome.StartedAt, outcome.FinishedAt
	if status.FinishedAt == nil {
		status.FinishedAt = new(metav1.NowMicro())
	}
	conditions.SetFromState(&status.Conditions, status.State, stage.Generation)
	return r.write(ctx, stage, before, status.State)
}

// outcomeOfPart returns how a Stage or a nested run ended, unless history has yet to answer. History is asked only
// once the outermost run shows that it has a record.
func (r *reconciler) outcomeOfPart(part, parent client.Object) (outcome history.Outcome, ready bool) {
	outcome.State = restoredState(howToRun(part))
	root, isRun := parent.(*v1alpha1.WorkflowRun)
	if !isRun || !known(root.Status.State) {
		return outcome, true
	}
	recorded, ready, _ := r.history.RecordedOutcomes(part, root) // After an outage the part is reconciled again.
	if recorded != nil && recorded.OfChild(part).Phase.Ended() {
		return recorded.OfChild(part), true
	}
	return outcome, ready
}

// endTaskSet ends each call that has no result. The TaskSet reconciler then sets the conditions.
func (r *reconciler) endTaskSet(ctx context.Context, set *v1alpha1.TaskSet) error {
	results := make([]v1alpha1.TaskResult, len(set.Spec.Tasks))
	for i, task := range set.Spec.Tasks {
		results[i] = v1alpha1.TaskResult{Name: task.Name, State: restoredState(howToRun(set))}
		if stored := set.Status.Result(task.Name); stored != nil && stored.Phase.Ended() {
			results[i] = *stored
		}
	}
	if equality.Semantic.DeepEqual(results, set.Status.Results) {
		return nil
	}
	set.Status.Results = results
	_, err := r.guard.WriteStatus(ctx, set)
	return err
}

// write stores a status. Only the end of an outermost object is announced, since a restore may bring many parts.
func (r *reconciler) write(ctx context.Context, object client.Object, before, after v1alpha1.State) error {
	written, err := r.guard.WriteStatus(ctx, object)
	if written && parentKey(object) == "" {
		conditions.RecordEvent(r.recorder, object, before, after)
	}
	return err
}

// known reports whether a state is the true outcome of the work.
func known(state v1alpha1.State) bool {
	return state.Phase.Ended() && state.Reason != v1alpha1.ReasonRestored
}

// The ways to run restored work on purpose.
const (
	createAgain = "create it under another name or without the annotation " + v1alpha1.AnnotationStartedAs
	startParent = "start again the run or the Stage that it is a part of"
)

func howToRun(object client.Object) string {
	if parentKey(object) != "" {
		return startParent
	}
	return createAgain
}

func restoredState(howToRun string) v1alpha1.State {
	return v1alpha1.State{
		Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonRestored,
		Message: "it was restored from a backup after it had started, and its outcome is not in history. " +
			"To run it again on purpose, " + howToRun,
	}
}

// toSeconds cuts a time to what the status of a run stores.
func toSeconds(at *metav1.MicroTime) *metav1.Time {
	if at == nil {
		return nil
	}
	return &metav1.Time{Time: at.Truncate(time.Second)}
}

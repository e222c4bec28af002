package workflow

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/spec/compile"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflows/finalizers,verbs=update
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=get;list;watch;create;patch;delete

// prunePause is the wait before an old run that could not be deleted is tried again.
const prunePause = 5 * time.Second

// matters spares a Workflow the progress reports of its runs.
var matters = predicate.Funcs{UpdateFunc: func(update event.UpdateEvent) bool {
	before, after := update.ObjectOld.(*v1alpha1.WorkflowRun), update.ObjectNew.(*v1alpha1.WorkflowRun)
	return before.IsFinished() || after.IsFinished()
}}

// firing is one look at a Workflow's triggers.
type firing struct {
	*reconciler
	workflow *v1alpha1.Workflow
	// stale says that the Workflow has proved not to be the latest version.
	stale bool
	// decisions and runs are in the order of the triggers.
	decisions []*trigger.Decision
	runs      [][]*v1alpha1.WorkflowRun
	// turns are the decisions on the queues, and sweepAt is when to look for strays again.
	turns   []*trigger.Decision
	sweepAt time.Time
}

// fire starts the runs that are due, and brings status.triggers up to date.
func (f *firing) fire(ctx context.Context) error {
	workflow := f.workflow
	if plan, _ := f.plans.Workflow(compile.Definitions{Workflow: &workflow.Spec}, field.NewPath("spec")); plan == nil || workflow.DeletionTimestamp != nil {
		return nil
	}
	var cached v1alpha1.WorkflowRunList
	if err := ownerindex.ListChildren(ctx, f.client, workflow, &cached); err != nil {
		return err
	}
	var statuses []v1alpha1.TriggerStatus
	for i := range workflow.Spec.Triggers {
		spec := &workflow.Spec.Triggers[i]
		input := trigger.Input{Workflow: workflow, Trigger: spec, Runs: f.runsOf(spec, &cached), Now: f.clock.Now(), Limiter: f.limiter}
		decision, err := f.decide(ctx, input)
		if err != nil || f.stale {
			return err
		}
		for _, start := range decision.Starts {
			if err := f.start(ctx, start); err != nil {
				decision.RecordStartFailed(start, input.Now, err.Error())
				break
			}
			decision.RecordStarted(start)
		}
		f.decisions, f.runs, statuses = append(f.decisions, decision), append(f.runs, input.Runs), append(statuses, decision.Status)
	}
	workflow.Status.Triggers = slices.Concat(statuses, trigger.RemovedTriggerStatuses(workflow))
	for i := range workflow.Status.Triggers {
		workflow.Status.Triggers[i].WorkflowUID = workflow.UID
	}
	return nil
}

func (f *firing) runsOf(spec *v1alpha1.Trigger, list *v1alpha1.WorkflowRunList) (runs []*v1alpha1.WorkflowRun) {
	for i := range list.Items {
		if run := &list.Items[i]; run.Labels[v1alpha1.LabelTrigger] == spec.Name && metav1.IsControlledBy(run, f.workflow) {
			runs = append(runs, run)
		}
	}
	return runs
}

// decide takes the cache's word only for doing nothing. It may lack a run that was just made, or show
// a slot as open whose run has come and gone.
func (f *firing) decide(ctx context.Context, input trigger.Input) (*trigger.Decision, error) {
	decision, err := trigger.Decide(input)
	if err != nil || len(decision.Starts)+len(decision.Events) == 0 {
		return decision, err
	}
	if input.Runs, err = f.liveRuns(ctx, input.Trigger); err != nil || f.stale {
		return nil, err
	}
	return trigger.Decide(input)
}

// liveRuns asks the API server for a trigger's runs, unless the Workflow proves to be stale.
func (f *firing) liveRuns(ctx context.Context, spec *v1alpha1.Trigger) ([]*v1alpha1.WorkflowRun, error) {
	fresh, err := f.guard.IsLatest(ctx, f.workflow)
	if f.stale = !fresh; f.stale {
		return nil, err
	}
	var live v1alpha1.WorkflowRunList
	err = f.live.List(ctx, &live, client.InNamespace(f.workflow.Namespace), client.MatchingLabels(trigger.RunLabels(f.workflow, spec.Name)))
	return f.runsOf(spec, &live), err
}

func (f *firing) start(ctx context.Context, start trigger.Start) error {
	for _, old := range start.Replaces {
		if err := f.cancel(ctx, old); err != nil {
			return fmt.Errorf("cancelling run %s: %w", old.Name, err)
		}
	}
	err := f.client.Create(ctx, start.Run)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	var existing v1alpha1.WorkflowRun
	if err = f.live.Get(ctx, client.ObjectKeyFromObject(start.Run), &existing); err == nil && !metav1.IsControlledBy(&existing, f.workflow) {
		return fmt.Errorf("the name %s is taken by a run of another owner", existing.Name)
	}
	return err
}

// cancel uses a JSON patch, which does not re-encode the params. The test of the generation keeps it
// from weakening a Terminate that has come meanwhile.
func (f *firing) cancel(ctx context.Context, run *v1alpha1.WorkflowRun) error {
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/generation","value":%d},{"op":"add","path":"/spec/cancel","value":%q}]`,
		run.Generation, v1alpha1.CancelStop)
	return client.IgnoreNotFound(f.client.Patch(ctx, run, client.RawPatch(types.JSONPatchType, patch)))
}

// maxHeld is how many of a trigger's old runs wait for history at a time.
const maxHeld = 16

// finish does what must wait until the status is stored, and says when to look again. It returns no
// error, whose backoff would take the place of the wake-up for the next slot.
func (f *firing) finish(ctx context.Context) reconcile.Result {
	var waits []time.Duration
	if !f.sweepAt.IsZero() {
		waits = append(waits, max(f.sweepAt.Sub(f.clock.Now()), time.Millisecond))
	}
	for _, decision := range slices.Concat(f.decisions, f.turns) {
		f.announce(decision)
		if !decision.RequeueAt.IsZero() {
			waits = append(waits, max(decision.RequeueAt.Sub(f.clock.Now()), time.Millisecond))
		}
	}
	for i := range f.decisions {
		held := 0
		limits := f.workflow.Spec.Triggers[i].History
		for _, run := range trigger.RunsOverHistoryLimits(limits, &f.workflow.Status, f.runs[i], f.clock.Now()) {
			if passes, pause := f.gate.MayDelete(ctx, f.workflow, run); !passes {
				if pause > 0 {
					waits = append(waits, pause)
				}
				// Each run that is asked about wakes the Workflow, and an outage may hold thousands.
				if held++; held == maxHeld {
					break
				}
				continue
			}
			// After a conflict the run may have been rerun, and its event brings another look.
			err := f.client.Delete(ctx, run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion})
			if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				log.FromContext(ctx).Error(err, "Could not delete an old run", "run", run.Name)
				waits = append(waits, prunePause)
			}
		}
	}
	if len(waits) == 0 {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: slices.Min(waits)}
}

// announceReplacements is for a pass whose status could not be stored. The next pass makes its other notes
// again, but it finds the replaced runs cancelled already.
func (f *firing) announceReplacements() {
	for _, decision := range slices.Concat(f.decisions, f.turns) {
		decision.Events = slices.DeleteFunc(decision.Events, func(note trigger.Event) bool {
			return note.Reason != v1alpha1.ReasonRunReplaced
		})
		f.announce(decision)
	}
}

func (f *firing) announce(decision *trigger.Decision) {
	for _, note := range decision.Events {
		kind, related := corev1.EventTypeNormal, runtime.Object(nil)
		if note.Warning {
			kind = corev1.EventTypeWarning
		}
		if note.Run != nil {
			related = note.Run
		}
		// The recorder merges events that differ only in their message, so the action names the trigger.
		f.recorder.Eventf(f.workflow, related, kind, note.Reason, "Trigger/"+decision.Status.Name, "%s", note.Message)
	}
}

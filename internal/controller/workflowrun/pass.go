package workflowrun

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/conditions"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/nested"
)

// reconcileState is one look at a run.
type reconcileState struct {
	*reconciler
	run *v1alpha1.WorkflowRun
	// root is the outermost run, which may be this one.
	root *v1alpha1.WorkflowRun
	// stored is the status that the API server has.
	stored *v1alpha1.WorkflowRunStatus
	now    time.Time
	// workflow is the definition that this pass has read in order to freeze it, if it has read one.
	workflow *v1alpha1.WorkflowSpec
	// shelf is set once the outermost run is known.
	shelf *values.Session

	// fresh and stale say that the run has proved to be the latest version, or not to be.
	fresh, stale bool
	// pause is how long after the last write a mere change of the summary is written.
	pause  time.Duration
	wakeAt []time.Time
}

// advance brings the run's status up to date, and acts on its Stages. Each step goes on to the
// next only if the run can; otherwise the status says why not.
func (p *reconcileState) advance(ctx context.Context) error {
	status := &p.run.Status
	rerun := status.Phase.Ended()
	if rerun {
		if err := p.saveEndedRound(ctx); err != nil {
			return err
		}
	}
	if status.FinishedAt = nil; status.Phase == "" {
		status.Round.Number = p.run.RerunCount()
	}
	if rerun {
		p.forgetFault()
	}
	program, err := p.definitions(ctx)
	if program == nil {
		if rerun {
			status.Round.Number = p.run.RerunCount()
		}
		return err
	}
	if rerun {
		return p.reopen(ctx, program)
	}
	input, invalid := p.input(program)
	if invalid != nil {
		p.abort(v1alpha1.ReasonInvalidSpec, invalid)
		return nil // the status reports it
	}
	if status.StartedAt == nil {
		p.interruptForFault()
		if begun, err := p.begin(ctx, input); !begun {
			return err
		}
	}
	if _, err := p.desk.Sync(ctx, v1alpha1.KindWorkflowRun, client.ObjectKeyFromObject(p.run), lockmanager.HeldByRun(p.run), nil); err != nil {
		return err
	}
	return p.steer(ctx, input)
}

// input returns what is fixed for the whole run.
func (p *reconcileState) input(program *compile.Program) (*dag.Input, error) {
	run, root := p.run, p.root
	nesting := ptr.Deref(run.Spec.Nesting, v1alpha1.NestedRunOrigin{})
	in := &dag.Input{
		Plan: nested.Plan(program, run), Inherited: nesting.InheritedSettings, Lookups: root.Status.Frozen.Lookups,
		Targets: run.Spec.Targets, Controls: run.Spec.RunControls, Now: p.now, Run: dag.RunVariablesOf(root),
	}
	// The deletion of the outermost run reaches a nested run as the deletion of its Stage, which is only a Stop.
	if root.DeletionTimestamp != nil {
		in.Controls.Cancel = v1alpha1.CancelTerminate
	}
	if in.Plan == nil {
		return nil, fmt.Errorf("the workflow has no template %q", nesting.Graph.Template)
	}
	in.Inherited.Root, in.Inherited.RootUID, in.Inherited.Priority, in.Inherited.PodGC = root.Name, root.UID, root.Spec.Priority, root.Status.Frozen.PodGC
	in.Inherited.Repository, in.Inherited.Definitions = root.Status.Frozen.Repository, root.Status.Frozen.Hash
	if outermost(run) {
		in.Inherited.ArchiveLogs = root.Status.Frozen.ArchiveLogs
		in.Workflow = ptr.Deref(run.Spec.WorkflowRef, v1alpha1.WorkflowRef{}).Name
	}
	in.Inherited.Execution = root.Spec.Execution.Resolve(root.Namespace)
	round := run.Status.Round
	p.shelf = p.keeper.NewSession(run, workload.RunStorageScope(in.Inherited))
	p.shelf.FailOnOutage = run.Spec.Cancel != "" || round.Interruption != nil || round.Deadline != nil && round.Deadline.Time.Before(p.now)
	in.ValueStore = p.shelf
	given := field.NewPath("spec", "params")
	if run.Spec.Nesting != nil {
		given = field.NewPath("with")
	}
	if errs := compile.CheckArguments(in.Plan.Params, compile.ResolveArguments(in.Plan.Params, run.Spec.Params, nil), given); errs != nil {
		return nil, errs.ToAggregate()
	}
	var err error
	if in.Params, err = compile.BindParams(in.Plan.Params, compile.ResolveArguments(in.Plan.Params, run.Spec.Params, in.Lookups), in.Run, in.ValueStore); err != nil {
		return nil, err
	}
	return in, in.ApplyPlanSettings(run.UID)
}

// waits reports whether what has been decided rests on a large value that has not come.
func (p *reconcileState) waits() bool { return p.shelf != nil && p.shelf.Waiting() != nil }

// awaitGateway takes such a decision back, and reports whether there is an outage to tell of.
func (p *reconcileState) awaitGateway() bool {
	wait, status := *p.shelf.Waiting(), &p.run.Status
	*status = *p.stored.DeepCopy()
	status.Reason, status.Message = wait.Reason, wait.Message
	return wait.Message != "" && status.Phase != "" && !status.Phase.Ended()
}

// record writes the status if it has changed. A change of the phase or the round is written at once, because
// the pass goes on to act on it. Any other change may wait for p.pause, to be written along with later ones.
func (p *reconcileState) record(ctx context.Context) error {
	status := &p.run.Status
	status.Message = names.TruncateMiddle(status.Message, names.MaxMessageBytes)
	if status.Phase.Ended() && status.FinishedAt == nil {
		status.FinishedAt = &metav1.Time{Time: p.now}
		if p.workflow != nil && (status.Frozen == nil || status.Frozen.TTL == nil) {
			status.TTL = compile.RenderFailedTTL(p.workflow, p.run.Spec.Params, dag.RunVariablesOf(p.run))
		}
	}
	status.Round.Waits = dag.UpdateWaits(status.Round.Waits, status.State, p.now)
	conditions.SetFromState(&status.Conditions, status.State, p.run.Generation)
	if equality.Semantic.DeepEqual(p.stored, status) {
		return nil
	}
	due := p.guard.LastWriteTime(p.run).Add(p.pause)
	routine := status.Phase == p.stored.Phase && equality.Semantic.DeepEqual(status.Round, p.stored.Round)
	if routine && due.After(p.now) {
		p.wakeAt = append(p.wakeAt, due)
		return nil
	}
	// The client decodes its answer into the object, whose parts the pass still points to.
	sent := p.run.DeepCopy()
	written, err := p.guard.WriteStatus(ctx, sent)
	if p.fresh, p.stale = written, !written; written {
		conditions.RecordEvent(p.recorder, p.run, p.stored.State, status.State)
		telemetry.ObserveRunStatus(p.run, p.stored, p.now)
		p.run.ResourceVersion, p.stored = sent.ResourceVersion, status.DeepCopy()
	}
	return err
}

// abort ends a run that cannot go on.
func (p *reconcileState) abort(reason string, cause error) {
	p.run.Status.State = v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: cause.Error()}
}

// postpone says why a run has not begun. One that is cancelled meanwhile ends, with nothing to tidy.
func (p *reconcileState) postpone(why v1alpha1.State) {
	if why.Phase = v1alpha1.PhasePending; p.run.Spec.Cancel != "" {
		why = dag.CancelledState("")
	}
	p.run.Status.State = why
}

// refused ends or postpones a run for which the API server has not created something that it needs.
// What may yet be created is tried again after a pause that grows with the run's age.
func (p *reconcileState) refused(what string, cause error) {
	const minPause, maxPause = 500 * time.Millisecond, 15 * time.Second
	wait, final := workload.ClassifyCreateError(cause)
	message := what + ": " + wait.Message
	if final {
		p.abort(wait.Reason, errors.New(message))
		return
	}
	p.postpone(v1alpha1.State{Reason: wait.Reason, Message: message})
	age := p.now.Sub(p.run.CreationTimestamp.Time)
	p.wakeAt = append(p.wakeAt, p.now.Add(min(max(age/4, minPause), maxPause)))
}

// stamp cuts a time to what the API server stores, so that a status equals itself when read back.
func stamp(at time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: at.Truncate(time.Microsecond)}
}

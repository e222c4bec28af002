// Package workflowrun reconciles WorkflowRuns. It freezes a run's definition, shows package flow the
// run's Stages, and makes the Stages that are due.
package workflowrun

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/controller/guard"
	"windlass.dev/windlass/internal/controller/release"
	"windlass.dev/windlass/internal/controller/report"
	"windlass.dev/windlass/internal/names"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns/status;workflowruns/finalizers,verbs=update
// +kubebuilder:rbac:groups=windlass.dev,resources=stages,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;create

// A summary is written at most so often. The pause grows with the graph, as the object does, so
// that the bytes written stay linear in the number of stages.
const (
	minSummaryPause      = 250 * time.Millisecond
	summaryPausePerStage = 2500 * time.Microsecond
)

type reconciler struct {
	client   client.Client
	live     client.Reader
	guard    *guard.Guard
	recorder events.EventRecorder
	plans    *compile.Cache
}

// Setup adds the WorkflowRun reconciler, and the one that releases its Stages.
func Setup(ctx context.Context, mgr manager.Manager, plans *compile.Cache) error {
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), plans: plans,
		guard:    guard.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder: mgr.GetEventRecorder("windlass.dev/workflowrun"),
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.WorkflowRun{}, awaitedIndex, awaited),
		release.Setup(mgr, release.Rule[*v1alpha1.WorkflowRun, *v1alpha1.Stage]{
			Name: "release-stage", Owner: &v1alpha1.WorkflowRun{}, Child: &v1alpha1.Stage{}, Children: &v1alpha1.StageList{},
			Needs: func(run *v1alpha1.WorkflowRun, _ *v1alpha1.Stage) bool { return underway(run) },
		}),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.WorkflowRun{}).Owns(&v1alpha1.Stage{}).
			Watches(&v1alpha1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.awaiting)).Complete(r))
}

func underway(run *v1alpha1.WorkflowRun) bool {
	return run.DeletionTimestamp == nil && !run.Status.Phase.Ended()
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var run v1alpha1.WorkflowRun
	if current, err := r.guard.Get(ctx, request.NamespacedName, &run); !current || !underway(&run) {
		return reconcile.Result{}, err
	}
	p := &pass{reconciler: r, run: &run, stored: run.Status.DeepCopy(), now: time.Now()}
	plan, err := p.definition(ctx)
	if plan != nil {
		err = p.advance(ctx, plan)
	}
	if err != nil || p.stale {
		return reconcile.Result{}, err
	}
	if err := p.record(ctx); err != nil {
		return reconcile.Result{}, err
	}
	return guard.WakeAt(p.wakeAt...), nil
}

// pass is one look at a run.
type pass struct {
	*reconciler
	run *v1alpha1.WorkflowRun
	// stored is the status that the API server has.
	stored *v1alpha1.WorkflowRunStatus
	now    time.Time

	// fresh and stale say that the run has proved to be the latest version, or not to be.
	fresh, stale bool
	// pause is how long after the last write a mere change of the summary is written.
	pause  time.Duration
	wakeAt []time.Time
}

// record writes the status if it has changed: at once if the phase has, and otherwise coalesced.
func (p *pass) record(ctx context.Context) error {
	status := &p.run.Status
	status.Message = names.Cut(status.Message, names.MaxMessage)
	if status.Phase.Ended() {
		status.FinishedAt = &metav1.Time{Time: p.now}
	}
	report.Conditions(&status.Conditions, status.State, p.run.Generation)
	if equality.Semantic.DeepEqual(p.stored, status) {
		return nil
	}
	if due := p.guard.WrittenAt(p.run).Add(p.pause); status.Phase == p.stored.Phase && due.After(p.now) {
		p.wakeAt = append(p.wakeAt, due)
		return nil
	}
	written, err := p.guard.WriteStatus(ctx, p.run)
	if p.fresh, p.stale = written, !written; written {
		report.Event(p.recorder, p.run, p.stored.State, status.State)
		p.stored = status.DeepCopy()
	}
	return err
}

// abort ends a run that cannot go on.
func (p *pass) abort(reason string, cause error) {
	p.run.Status.State = v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: cause.Error()}
}

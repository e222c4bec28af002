package stage

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/inprocess"
	"windlass.dev/windlass/internal/workload/nested"
	"windlass.dev/windlass/internal/workload/remotepod"
)

var (
	cancelled = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonCancelled, Message: "it was cancelled"}
	deleted   = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonDeleted, Message: "its Stage was deleted"}
	dismissed = v1alpha1.State{Phase: v1alpha1.PhaseSucceeded, Message: "the daemon is no longer needed"}
	suspended = v1alpha1.State{Reason: v1alpha1.ReasonSuspended, Message: "suspended"}
)

// reconcileState is one look at a Stage.
type reconcileState struct {
	*reconciler
	// stored is the Stage as the API server has it, and shares memory with the cache. stage is a copy, with
	// the status of the draft if there is one.
	stored, stage *v1alpha1.Stage
	draft         *draft
	now           time.Time
	// held is what the stored status holds.
	held []v1alpha1.HeldPermits
	// cancel is the state in which the work is to end, if it is to.
	cancel *v1alpha1.State

	// specOwner has the spec to follow: it is the Stage, or the loop that this is a shard of.
	specOwner *v1alpha1.Stage
	source    *effective.Resolver
	workload  workload.Executor
	// cacheInputs reads what the keys of a stage with `cache` depend on.
	cacheInputs *cacheInputs

	// observed counts the executions that have been looked at.
	observed int
	// due holds the executions whose launch is to be made.
	due []*execution
	// assigned counts the calls that have been put in batches.
	assigned int
	// claims holds what to ask of the ledger, and answered what to do with each answer.
	claims   []semaphore.Request
	answered []func(semaphore.Result)
	// stops holds the launches to stop once the status has been written.
	stops  []attempt.Launch
	wakeAt []time.Time
	// stale is set if the Stage turned out not to be the latest version.
	stale bool
}

func (r *reconciler) newPass(stored *v1alpha1.Stage, now time.Time) *reconcileState {
	start, draft := *stored, r.drafts.of(stored)
	if draft != nil {
		start.Status = draft.status
	}
	stage := start.DeepCopy()
	p := &reconcileState{reconciler: r, stored: stored, stage: stage, draft: draft, specOwner: stage, now: now, held: lockmanager.HeldByStage(stored)}
	if stage.DeletionTimestamp != nil {
		p.cancel = &deleted
	} else if stage.Spec.Cancel != "" {
		p.cancel = &cancelled
	}
	return p
}

// advance brings the Stage's status up to date, and launches what is due.
func (p *reconcileState) advance(ctx context.Context) error {
	if p.stage.Spec.Origin.Shard != nil {
		if found, err := p.findLoop(ctx); !found {
			return err
		}
	}
	if invalid := p.prepare(); invalid != nil {
		attempt.Abort(&p.stage.Status.ExecutionStatus, v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonInvalidSpec, Message: invalid.Error()}, p.now)
		return nil //nolint:nilerr // the status reports it
	}
	p.cacheInputs = &cacheInputs{reconciler: p.reconciler, ctx: ctx, stage: p.stage}
	if effective.IsLoop(&p.stage.Spec) {
		return p.advanceLoop(ctx)
	}
	only := &execution{record: &p.stage.Status.ExecutionStatus, shelf: p.shelf()}
	rounds, err := p.earlier(ctx)
	if err != nil {
		return err
	}
	for _, earlier := range rounds {
		only.previous = cmp.Or(only.previous, lastLaunch(earlier, nil, earlier.Status.Launch))
	}
	if err := p.observe(ctx, only); err != nil {
		return err
	}
	return p.launchDue(ctx)
}

// prepare reads the spec. It also checks one that no run has compiled, in case the webhooks were bypassed.
func (p *reconcileState) prepare() (err error) {
	spec := &p.specOwner.Spec
	if p.specOwner.Status.Phase == "" && spec.Origin.Root == "" {
		if errs := compile.CheckStage(spec, nil, field.NewPath("spec")); errs != nil {
			return errs.ToAggregate()
		}
	}
	if p.source, err = effective.NewResolver(spec); err != nil {
		return err
	}
	if p.cancel == &cancelled && p.source.IsDaemon() {
		p.cancel = &dismissed
	}
	p.workload = p.workloadOver(p.clients)
	if p.workload == nil {
		return errors.New("the stage has no workload that this version of Windlass knows: upgrade the manager, or set one")
	}
	return nil
}

// workloadOver returns the workload of the Stage, which uses those clients. It is nil if the kind is unknown.
func (p *reconcileState) workloadOver(clients workload.Clients) workload.Executor {
	switch kinds.Of(p.source.Innermost()).Executor {
	case kind.ExecutorPod:
		pods := p.pods
		pods.Clients = clients
		if p.specOwner.Spec.Origin.Execution != nil {
			return remotepod.Executor{Pods: pods, Targets: p.sites}
		}
		return pods
	case kind.ExecutorCall:
		calls := p.calls
		calls.Clients = clients
		return calls
	case kind.ExecutorNested:
		return nested.Executor{Clients: clients}
	case kind.ExecutorInProcess:
		return inprocess.Executor{}
	}
	return nil
}

// shelf returns a view of the gateway for one decision.
func (p *reconcileState) shelf() *values.Session {
	view := p.keeper.NewSession(p.stage, workload.StageStorageScope(p.specOwner))
	view.FailOnOutage = p.cancel != nil
	return view
}

// earlier returns the Stages that this one reruns, latest first, as far back as they still exist.
// They share memory with the cache.
func (p *reconcileState) earlier(ctx context.Context) (stages []*v1alpha1.Stage, err error) {
	for name := p.specOwner.Spec.Origin.Previous; name != ""; name = stages[len(stages)-1].Spec.Origin.Previous {
		stage, err := p.cached(ctx, name)
		if stage == nil {
			return stages, err
		}
		stages = append(stages, stage)
	}
	return stages, nil
}

// lastLaunch names what an execution launched last, if anything. One that was cancelled between two
// attempts has only the number of the next. The index is nil outside a loop.
func lastLaunch(stage *v1alpha1.Stage, index *int32, launch v1alpha1.Launch) string {
	switch {
	case launch.Name != "" || launch.Number == 0:
		return launch.Name
	case index == nil:
		return names.Launch(stage.Name, stage.UID, launch.Number-1)
	}
	return names.ItemLaunch(stage.Name, stage.UID, *index, launch.Number-1)
}

// cached returns a Stage that shares memory with the cache, or nil if there is none.
// It may take a request to read one that has ended.
func (p *reconcileState) cached(ctx context.Context, name string) (*v1alpha1.Stage, error) {
	var stage v1alpha1.Stage
	key := client.ObjectKey{Namespace: p.stage.Namespace, Name: name}
	if err := p.clients.Get(ctx, key, &stage, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &stage, nil
}

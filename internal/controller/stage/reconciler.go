package stage

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/workload"
)

// Reconciler reconciles Stages.
type Reconciler struct {
	Options
	clients         workload.Clients
	recorder        events.EventRecorder
	gate            *throttle.Gate
	valueStore      *values.AsyncStore
	loopLists       *loopLists
	pendingStatuses pendingStatuses
}

// reconcileState is the working state of one reconcile of one Stage.
type reconcileState struct {
	*Reconciler
	now time.Time
	// stored is the Stage as the API server has it. It shares memory with the cache.
	stored *v1alpha1.Stage
	// stage is a copy, with the status that this reconcile is building.
	stage *v1alpha1.Stage
	// writeDue is the latest time at which a routine change of the status is written. See status.go.
	writeDue time.Time
	// hasWritten is true once that status is stored.
	hasWritten bool

	// specOwner is the Stage whose spec is followed: stage itself, or for a shard, its loop.
	specOwner *v1alpha1.Stage
	// resolver merges that spec with its templates and defaults.
	resolver *effective.Resolver
	executor workload.Executor
	// sharesPods is true if the attempts run in shared pods.
	sharesPods bool
	// firstRoundName is set if the work has a checkpoint. See findFirstRoundName.
	firstRoundName string
	// cancel is the state in which the work must end, or nil if it is not being cancelled.
	cancel *v1alpha1.State
	// isBoundToFail is true if this reconcile has seen the failure for which `failFast` will cancel the other items.
	isBoundToFail bool
	cacheInputs   *cacheInputs

	// dueExecutions holds the executions whose next launch should be started.
	dueExecutions []*execution
	// permitRequests holds what to ask the lock manager for.
	permitRequests []permitRequest
	// launchesToStop holds the launches to stop once the status has been written.
	launchesToStop []attempt.Launch
	// wakeTimes holds the times at which the Stage needs another reconcile even if no event comes.
	wakeTimes []time.Time
	// observedCount counts the executions that have been observed, and batchedCount the calls put into new batches.
	observedCount int
	batchedCount  int
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	stored, err := r.fetch(ctx, request.NamespacedName)
	if stored == nil {
		return requeue.Result(ctx, r.Clock, err)
	}
	turn, admitted := r.gate.Admit(ctx, stored, priorityOf(stored))
	if !admitted {
		return reconcile.Result{}, nil // The gate requeues the Stage.
	}
	defer turn.Done()

	s := r.newState(stored)
	err = s.reconcile(withStageLogger(ctx, stored))
	turn.ObservedItems = s.observedCount
	return requeue.Result(ctx, r.Clock, err, s.wakeTimes...)
}

// fetch returns a Stage from the cache, or nil if there is nothing to do for it. If the Stage has ended or is gone,
// fetch also releases what the manager holds for it.
func (r *Reconciler) fetch(ctx context.Context, key client.ObjectKey) (*v1alpha1.Stage, error) {
	if err := r.Locks.EnsureRebuilt(ctx); err != nil {
		return nil, fmt.Errorf("waiting for the lock manager: %w", err)
	}
	stage := &v1alpha1.Stage{}
	isCurrent, err := r.Tracker.GetCurrent(ctx, key, stage, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if err != nil {
		return nil, fmt.Errorf("reading the Stage: %w", err)
	}

	// The UID is empty if the Stage is gone, and also if it has ended and the cache has evicted it.
	if stage.UID == "" || stage.Status.Phase.Ended() {
		r.loopLists.forget(key)
		r.pendingStatuses.forget(key)
		r.Pools.Release(key, &v1alpha1.Stage{})
		if _, err := r.Locks.SyncStage(ctx, key, stage, nil); err != nil {
			return nil, fmt.Errorf("releasing the Stage's locks: %w", err)
		}
		return nil, nil
	}
	if !isCurrent {
		return nil, requeue.ErrStale
	}
	if !backup.MayStartWork(stage) {
		return nil, nil // Package restore marks the Stage as started, or ends it if it came back from a backup.
	}
	return stage, nil
}

func priorityOf(stage *v1alpha1.Stage) throttle.Priority {
	if len(stage.Status.Items) > throttle.MaxSmallLoop {
		return throttle.Bulk
	}
	return throttle.Normal
}

func (r *Reconciler) newState(stored *v1alpha1.Stage) *reconcileState {
	now := r.Clock.Now()
	s := &reconcileState{Reconciler: r, now: now, stored: stored, writeDue: now.Add(maxWriteDelay)}

	// If an earlier reconcile has held back a change of the status, this one carries on from it.
	latest := *stored
	if pending := r.pendingStatuses.get(stored); pending != nil {
		latest.Status = pending.status
		s.writeDue = pending.due
	}
	s.stage = latest.DeepCopy()
	s.specOwner = s.stage
	return s
}

// reconcile moves the Stage forward, and writes its status.
func (s *reconcileState) reconcile(ctx context.Context) error {
	err := s.advance(ctx)
	if err := s.reportInStatus(err); err != nil {
		return err
	}
	if err := s.writeStatus(ctx); err != nil {
		return err
	}
	// A launch is stopped only after the reason has been stored, or its end could be taken for an ordinary one.
	return errors.Join(s.stopLaunches(ctx), s.syncSharedPods(ctx))
}

// advance brings the status up to date, and starts the launches that are due. If something stops it, the error says
// what. See errors.go.
func (s *reconcileState) advance(ctx context.Context) (err error) {
	if err := s.loadSpec(ctx); err != nil {
		return err
	}
	if s.resolver.Innermost().Checkpoint.IsOn() {
		if s.firstRoundName, err = s.findFirstRoundName(ctx); err != nil {
			return err
		}
	}
	s.cancel = s.cancelState(ctx)
	s.cacheInputs = &cacheInputs{Reconciler: s.Reconciler, stage: s.stage}
	if effective.IsLoop(&s.stage.Spec) {
		return s.advanceLoop(ctx)
	}

	previousLaunch, err := s.findPreviousLaunch(ctx)
	if err != nil {
		return err
	}
	only := &execution{
		status:         &s.stage.Status.ExecutionStatus,
		previousLaunch: previousLaunch,
		session:        s.newSession(),
	}
	if err := s.observe(ctx, only); err != nil {
		return err
	}
	return s.startDueLaunches(ctx)
}

// newSession returns a session with the gateway for one decision.
func (s *reconcileState) newSession() *values.Session {
	session := s.valueStore.NewSession(s.stage, workload.StageStorageScope(s.specOwner))
	session.FailOnOutage = s.cancel != nil
	return session
}

// ensureLatest returns requeue.ErrStale unless the Stage is the latest version. It must be called before anything is
// created, because the cache may still show work as due that has been done.
func (s *reconcileState) ensureLatest(ctx context.Context) error {
	if err := requeue.StaleUnless(s.Tracker.IsLatest(ctx, s.stage)); err != nil {
		return fmt.Errorf("checking that the Stage has not changed: %w", err)
	}
	return nil
}

// getStage returns another Stage in the same namespace, or nil if there is none. The result shares memory with the
// cache. Reading a Stage that has ended may take a request to the API server.
func (s *reconcileState) getStage(ctx context.Context, name string) (*v1alpha1.Stage, error) {
	stage := &v1alpha1.Stage{}
	err := s.clients.Get(ctx, s.keyOf(name), stage, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading Stage %s: %w", name, err)
	}
	return stage, nil
}

// keyOf returns the key of another object in the Stage's namespace.
func (s *reconcileState) keyOf(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.stage.Namespace, Name: name}
}

// wakeAt asks for another reconcile at the given time. The zero time is ignored.
func (s *reconcileState) wakeAt(at time.Time) {
	if !at.IsZero() {
		s.wakeTimes = append(s.wakeTimes, at)
	}
}

// isShard reports whether the Stage holds a part of the items of a long loop.
func (s *reconcileState) isShard() bool {
	return s.stage.Spec.Origin.Shard != nil
}

package workflowrun

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/policy"
	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/workload"
)

// Reconciler reconciles WorkflowRuns.
type Reconciler struct {
	Options
	clients  workload.Clients
	recorder events.EventRecorder
	// tracker reads and writes runs, and knows when the cache has an outdated one.
	tracker    *expectations.Tracker
	gate       *throttle.Gate
	valueStore *values.AsyncStore
	logWatcher *podlogs.Watcher
	seenStages seenStages
	// promptStarts limits the runs that begin with the priority Normal.
	promptStarts *rate.Limiter
}

// reconcileState is the working state of one reconcile of one run.
type reconcileState struct {
	*Reconciler
	now time.Time
	// run has the status that this reconcile is building. Its spec shares memory with the cache.
	run *v1alpha1.WorkflowRun
	// storedStatus is the status that the API server has.
	storedStatus *v1alpha1.WorkflowRunStatus
	// knownLatest is true once the API server has confirmed that run is the latest version, which saves asking again.
	knownLatest bool

	// root is the outermost run, which may be run itself. loadProgram sets it.
	root *v1alpha1.WorkflowRun
	// workflow is the definition that this reconcile has read in order to freeze it. It is usually nil.
	workflow *v1alpha1.WorkflowSpec
	// policy is what holds in the namespace. It is read only for an outermost run that has yet to begin its round.
	policy policy.Effective
	// plan is the graph that the run follows, and session loads and saves its large values. newInput sets both.
	plan    *compile.Plan
	session *values.Session

	// minWriteInterval is how long after the last status write a routine change is held back. See writeStatus.
	minWriteInterval time.Duration
	// wakeTimes holds the times at which the run needs another reconcile even if no event comes.
	wakeTimes []time.Time
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	run, err := r.fetch(ctx, request.NamespacedName)
	if run == nil {
		return requeue.Result(ctx, r.Clock, err)
	}
	turn, admitted := r.gate.Admit(ctx, run, throttle.Normal)
	if !admitted {
		return reconcile.Result{}, nil // The gate requeues the run.
	}
	defer turn.Done()

	s := r.newState(run)
	err = s.reconcile(telemetry.WithRunLogger(ctx, run))
	return requeue.Result(ctx, r.Clock, err, s.wakeTimes...)
}

// fetch returns a run from the cache, or nil if there is nothing to do for it. If the run has finished or is gone,
// fetch also releases what the manager holds for it.
func (r *Reconciler) fetch(ctx context.Context, key client.ObjectKey) (*v1alpha1.WorkflowRun, error) {
	if err := r.Locks.EnsureRebuilt(ctx); err != nil {
		return nil, fmt.Errorf("waiting for the lock manager: %w", err)
	}
	run := &v1alpha1.WorkflowRun{}
	isCurrent, err := r.tracker.GetCurrent(ctx, key, run, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if err != nil {
		return nil, fmt.Errorf("reading the run: %w", err)
	}

	// The cache keeps only a summary of a finished run.
	isGone := run.UID == "" || summarycache.IsSummary(run)
	if isGone || !isActive(run) {
		r.seenStages.forget(key)
		if err := r.Locks.Release(ctx, v1alpha1.KindWorkflowRun, key); err != nil {
			return nil, fmt.Errorf("releasing the run's locks: %w", err)
		}
	}
	switch {
	case isGone || run.DeletionTimestamp != nil:
		return nil, nil
	case !isCurrent:
		return nil, requeue.ErrStale
	case backup.IsRestored(run):
		return nil, nil // Package restore ends a run that came back from a backup.
	}
	return run, nil
}

func (r *Reconciler) newState(run *v1alpha1.WorkflowRun) *reconcileState {
	// Only the status is copied, because a reconcile changes nothing else and the spec may be large.
	stored := run.Status
	run.Status = *stored.DeepCopy()
	return &reconcileState{Reconciler: r, now: r.Clock.Now(), run: run, storedStatus: &stored}
}

// reconcile moves the run forward, and writes its status.
func (s *reconcileState) reconcile(ctx context.Context) error {
	if isActive(s.run) {
		err := s.advance(ctx)
		if err := s.reportInStatus(ctx, err); err != nil {
			return err
		}
		if err := s.addHistoryFinalizer(ctx); err != nil {
			return err
		}
	}
	if err := s.waitForLogs(ctx); err != nil {
		return err
	}
	return s.writeStatus(ctx)
}

// advance takes the run as far as it can go. If something stops it, the error says what. See errors.go.
func (s *reconcileState) advance(ctx context.Context) error {
	status := &s.run.Status
	// A run that has ended is active only if a rerun has been requested.
	if status.Phase.Ended() {
		return s.openNextRound(ctx)
	}
	status.FinishedAt = nil
	if status.Phase == "" {
		status.Round.Number = s.run.RerunCount()
	}

	isStarting := status.StartedAt == nil && backup.IsOutermost(s.run)
	if isStarting {
		if err := s.readPolicies(ctx); err != nil {
			return err
		}
	}
	program, err := s.loadProgram(ctx)
	if err != nil {
		return err
	}
	// A run follows changes to the policies while it waits to start. A rerun keeps the defaults of the first round.
	if isStarting && status.Round.Number == 0 {
		s.freezePolicies(program.Workflow)
	}
	input, err := s.newInput(ctx, program)
	if err != nil {
		return err
	}
	if status.StartedAt == nil {
		if err := s.begin(ctx, input); err != nil {
			return err
		}
	}
	return s.runStages(ctx, input)
}

// ensureLatest returns requeue.ErrStale unless the run is the latest version. It must be called before anything is
// created, because the cache may still show a run as active that has been cancelled or has finished.
func (s *reconcileState) ensureLatest(ctx context.Context) error {
	if s.knownLatest {
		return nil
	}
	if err := requeue.StaleUnless(s.tracker.IsLatest(ctx, s.run)); err != nil {
		return fmt.Errorf("checking that the run has not changed: %w", err)
	}
	s.knownLatest = true
	return nil
}

// wakeAt asks for another reconcile at the given time.
func (s *reconcileState) wakeAt(at time.Time) {
	s.wakeTimes = append(s.wakeTimes, at)
}

// keyOf returns the key of another object in the run's namespace.
func (s *reconcileState) keyOf(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.run.Namespace, Name: name}
}

// isActive reports whether a run has work left to do.
func isActive(run *v1alpha1.WorkflowRun) bool {
	return run.DeletionTimestamp == nil && !run.IsFinished()
}

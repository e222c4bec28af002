package workflowrun

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/controller/restore"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/locks"
	"windlass.dev/windlass/internal/workload"
)

// begin starts a round. It returns nil once the run has its locks and its volume claims, and is stored as Running.
// No Stage is created before that.
func (s *reconcileState) begin(ctx context.Context, input *dag.Input) error {
	status := &s.run.Status
	s.interruptIfOnlyFinally()
	dag.Summarize(status, dag.PendingStages(input.Plan))
	if backup.IsOutermost(s.run) {
		status.Params = input.RecordedParams()
	}
	vars, timeout, err := s.renderSettings(input)
	if err != nil {
		return permanent(v1alpha1.ReasonExpression, err)
	}

	if err := s.checkMayBegin(ctx); err != nil {
		return err
	}
	if err := s.acquireLocks(ctx, input, vars); err != nil {
		return err
	}
	if err := s.resumePreviousRun(ctx, input); err != nil {
		return err
	}
	if err := s.createClaims(ctx, input, vars); err != nil {
		return err
	}
	if err := s.adoptKeptClaims(ctx); err != nil {
		return err
	}
	if err := s.pendingValue(); err != nil {
		return err
	}
	if err := s.markAsStarted(ctx); err != nil {
		return err
	}

	status.State = v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	status.StartedAt = &metav1.Time{Time: s.now}
	status.Round.BeganAt = microTime(s.now)
	if timeout > 0 {
		status.Round.Deadline = microTime(status.Round.BeganAt.Add(timeout))
	}
	if err := s.writeStatus(ctx); err != nil {
		return err
	}
	if backup.IsOutermost(s.run) {
		s.recorder.Eventf(s.run, nil, corev1.EventTypeNormal, "Started", "Start", "the run has started")
	}
	return nil
}

// renderSettings returns the variables for the run's own settings, and its `timeout`. It also freezes the `ttl` of an
// outermost run.
func (s *reconcileState) renderSettings(input *dag.Input) (expr.Vars, time.Duration, error) {
	vars, err := input.Vars()
	timeout, timeoutErr := vars.RenderTimeout(input.Plan.Timeout, 0)
	if err == nil && backup.IsOutermost(s.run) {
		var ttl *v1alpha1.TTL
		ttl, err = input.TTL(vars)
		s.run.Status.Frozen.TTL = s.frozenDefaults().FillTTL(ttl)
	}
	return vars, timeout, errors.Join(err, timeoutErr)
}

// checkMayBegin returns a *notReadyError while the run is in its trigger's queue, or is suspended.
func (s *reconcileState) checkMayBegin(ctx context.Context) error {
	if trigger.IsQueued(s.run) {
		triggerName := s.run.Labels[v1alpha1.LabelTrigger]
		return notReady(v1alpha1.ReasonQueued, "waiting for its turn in the queue of trigger "+triggerName)
	}
	if s.run.Spec.Suspend && s.run.Spec.Cancel == "" {
		return s.releaseLocksAndReturn(ctx, notReady(dag.Suspended.Reason, dag.Suspended.Message))
	}
	return nil
}

// acquireLocks asks the lock manager for the workflow's `locks`, and for a place among the namespace's active runs.
// It returns nil once they are all granted. Until then, the lock manager requeues the run when that may have changed.
func (s *reconcileState) acquireLocks(ctx context.Context, input *dag.Input, vars expr.Vars) error {
	if err := s.updateActiveRunLimit(ctx); err != nil {
		return err
	}
	admissionPermits := s.admissionPermits()
	if len(input.Plan.Locks) == 0 && len(admissionPermits) == 0 {
		return nil
	}
	round := &s.run.Status.Round
	if round.QueuedAt == nil {
		round.QueuedAt = microTime(s.now)
	}

	// The limit of a lock can come from a ConfigMap.
	configMaps := lockmanager.NewConfigMapReader(ctx, s.clients.APIReader, s.run.Namespace)
	permits, err := locks.Render(input.Plan.Locks, vars, input.Inherited.Held, configMaps.Lookup)
	if configMaps.Err != nil {
		return fmt.Errorf("reading the limit of a lock: %w", configMaps.Err)
	}
	if missing, ok := errors.AsType[*locks.MissingKeyError](err); ok {
		return s.releaseLocksAndReturn(ctx, s.waitForConfigMap(missing, round.QueuedAt.Time))
	}
	if err != nil {
		return s.releaseLocksAndReturn(ctx, permanent(v1alpha1.ReasonExpression, err))
	}
	permits = append(permits, admissionPermits...)

	request := semaphore.Request{
		HeldPermits: lockmanager.RunPermits(s.run, permits),
		Ancestors:   locks.Holders(input.Inherited.Held),
		Priority:    input.Inherited.Priority,
		Since:       round.QueuedAt.Time,
	}
	key := client.ObjectKeyFromObject(s.run)
	results, err := s.Locks.Sync(ctx, v1alpha1.KindWorkflowRun, key, nil, []semaphore.Request{request})
	if err != nil {
		return fmt.Errorf("requesting the run's locks: %w", err)
	}
	result := results[request.Holder]
	if result.Granted {
		round.Holds = locks.GrantedPermits(permits)
		return nil
	}

	wait := lockmanager.WaitState(result)
	if result.Deadlock != nil {
		return permanent(wait.Reason, errors.New(wait.Message))
	}
	// No event tells of an edited ConfigMap, or of memory that has become free.
	if configMaps.WasUsed() || wait.Reason == v1alpha1.ReasonManagerMemory {
		s.wakeAt(s.now.Add(locks.RecheckInterval))
	}
	if wait.Reason == v1alpha1.ReasonQueued {
		return s.waitForActiveRuns(wait)
	}
	return notReady(wait.Reason, wait.Message)
}

// releaseLocksAndReturn is for a run that cannot begin for some reason. It gives up the run's locks, and its places in
// their queues, so that other runs can have them meanwhile. It then returns that reason.
func (s *reconcileState) releaseLocksAndReturn(ctx context.Context, reason error) error {
	if err := s.Locks.Release(ctx, v1alpha1.KindWorkflowRun, client.ObjectKeyFromObject(s.run)); err != nil {
		return fmt.Errorf("releasing the run's locks: %w", err)
	}
	return reason
}

// markAsStarted records in an outermost run's annotations that it has started. A backup keeps the metadata and loses
// the status, so without this a restored run would look new, and would run a second time.
func (s *reconcileState) markAsStarted(ctx context.Context) error {
	startedAs, _ := v1alpha1.StartedAs(s.run)
	if !backup.IsOutermost(s.run) || startedAs == s.run.UID {
		return nil
	}
	// The same patch adds the finalizer for history, which saves a request.
	changes := metav1.ObjectMeta{Annotations: backup.RunAnnotations(s.run), Finalizers: s.desiredFinalizers()}
	patched, err := restore.PatchMetadata(s.withStartPriority(ctx), s.clients.Client, s.run, changes)
	if err != nil {
		if refusal, isFinal := workload.ClassifyLocalCreateError(err); isFinal {
			return permanent(refusal.Reason, errors.New("recording its start in an annotation: "+refusal.Message))
		}
		return fmt.Errorf("marking the run as started: %w", err)
	}
	if !patched {
		return requeue.ErrStale
	}
	s.run.Finalizers = changes.Finalizers
	return nil
}

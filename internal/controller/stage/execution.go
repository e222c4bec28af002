package stage

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/workload"
)

// execution is the work of a Stage that is not a loop, or of one item of a loop, over all its attempts.
type execution struct {
	// status points into the status that the reconcile is building.
	status *v1alpha1.ExecutionStatus
	// item is nil outside a loop.
	item *effective.Item
	// previousLaunch names the last launch of the same work in an earlier round. A nested run resumes from it.
	previousLaunch string
	// session loads and saves the execution's large values. Each execution has its own, so that one item's wait for
	// the gateway holds up no other.
	session *values.Session
	// onEnd, if it is set, is called when the execution ends.
	onEnd func()

	// input is what package attempt needs besides the status. resolve sets it.
	input attempt.Input
	// startResult is what came of starting the launch in this reconcile. It is nil if that was not tried.
	startResult *attempt.Observation
}

// index returns the index of the item, or 0 outside a loop.
func (e *execution) index() int32 {
	if e.item == nil {
		return 0
	}
	return e.item.Index
}

// update calls a function that changes the status. If the execution needs a large value that has not arrived, update
// undoes the change and returns a *values.PendingError. The change is then made again in a later reconcile.
func (e *execution) update(change func()) error {
	before := e.status.DeepCopy()
	if e.session.Err() == nil {
		change()
		if e.status.Phase.Ended() && e.onEnd != nil {
			e.onEnd()
		}
	}
	err := e.session.Err()
	if pending, ok := errors.AsType[*values.PendingError](err); ok {
		*e.status = *before
		reportPendingValue(e.status, pending)
	}
	return err
}

// isWaitingForPermits reports whether the launch is waiting for the lock manager. Such a launch cannot exist yet,
// because a grant is stored before the launch is started.
func (e *execution) isWaitingForPermits() bool {
	return e.status.Reason == v1alpha1.ReasonLock || e.status.Reason == v1alpha1.ReasonParallelism
}

// observe updates an execution with what the executor sees of its launch.
func (s *reconcileState) observe(ctx context.Context, e *execution) error {
	s.observedCount++
	if hasWork := s.resolve(e); !hasWork {
		return nil
	}
	observation, err := s.executor.Observe(ctx, s.newLaunch(e))
	if err != nil {
		return fmt.Errorf("observing the current launch: %w", err)
	}

	// A cancelled execution without a launch ends at once, so the cache's word is not enough for that. The launch may
	// have been created a moment ago, and the cancel request may be the very write that kept it from being recorded.
	if observation.Progress == attempt.NotCreated && s.cancel != nil && !e.isWaitingForPermits() {
		observation, err = s.newExecutor(withoutCache(s.clients)).Observe(ctx, s.newLaunch(e))
		if err != nil {
			return fmt.Errorf("checking that the cancelled launch does not exist: %w", err)
		}
	}
	s.applyObservation(ctx, e, observation)
	return nil
}

// resolve works out the effective spec of the execution's current attempt, and reports whether there is work to do.
// If there is not, for example because its `when` is false, it ends the execution.
func (s *reconcileState) resolve(e *execution) (hasWork bool) {
	if e.status.Phase == "" {
		attempt.Begin(e.status, s.now)
	}
	resolved, endState := s.resolver.WithValueStore(e.session).Resolve(e.item, e.status.AttemptHistory)
	e.input = attempt.Input{
		Resolved:       resolved,
		DefaultTimeout: httpcall.DefaultTimeoutOf(kinds.Request(s.resolver.Innermost())),
		Cancel:         s.cancel,
		Now:            s.now,
	}
	if endState == nil {
		return true
	}
	// If a value is pending, the execution stays as it is, and there is still nothing to do now.
	_ = e.update(func() { attempt.Skip(e.status, *endState, e.input) })
	return false
}

// applyObservation has package attempt update the execution's status, and notes the actions that it asks for.
func (s *reconcileState) applyObservation(ctx context.Context, e *execution, observation attempt.Observation) {
	var actions attempt.Actions
	pending := e.update(func() {
		actions = attempt.Advance(e.status, observation, e.input)
		s.finishCaching(ctx, e)
	})
	if pending != nil {
		return
	}
	if actions.Start {
		s.dueExecutions = append(s.dueExecutions, e)
	}
	if actions.Stop {
		s.launchesToStop = append(s.launchesToStop, s.newLaunch(e))
	}
	s.wakeAt(actions.WakeAt)
}

// newLaunch describes the execution's current launch for an executor.
func (s *reconcileState) newLaunch(e *execution) attempt.Launch {
	status := e.status
	launch := e.input.NewLaunch(status, e.item)
	launch.Stage = s.stage
	launch.Spec = &s.specOwner.Spec
	launch.Storage = workload.StageStorageScope(s.specOwner)
	launch.HeldPermits = s.enclosingPermits(e)
	launch.Daemon = s.resolver.IsDaemon()
	applyCacheLookup(&launch, status.Cache)
	if s.firstRoundName != "" {
		launch.CheckpointName = names.Hash(s.firstRoundName, strconv.Itoa(int(e.index())))
	}
	if status.Attempt == 1 {
		launch.PreviousRun = e.previousLaunch
	}
	if status.Launch.Holds != nil {
		own := lockmanager.LaunchPermits(s.stage, e.index(), status.Launch.Number, status.Launch.Holds)
		launch.HeldPermits = append(launch.HeldPermits, own)
	}
	return launch
}

// withoutCache returns clients whose Get always asks the API server.
func withoutCache(clients workload.Clients) workload.Clients {
	clients.Client = uncachedClient{Client: clients.Client, apiReader: clients.APIReader}
	return clients
}

type uncachedClient struct {
	client.Client
	apiReader client.Reader
}

func (c uncachedClient) Get(
	ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption,
) error {
	return c.apiReader.Get(ctx, key, into, opts...)
}

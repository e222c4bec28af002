// Package inprocess is the executor of the workloads that create no object, such as `sleep`, `fail` and `approval`.
// The Stage reconciler calls it. All the state of such a launch is in the Stage, and the kind's Evaluate function
// works out from that where the launch stands.
package inprocess

import (
	"context"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// Executor implements workload.Executor for the kinds that run inside the manager.
type Executor struct{}

// Start implements workload.Executor. There is nothing to create, so it only evaluates the launch.
func (Executor) Start(_ context.Context, launch attempt.Launch) (attempt.Observation, error) {
	return evaluate(launch), nil
}

// Observe implements workload.Executor.
func (Executor) Observe(_ context.Context, launch attempt.Launch) (attempt.Observation, error) {
	if launch.Status.WaitingSince == nil {
		return attempt.Observation{Progress: attempt.NotCreated}, nil
	}
	if stop := launch.Status.Stop; stop != nil {
		return attempt.EndedIn(stop.State), nil
	}
	return evaluate(launch), nil
}

// Stop implements workload.Executor. It has nothing to do, because Observe ends a launch whose status records a stop.
func (Executor) Stop(context.Context, attempt.Launch) error { return nil }

// evaluate asks the launch's kind for its state, and returns that as an observation.
func evaluate(launch attempt.Launch) attempt.Observation {
	in := kind.Input{
		Work:        launch.Work,
		Vars:        launch.Vars,
		StageResult: launch.Spec.Result,
		StartedAt:   launch.Now,
		Now:         launch.Now,
	}
	if since := launch.Status.WaitingSince; since != nil {
		in.StartedAt = since.Time
	}
	if deadline := launch.Status.Deadline; deadline != nil {
		in.Deadline = deadline.Time
	}
	result, err := kinds.Of(launch.Work).Evaluate(in)
	if err != nil {
		return attempt.EndedInError(v1alpha1.ReasonExpression, err.Error())
	}
	if result.State.Phase.Ended() {
		observation := attempt.EndedIn(result.State)
		observation.Outputs = result.Outputs
		return observation
	}
	return attempt.Observation{
		Progress:     attempt.Waiting,
		TimeoutStart: in.StartedAt,
		RecheckAt:    result.RecheckAt,
		Wait:         attempt.Wait{Reason: result.State.Reason, Message: result.State.Message},
	}
}

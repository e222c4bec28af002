package workload

import (
	"context"

	"windlass.dev/windlass/internal/engine/attempt"
)

// Executor starts, observes and stops launches. Package attempt decides when to do each, and the Stage reconciler
// makes the calls.
//
// A method returns an error only if it could not reach the API server, and the reconcile is then retried.
// Anything that goes wrong with the work itself is reported in the Observation.
type Executor interface {
	// Start creates the launch's object. If an earlier call created it, Start finds it and creates nothing.
	Start(ctx context.Context, launch attempt.Launch) (attempt.Observation, error)
	// Observe reports the state of the launch.
	Observe(ctx context.Context, launch attempt.Launch) (attempt.Observation, error)
	// Stop asks the launch to end. It is called on every reconcile until Observe reports that the launch has ended.
	Stop(ctx context.Context, launch attempt.Launch) error
}

// BatchExecutor is implemented by an Executor that can put the launches of several items of a loop in one object.
// All the launches in a call must have the same Status.Batch.
type BatchExecutor interface {
	// StartAll is Start for a batch. It returns one observation for each launch, even with an error.
	StartAll(ctx context.Context, launches []attempt.Launch) ([]attempt.Observation, error)
	// StopAll is Stop for a batch.
	StopAll(ctx context.Context, launches []attempt.Launch) error
}

// Package workload is the contract between the Stage reconciler and each kind of work. The
// reconciler decides when to launch and stop; a workload knows how, and says what it sees.
package workload

import (
	"context"

	"windlass.dev/windlass/internal/engine/attempt"
)

// Executor is one kind of work. An error is a failure to reach the API server; what goes wrong
// with the work itself is in the Observation.
type Executor interface {
	// Start makes the launch. If it was made before, Start finds it and makes nothing.
	Start(ctx context.Context, launch attempt.Launch) (attempt.Observation, error)
	// Observe says where the launch stands.
	Observe(ctx context.Context, launch attempt.Launch) (attempt.Observation, error)
	// Stop asks the launch to end. It may be called again and again.
	Stop(ctx context.Context, launch attempt.Launch) error
}

// BatchExecutor is a Workload that makes the launches of a loop's items in batches.
type BatchExecutor interface {
	// StartAll and StopAll are Start and Stop for launches whose records name the same batch.
	StartAll(ctx context.Context, launches []attempt.Launch) ([]attempt.Observation, error)
	StopAll(ctx context.Context, launches []attempt.Launch) error
}

package attempt

import (
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// Progress is how far a launch has come.
type Progress int

const (
	// NotCreated has not been made.
	NotCreated Progress = iota
	// Blocked could not be made yet.
	Blocked
	// Pending exists, but its work has not begun.
	Pending
	// Running is at work.
	Running
	// Waiting waits for a person, or for the time to pass.
	Waiting
	// Ended is over.
	Ended
)

// Observation is what a workload sees of a launch.
type Observation struct {
	Progress Progress
	// Name is that of the launch's object, if there is one.
	Name string
	// TimeoutStart is when the attempt's timeout starts. It is zero until then.
	TimeoutStart time.Time
	// WorkStartedAt is when the work began at the latest, if that is known. Otherwise it is when it is first seen Running.
	WorkStartedAt time.Time
	// RecheckAt is when the observation will change though nothing happens.
	RecheckAt time.Time

	// IP is the address of a daemon that is ready.
	IP string
	// Wait says why the launch is Blocked or Pending.
	Wait Wait
	// FatalState is set on a launch that must be stopped, and will then end so.
	FatalState *v1alpha1.State

	// Outcome and Outputs are set once it has Ended.
	Outcome v1alpha1.Outcome
	Outputs v1alpha1.Values
	// Queued is true of a nested run that is Running, while none of its stages is at work.
	Queued bool
	// NeedsNewBatch is true of a launch that is not in its batch, and needs another.
	NeedsNewBatch bool
	// NeverStarted is true if it Ended and is known to have done no work.
	NeverStarted bool
}

// Wait is the reason for a wait.
type Wait struct {
	Reason, Message string
	// Stuck marks an obstacle that is only waited for so long.
	Stuck bool
}

// StuckTimeout is how long an obstacle that is Stuck is waited for.
const StuckTimeout = 10 * time.Minute

// StuckTimeoutState is the end of a launch that has been stuck for that long.
func (w Wait) StuckTimeoutState() *v1alpha1.State {
	return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: w.Reason, Message: "gave up after ten minutes of " + w.Message}
}

// EndedInError is the observation of a launch that the machinery has failed.
func EndedInError(reason, message string) Observation {
	return Observation{Progress: Ended, Outcome: v1alpha1.Outcome{
		State: v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: message},
	}}
}

// EndedIn returns the observation of a launch that has ended in a state.
func EndedIn(state v1alpha1.State) Observation {
	return Observation{Progress: Ended, Outcome: v1alpha1.Outcome{State: state}}
}

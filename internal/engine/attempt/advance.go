// Package attempt decides the course of one workload over its attempts: when to launch, when to
// stop, when to try again and how it ends. It has no client and no clock.
package attempt

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
)

const (
	// A launch that could not be made is tried again after a pause that grows with the wait.
	minBlockedPause = 500 * time.Millisecond
	maxBlockedPause = 15 * time.Second
)

// Input is all that the next step of an execution depends on, besides its record.
type Input struct {
	effective.Resolved
	// DefaultTimeout applies if the work sets none. Zero is no timeout.
	DefaultTimeout time.Duration
	// Cancel, if set, is the state in which the execution is to end.
	Cancel *v1alpha1.State
	Now    time.Time
}

// Actions is what the reconciler must do for an execution.
type Actions struct {
	// Start asks for the launch to be made, and for Advance to be called again with the result.
	Start bool
	// Stop asks for the launch to be stopped, once the record has been written.
	Stop bool
	// WakeAt is when to look again though nothing has happened. It may be zero.
	WakeAt time.Time
}

// Begin opens the record of an execution.
func Begin(record *v1alpha1.ExecutionStatus, now time.Time) {
	record.Phase, record.Attempt, record.StartedAt = v1alpha1.PhasePending, 1, stamp(now)
}

// Postpone says why a launch that is due is not made yet.
func Postpone(record *v1alpha1.ExecutionStatus, why v1alpha1.State) {
	explain(record, why.Reason, why.Message)
}

// Advance updates the record of an execution with what is seen of its launch.
func Advance(record *v1alpha1.ExecutionStatus, seen Observation, in Input) Actions {
	record.Launch.Name = cmp.Or(seen.Name, record.Launch.Name)
	noteWork(record, seen, in.Now)
	switch seen.Progress {
	case NotCreated:
		return absent(record, in)
	case Blocked:
		return blocked(record, seen.Wait, in)
	case Pending, Running, Waiting:
		return active(record, seen, in)
	case Ended:
	}
	return ended(record, seen, in)
}

func absent(record *v1alpha1.ExecutionStatus, in Input) Actions {
	if in.Cancel != nil {
		finish(record, v1alpha1.Outcome{State: *in.Cancel}, nil, in)
		return Actions{}
	}
	if notBefore := record.Launch.NotBefore; notBefore != nil && in.Now.Before(notBefore.Time) {
		return Actions{WakeAt: notBefore.Time}
	}
	// Nothing is launched that would have to be stopped for a timeout that cannot be computed.
	if _, err := Timeout(record, in); err != nil {
		return ended(record, EndedInError(v1alpha1.ReasonExpression, err.Error()), in)
	}
	return Actions{Start: true}
}

func blocked(record *v1alpha1.ExecutionStatus, wait Wait, in Input) Actions {
	if state := outOfPatience(record, wait, in.Now); state != nil {
		return ended(record, Observation{Outcome: v1alpha1.Outcome{State: *state}}, in)
	}
	explain(record, wait.Reason, wait.Message)
	since := cmp.Or(record.Launch.NotBefore, record.StartedAt)
	return Actions{WakeAt: in.Now.Add(min(max(in.Now.Sub(since.Time)/4, minBlockedPause), maxBlockedPause))}
}

func active(record *v1alpha1.ExecutionStatus, seen Observation, in Input) Actions {
	launch := &record.Launch
	openRetryWindow(record, seen, in)
	if seen.Progress == Running {
		record.Phase, launch.Started = v1alpha1.PhaseRunning, true
	}
	if seen.Progress == Waiting {
		record.Phase, launch.Started, launch.WaitingSince = v1alpha1.PhaseWaiting, true, stamp(seen.TimeoutStart)
	}
	launch.IP, launch.Queued = cmp.Or(launch.IP, seen.IP), seen.Queued
	length, _ := Timeout(record, in) // it was computed before the launch
	if launch.Deadline == nil && length > 0 && !seen.TimeoutStart.IsZero() {
		launch.Deadline = stamp(seen.TimeoutStart.Add(length))
	}
	if launch.Stop == nil {
		state := cmp.Or(in.Cancel, seen.FatalState, outOfPatience(record, seen.Wait, in.Now), timedOut(launch, length, seen.Wait, in.Now))
		if state != nil {
			launch.Stop = &v1alpha1.StopRequest{State: bounded(*state), At: *stamp(in.Now)}
		}
	}
	if launch.Stop != nil {
		explain(record, v1alpha1.ReasonStopping, launch.Stop.Message+"; waiting for it to stop")
		return Actions{Stop: true, WakeAt: seen.RecheckAt}
	}
	explain(record, seen.Wait.Reason, seen.Wait.Message)
	next := Actions{WakeAt: seen.RecheckAt}
	if launch.Deadline != nil {
		next.wakeBy(launch.Deadline.Time)
	}
	if stuck := launch.StuckSince; stuck != nil && seen.Wait.Stuck {
		next.wakeBy(stuck.Add(StuckTimeout))
	}
	return next
}

func (n *Actions) wakeBy(at time.Time) {
	if n.WakeAt.IsZero() || at.Before(n.WakeAt) {
		n.WakeAt = at
	}
}

// Timeout renders the current attempt's timeout, which is zero if it has none.
func Timeout(record *v1alpha1.ExecutionStatus, in Input) (time.Duration, error) {
	layer := in.LayerThatSets(func(work *v1alpha1.Work) bool { return work.Timeout != "" })
	return layer.Vars.WithAttempts(record.AttemptHistory).RenderTimeout(layer.Timeout, in.DefaultTimeout)
}

func timedOut(launch *v1alpha1.Launch, length time.Duration, wait Wait, now time.Time) *v1alpha1.State {
	if launch.Deadline == nil || now.Before(launch.Deadline.Time) {
		return nil
	}
	state := v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonTimedOut, Message: fmt.Sprintf("timed out after %s", length)}
	if wait.Message != "" {
		state.Message += ", " + wait.Message
	}
	return &state
}

// outOfPatience keeps the time since which a launch has been stuck, and says when that is too long.
// A kubelet shows no obstacle while it tries again, so a wait without a reason does not reset it.
func outOfPatience(record *v1alpha1.ExecutionStatus, wait Wait, now time.Time) *v1alpha1.State {
	launch := &record.Launch
	switch {
	case launch.Started || wait.Reason == v1alpha1.ReasonUnschedulable || wait.Reason == v1alpha1.ReasonQuota:
		launch.StuckSince = nil
	case wait.Stuck && launch.StuckSince == nil:
		launch.StuckSince = stamp(now)
	case wait.Stuck && now.Sub(launch.StuckSince.Time) >= StuckTimeout:
		return wait.StuckTimeoutState()
	}
	return nil
}

// stamp cuts a time to what the API server stores, so that a record equals itself when read back.
func stamp(at time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: at.Truncate(time.Microsecond)}
}

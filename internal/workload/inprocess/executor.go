// Package inprocess holds the workloads that make no object: `sleep`, `fail` and `approval`. Their whole state is
// in the Stage.
package inprocess

import (
	"cmp"
	"context"
	"fmt"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/outputs"
)

// Executor waits.
type Executor struct{}

// Start implements workload.Executor.
func (Executor) Start(_ context.Context, launch attempt.Launch) (attempt.Observation, error) {
	seen := attempt.Observation{Progress: attempt.Waiting, TimeoutStart: launch.Now}
	if since := launch.Status.WaitingSince; since != nil {
		seen.TimeoutStart = since.Time
	}
	if launch.Work.Approval != nil {
		return approval(seen, launch), nil
	}
	if launch.Work.Fail != "" {
		return fail(launch), nil
	}
	return sleep(seen, launch), nil
}

// Observe implements workload.Executor.
func (w Executor) Observe(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	switch record := launch.Status; {
	case record.WaitingSince == nil:
		return attempt.Observation{}, nil
	case record.Stop != nil:
		return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: record.Stop.State}}, nil
	}
	return w.Start(ctx, launch)
}

// Stop implements workload.Executor. Writing the decision down is all that it takes.
func (Executor) Stop(context.Context, attempt.Launch) error { return nil }

func fail(launch attempt.Launch) attempt.Observation {
	message, err := launch.Vars.Render(launch.Work.Fail)
	if err != nil {
		return attempt.EndedInError(v1alpha1.ReasonExpression, "fail: "+err.Error())
	}
	state := v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonFail, Message: message}
	return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: state}}
}

func sleep(seen attempt.Observation, launch attempt.Launch) attempt.Observation {
	length, err := launch.Vars.RenderDuration(launch.Work.Sleep, 0)
	if err != nil {
		return attempt.EndedInError(v1alpha1.ReasonExpression, "sleep: "+err.Error())
	}
	// A manager that was down past both must still see which came first.
	seen.RecheckAt = seen.TimeoutStart.Add(length)
	if deadline := launch.Status.Deadline; launch.Now.Before(seen.RecheckAt) || deadline != nil && deadline.Time.Before(seen.RecheckAt) {
		seen.Wait = attempt.Wait{Reason: v1alpha1.ReasonSleep, Message: fmt.Sprintf("sleeping for %s", length)}
		return seen
	}
	values, problem := outputs.Collect(launch.Work.Outputs, launch.Vars, outputs.Source{Evaluate: true})
	state := cmp.Or(problem, &v1alpha1.State{Phase: v1alpha1.PhaseSucceeded})
	return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: *state}, Outputs: values}
}

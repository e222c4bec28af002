// Package wait holds the workloads that make no object: `sleep`, `fail` and `approval`. Their whole state is
// in the Stage.
package wait

import (
	"cmp"
	"context"
	"fmt"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/workload"
)

// Workload waits.
type Workload struct{}

// Start implements workload.Workload.
func (Workload) Start(_ context.Context, launch workload.Launch) (workload.Observation, error) {
	seen := workload.Observation{Progress: workload.Waiting, Since: launch.Now}
	if since := launch.Record.WaitingSince; since != nil {
		seen.Since = since.Time
	}
	if launch.Work.Approval != nil {
		return approval(seen, launch), nil
	}
	if launch.Work.Fail != "" {
		return fail(launch), nil
	}
	return sleep(seen, launch), nil
}

// Observe implements workload.Workload.
func (w Workload) Observe(ctx context.Context, launch workload.Launch) (workload.Observation, error) {
	switch record := launch.Record; {
	case record.WaitingSince == nil:
		return workload.Observation{}, nil
	case record.Stop != nil:
		return workload.Observation{Progress: workload.Ended, Outcome: v1alpha1.Outcome{State: record.Stop.State}}, nil
	}
	return w.Start(ctx, launch)
}

// Stop implements workload.Workload. Writing the decision down is all that it takes.
func (Workload) Stop(context.Context, workload.Launch) error { return nil }

func fail(launch workload.Launch) workload.Observation {
	message, err := launch.Vars.Render(launch.Work.Fail)
	if err != nil {
		return workload.Errored(v1alpha1.ReasonExpression, "fail: "+err.Error())
	}
	state := v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonFail, Message: message}
	return workload.Observation{Progress: workload.Ended, Outcome: v1alpha1.Outcome{State: state}}
}

func sleep(seen workload.Observation, launch workload.Launch) workload.Observation {
	length, err := launch.Vars.Duration(launch.Work.Sleep, 0)
	if err != nil {
		return workload.Errored(v1alpha1.ReasonExpression, "sleep: "+err.Error())
	}
	// A manager that was down past both must still see which came first.
	seen.RecheckAt = seen.Since.Add(length)
	if deadline := launch.Record.Deadline; launch.Now.Before(seen.RecheckAt) || deadline != nil && deadline.Time.Before(seen.RecheckAt) {
		seen.Wait = workload.Wait{Reason: v1alpha1.ReasonSleep, Message: fmt.Sprintf("sleeping for %s", length)}
		return seen
	}
	values, problem := outputs.Collect(launch.Work.Outputs, launch.Vars, outputs.Produced{Evaluate: true})
	state := cmp.Or(problem, &v1alpha1.State{Phase: v1alpha1.PhaseSucceeded})
	return workload.Observation{Progress: workload.Ended, Outcome: v1alpha1.Outcome{State: *state}, Outputs: values}
}

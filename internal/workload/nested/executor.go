// Package nested is the executor of a stage that uses a graph: a whole Workflow, or a template with `stages`.
// Each launch is a WorkflowRun that the Stage owns. The Stage reconciler calls the Executor, and the WorkflowRun
// reconciler calls Plan to find the graph that such a run follows. Read executor.go first.
package nested

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/workload"
)

// MaxDepth is how deep runs may be nested.
const MaxDepth = 100

// Executor implements workload.Executor with a nested WorkflowRun.
type Executor struct{ workload.Clients }

// Start implements workload.Executor.
func (e Executor) Start(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	run, whyNot := BuildIfPossible(launch)
	if run == nil {
		return whyNot, nil
	}
	created, whyNot, err := e.CreateChild(ctx, launch, run, &v1alpha1.WorkflowRun{})
	if created == nil {
		return whyNot, err
	}
	return ObserveRun(created.(*v1alpha1.WorkflowRun), launch), nil
}

// BuildIfPossible returns the WorkflowRun of a launch, or else nil and the observation that says why there can be none.
func BuildIfPossible(launch attempt.Launch) (*v1alpha1.WorkflowRun, attempt.Observation) {
	if launch.Spec.Origin.Depth >= MaxDepth {
		return nil, attempt.EndedInError(v1alpha1.ReasonTooDeep,
			"the recursion is over the limit of 100 levels of nesting depth: give it a `when` that ends it sooner")
	}
	run, err := Build(launch)
	if err != nil {
		return nil, attempt.EndedInError(v1alpha1.ReasonExpression, err.Error())
	}
	return run, attempt.Observation{}
}

// Observe implements workload.Executor. It also suspends or resumes the run to match the Stage.
func (e Executor) Observe(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	var run v1alpha1.WorkflowRun
	found, err := e.FindChild(ctx, launch, &run)
	switch {
	case err != nil:
		return attempt.Observation{}, err
	case !found && !launch.IsCreationRecorded():
		return attempt.Observation{Progress: attempt.NotCreated}, nil
	case !found:
		return runDeleted(launch.Status.Name), nil
	}
	if !run.Status.Phase.Ended() {
		desired := v1alpha1.RunControls{Suspend: launch.Stage.Spec.Suspend}
		err = workload.PropagateRunControls(ctx, e.Client, &run, run.Spec.RunControls, desired)
	}
	return ObserveRun(&run, launch), err
}

// Stop implements workload.Executor. The run's `finally` stages still run, unless the Stage was terminated.
func (e Executor) Stop(ctx context.Context, launch attempt.Launch) error {
	var run v1alpha1.WorkflowRun
	if found, err := e.FindChild(ctx, launch, &run); !found {
		return err
	}
	desired := launch.Stage.Spec.RunControls
	desired.Cancel = max(desired.Cancel, v1alpha1.CancelStop)
	return workload.PropagateRunControls(ctx, e.Client, &run, run.Spec.RunControls, desired)
}

// Terminate cancels a run with the mode Terminate, unless it has ended or is being deleted.
func Terminate(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) error {
	if run.Status.Phase.Ended() || run.DeletionTimestamp != nil {
		return nil
	}
	terminate := v1alpha1.RunControls{Cancel: v1alpha1.CancelTerminate}
	return workload.PropagateRunControls(ctx, writer, run, run.Spec.RunControls, terminate)
}

// ObserveRun returns the state of a launch, given its run.
func ObserveRun(run *v1alpha1.WorkflowRun, launch attempt.Launch) attempt.Observation {
	if run.Status.Phase.Ended() {
		return observeEndedRun(run, launch)
	}
	if run.DeletionTimestamp != nil {
		return runDeleted(run.Name)
	}
	isActive := func(stage v1alpha1.StageSummary) bool {
		return stage.Phase == v1alpha1.PhaseRunning || stage.Phase == v1alpha1.PhaseWaiting
	}
	observation := attempt.Observation{
		Progress: attempt.Running,
		Name:     run.Name,
		Wait:     attempt.Wait{Reason: run.Status.Reason, Message: run.Status.Message},
		Queued:   !slices.ContainsFunc(run.Status.Stages, isActive),
	}
	// A run starts once it has its own locks. The wait for them does not count against the stage's timeout.
	if run.Status.StartedAt != nil {
		observation.TimeoutStart = launch.Now
	}
	return observation
}

func observeEndedRun(run *v1alpha1.WorkflowRun, launch attempt.Launch) attempt.Observation {
	state := run.Status.State
	// A run that the Stage stopped knows only that it was cancelled. The Stage knows why, for example a timeout.
	if stop := launch.Status.Stop; stop != nil && state.Phase == v1alpha1.PhaseCancelled {
		state = stop.State
	}
	observation := attempt.EndedIn(state)
	observation.Name = run.Name
	observation.Outputs = outputs.OfRun(&run.Status)
	if beganAt := run.Status.Round.BeganAt; beganAt != nil {
		observation.WorkStartedAt = beganAt.Time
	}
	return observation
}

func runDeleted(name string) attempt.Observation {
	return attempt.EndedInError(v1alpha1.ReasonDeleted, fmt.Sprintf("its run %s was deleted", name))
}

package workflowtest

import (
	"context"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/workload/inprocess"
	"windlass.dev/windlass/internal/workload/nested"
)

// execution is a stage that is not a loop, or one item, over all its attempts.
type execution struct {
	*simulation
	*record
	stage *stage
	path  string
	// item is nil outside a loop.
	item *effective.Item

	// observe reports on the current launch. It is nil until that has been started.
	observe func(attempt.Launch) attempt.Observation
}

// advance has package attempt update the execution's status, and starts a launch if that asks for one.
func (e *execution) advance(cancel *v1alpha1.State) {
	if e.status.Phase.Ended() {
		return
	}
	before := e.progress()
	resolver := e.stage.resolver
	resolved, endState := resolver.Resolve(e.item, e.status.AttemptHistory)
	input := attempt.Input{
		Resolved:       resolved,
		DefaultTimeout: httpcall.DefaultTimeoutOf(kinds.Request(resolver.Innermost())),
		Cancel:         cancel,
		Now:            e.now,
	}
	if endState != nil {
		attempt.Skip(e.status, *endState, input)
	} else {
		e.advanceLaunch(input)
	}
	if e.item != nil {
		loop.TrimRecord(e.status)
	}
	if e.progress() != before {
		e.hasChanged = true
	}
}

// progress holds the parts of a status whose change can let something else happen at the same time on the clock.
type progress struct {
	phase      v1alpha1.Phase
	launch     int32
	hasStarted bool
	isStopping bool
}

func (e *execution) progress() progress {
	return progress{e.status.Phase, e.status.Launch.Number, e.observe != nil, e.status.Launch.Stop != nil}
}

func (e *execution) advanceLaunch(input attempt.Input) {
	launch := e.newLaunch(input)
	observation := attempt.Observation{Progress: attempt.NotCreated}
	if e.observe != nil {
		observation = e.observe(launch)
	}
	actions := attempt.Advance(e.status, observation, input)
	if actions.Start {
		e.launch, e.layers = &launch, input.Layers
		e.observe = e.start(launch)
	}
	if e.status.Launch.Number != launch.Status.Number {
		e.observe = nil
	}
	e.wakeAt(actions.WakeAt)
}

func (e *execution) newLaunch(input attempt.Input) attempt.Launch {
	launch := input.NewLaunch(e.status, e.item)
	launch.Stage = e.stage.object
	launch.Spec = &e.stage.object.Spec
	launch.Daemon = e.stage.resolver.IsDaemon()
	return launch
}

// start starts a launch, and returns the function that observes it.
func (e *execution) start(launch attempt.Launch) func(attempt.Launch) attempt.Observation {
	if e.launchCount++; e.launchCount > maxLaunches {
		e.err = errTooMuchWork
		return endsIn(attempt.EndedInError(v1alpha1.ReasonRefused, e.err.Error()))
	}
	key := findStub(e.testCase.Stubs, e.path)
	executor := kinds.Of(launch.Work).Executor
	switch {
	case key == "" && executor == kind.ExecutorNested:
		return e.startNestedRun(launch)
	case key == "" && executor == kind.ExecutorInProcess && launch.Work.Approval == nil:
		return observeInProcess
	}
	return e.startStub(key, launch)
}

func endsIn(observation attempt.Observation) func(attempt.Launch) attempt.Observation {
	return func(attempt.Launch) attempt.Observation { return observation }
}

func observeInProcess(launch attempt.Launch) attempt.Observation {
	observe := inprocess.Executor{}.Observe
	if launch.Status.WaitingSince == nil {
		observe = inprocess.Executor{}.Start
	}
	observation, _ := observe(context.Background(), launch) // It makes no request, so it cannot fail.
	return observation
}

func (e *execution) startNestedRun(launch attempt.Launch) func(attempt.Launch) attempt.Observation {
	object, whyNot := nested.BuildIfPossible(launch)
	if object == nil {
		return endsIn(whyNot)
	}
	object.UID = types.UID(object.Name)
	if launch.History.Attempt > 1 {
		// Expectations are about the last attempt.
		maps.DeleteFunc(e.records, func(path string, _ *record) bool { return strings.HasPrefix(path, e.path+"/") })
	}
	nestedRun := e.startRun(object, e.path)
	return func(launch attempt.Launch) attempt.Observation {
		if launch.Status.Stop != nil {
			object.Spec.Cancel = max(launch.Spec.Cancel, v1alpha1.CancelStop)
		}
		nestedRun.advance()
		return nested.ObserveRun(object, launch)
	}
}

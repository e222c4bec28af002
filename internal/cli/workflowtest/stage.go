package workflowtest

import (
	"fmt"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/loop"
)

// stage stands in for the Stage reconciler, for one Stage.
type stage struct {
	run    *run
	object *v1alpha1.Stage
	node   *compile.Node
	path   string

	// These fields are set when the stage begins. loop is nil unless it is a loop.
	resolver *effective.Resolver
	loop     *effective.Loop
	// executions holds the stage's only execution, or one for each item that has begun.
	executions []*execution
}

func (s *stage) advance() {
	status := &s.object.Status
	if status.Phase == "" {
		s.begin()
	}
	switch {
	case status.Phase.Ended():
	case s.loop != nil:
		s.advanceLoop()
	default:
		s.executions[0].advance(s.cancelState())
	}
}

// begin prepares the stage's work, or ends the stage if that is not possible.
func (s *stage) begin() {
	status := &s.object.Status
	attempt.Begin(&status.ExecutionStatus, s.run.now)
	s.run.records[s.path] = &record{status: &status.ExecutionStatus}
	s.run.hasChanged = true
	resolver, err := effective.NewResolver(&s.object.Spec)
	if err != nil {
		attempt.Abort(&status.ExecutionStatus, *effective.ExpressionErrorState(err), s.run.now)
		return
	}
	s.resolver = resolver.WithValueStore(s.run.store)
	if !effective.IsLoop(&s.object.Spec) {
		s.addExecution(s.path, &status.ExecutionStatus, nil)
		return
	}

	var endState *v1alpha1.State
	if s.loop, endState = s.resolver.EvaluateLoop(); endState != nil {
		status.Outputs = loop.DefaultOutputs(s.resolver.Innermost().Outputs)
		attempt.Abort(&status.ExecutionStatus, *endState, s.run.now)
		return
	}
	if s.loop.List.Len > maxLaunches {
		s.run.err = errTooMuchWork
		attempt.Abort(&status.ExecutionStatus, dag.CancelledStageState("by the test"), s.run.now)
		return
	}
	status.Loop = &v1alpha1.LoopStatus{Total: s.loop.List.Len}
	s.run.records[s.path].itemCount = &status.Loop.Total
	// The executions point into this list, so it must never be moved.
	status.Items = make([]v1alpha1.ItemStatus, 0, s.loop.List.Len)
}

func (s *stage) addExecution(path string, status *v1alpha1.ExecutionStatus, item *effective.Item) {
	e := &execution{simulation: s.run.simulation, stage: s, path: path, item: item, record: &record{status: status}}
	s.run.records[path] = e.record
	s.executions = append(s.executions, e)
}

// cancelState returns the state in which the stage's work must end, or nil if it is not being cancelled.
func (s *stage) cancelState() *v1alpha1.State {
	interruption := s.run.input.Round.Interruption
	switch {
	case s.object.Spec.Cancel == "":
		return nil
	case s.resolver.IsDaemon():
		return &dag.DaemonStopped
	case interruption == nil:
		return new(dag.CancelledStageState("with its run"))
	}
	return new(dag.CancelledStageState(dag.InterruptionCause(s.run.object.Name, *interruption)))
}

// advanceLoop advances the items that have begun, and then begins as many more as `parallelism` allows.
func (s *stage) advanceLoop() {
	status := &s.object.Status
	cancel := s.cancelState()
	if cancel == nil && s.loop.ShouldCancelRest(status.Loop) {
		cancel = &dag.CancelledByLoopFailFast
	}
	for _, e := range s.executions {
		e.advance(cancel)
	}
	loop.CountItems(status.Loop, status.Items)

	begun := int32(len(status.Items))
	unfinished := begun - loop.CountEnded(status.Loop)
	if unfinished == 0 && (cancel != nil || begun == status.Loop.Total) {
		s.finishLoop(cancel)
		return
	}
	if cancel != nil || s.loop.ShouldCancelRest(status.Loop) {
		return
	}
	end := status.Loop.Total
	if s.loop.Parallelism > 0 {
		end = begun + min(end-begun, s.loop.Parallelism-unfinished)
	}
	for index := begun; index < end; index++ {
		status.Items = append(status.Items, v1alpha1.ItemStatus{Index: index})
		itemStatus := &status.Items[index].ExecutionStatus
		attempt.Begin(itemStatus, s.run.now)
		item := &effective.Item{Index: index, Value: s.loop.List.At(index)}
		s.addExecution(fmt.Sprintf("%s#%d", s.path, index), itemStatus, item)
		s.run.hasChanged = true
	}
}

func (s *stage) finishLoop(cancel *v1alpha1.State) {
	status := &s.object.Status
	selection := loop.SelectOutputs(&s.object.Spec)
	selection.All = true // A case can expect an output that no expression reads.
	results := loop.NewResults(selection, s.loop.Policy, status.Loop)
	results.Add(status.Items)
	attempt.Abort(&status.ExecutionStatus, results.Finish(status, s.loop.List, cancel, s.run.store), s.run.now)
	s.run.hasChanged = true
}

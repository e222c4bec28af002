package stage

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/spec/loop"
)

// loopPlan is what a loop's expressions evaluate to. It is kept in loopLists between reconciles, and the loop's shards
// share it.
type loopPlan struct {
	effective.Loop
	// outputs says which of the items' outputs are kept, because something reads them.
	outputs loop.OutputSelection
	// Only the loop's own reconciles use these two. shardResults is set once all shards of a long loop have ended.
	endedShards  endedShards
	shardResults *loop.Results
}

// advanceLoop is advance for a loop or a shard. A short loop runs its items itself (items.go). A long loop only
// creates shards (shards.go), each of which runs a range of the items as a short loop does.
func (s *reconcileState) advanceLoop(ctx context.Context) error {
	status := &s.stage.Status
	if status.Phase == "" {
		attempt.Begin(&status.ExecutionStatus, s.now)
	}
	plan, err := s.loadLoopPlan(ctx)
	if err != nil {
		return err
	}

	itemRange := *cmp.Or(s.stage.Spec.Origin.Shard, &v1alpha1.Shard{Count: plan.List.Len})
	if status.Loop == nil {
		status.Loop = &v1alpha1.LoopStatus{Total: itemRange.Count, Parallelism: plan.Parallelism}
	}
	if itemRange.Count > loop.MaxUnsharded {
		return s.advanceShards(ctx, plan)
	}
	return s.advanceItems(ctx, plan, itemRange)
}

// loadLoopPlan returns the loop's plan, and evaluates it if it is not in memory. It returns a *notReadyError while the
// loop must wait for memory for its list.
func (s *reconcileState) loadLoopPlan(ctx context.Context) (*loopPlan, error) {
	plan, queued := s.loopLists.get(s.specOwner, s.now)
	if plan == nil && !queued {
		evaluated, err := s.evaluateLoop()
		if err != nil {
			return nil, err
		}
		plan = evaluated
		queued = s.loopLists.put(s.specOwner, plan, plan.List.EstimateMemory(), s.now)
		if s.isShard() {
			s.forgetListIfLoopIsOver(ctx)
		}
	}
	if queued {
		s.wakeAt(s.now.Add(memory.RecheckInterval))
		return nil, &notReadyError{state: memory.WaitState}
	}
	return plan, nil
}

// evaluateLoop evaluates the loop's expressions. It returns a *permanentError if the loop is not to run, because its
// `when` is false or an expression fails. The loop's outputs then have their defaults.
func (s *reconcileState) evaluateLoop() (*loopPlan, error) {
	session := s.newSession()
	evaluated, endState := s.resolver.WithValueStore(session).EvaluateLoop()
	if err := session.Err(); err != nil {
		return nil, err
	}
	if endState != nil {
		s.stage.Status.Outputs = loop.DefaultOutputs(s.resolver.Innermost().Outputs)
		return nil, &permanentError{state: *endState}
	}
	return &loopPlan{Loop: *evaluated, outputs: loop.SelectOutputs(&s.specOwner.Spec)}, nil
}

// forgetListIfLoopIsOver is for a shard that has just stored its loop's list. A list is normally dropped by the loop's
// last reconcile, but that may have happened already.
func (s *reconcileState) forgetListIfLoopIsOver(ctx context.Context) {
	loopStage, _ := s.getStage(ctx, s.specOwner.Name) // Only a Stage that has ended can fail to be read.
	if loopStage == nil || loopStage.Status.Phase.Ended() {
		s.loopLists.forget(client.ObjectKeyFromObject(s.specOwner))
	}
}

// finishLoop ends a loop or a shard in which nothing is running any more.
// If collecting the outputs has to wait for the gateway, it leaves the status as it is.
func (s *reconcileState) finishLoop(plan *loopPlan, results *loop.Results) error {
	status := s.stage.Status
	status.Loop = status.Loop.DeepCopy()
	var state v1alpha1.State
	if s.isShard() {
		state = results.Outcome(status.Loop, s.cancel)
	} else {
		session := s.newSession()
		state = results.Finish(&status, plan.List, s.cancel, session)
		if err := session.Err(); err != nil {
			return err
		}
	}
	attempt.Abort(&status.ExecutionStatus, state, s.now)
	s.stage.Status = status
	return nil
}

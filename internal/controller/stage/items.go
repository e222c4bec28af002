package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/spec/loop"
)

// itemsState is the part of a reconcile's working state that is about the items of a short loop or of a shard.
type itemsState struct {
	*reconcileState
	plan *loopPlan
	// items holds the items that have begun, by index. An item has no status before that.
	items map[int32]*v1alpha1.ItemStatus
	// changedItems holds those that had not ended before this reconcile, or have begun in it.
	changedItems []*v1alpha1.ItemStatus
	// previousItems holds the latest status of each item in the earlier rounds.
	previousItems map[int32]*v1alpha1.ItemStatus
}

// advanceItems observes the items that have begun, begins more, and starts their launches.
func (s *reconcileState) advanceItems(ctx context.Context, plan *loopPlan, itemRange v1alpha1.Shard) error {
	status := &s.stage.Status
	previousItems, err := s.findPreviousItems(ctx)
	if err != nil {
		return err
	}
	it := &itemsState{
		reconcileState: s,
		plan:           plan,
		items:          make(map[int32]*v1alpha1.ItemStatus, len(status.Items)),
		previousItems:  previousItems,
	}
	if it.isCancelledByFailFast() {
		s.cancel = &dag.CancelledByLoopFailFast
	}
	if err := it.observeItems(ctx); err != nil {
		return err
	}

	// A failure that has just been observed must keep this very reconcile from starting more.
	loop.CountItems(status.Loop, status.Items)
	var beginErr error
	if s.cancel == nil && it.mustFailFast() {
		s.dueExecutions = nil
		s.isBoundToFail = true
	} else {
		beginErr = it.beginItems(itemRange)
	}
	// The items that have begun carry on, even if the next one has to wait.
	if err := s.startDueLaunches(ctx); err != nil {
		return err
	}

	it.storeItems()
	if it.isOver() {
		return it.finish()
	}
	status.State = loop.InProgressState(status.Loop, it.describeWait(beginErr))
	return nil
}

// mustFailFast reports whether `failFast` calls for the remaining items to be cancelled. A shard also looks at its
// loop's counts, which include the failures in the other shards.
func (it *itemsState) mustFailFast() bool {
	wholeLoop := it.specOwner.Status.Loop
	return it.plan.ShouldCancelRest(it.stage.Status.Loop) || (wholeLoop != nil && it.plan.ShouldCancelRest(wholeLoop))
}

// isCancelledByFailFast reports whether the items must be cancelled, with `failFast` as the cause.
func (it *itemsState) isCancelledByFailFast() bool {
	if it.cancel == nil {
		return it.mustFailFast()
	}
	// A loop cancels its shards for failFast before it writes the counts that show why.
	loopIsCancelled := it.specOwner.Spec.Cancel != "" || it.specOwner.DeletionTimestamp != nil
	return it.plan.FailFast && !loopIsCancelled && it.cancel.Reason == v1alpha1.ReasonCancelled
}

func (it *itemsState) observeItems(ctx context.Context) error {
	items := it.stage.Status.Items
	for i := range items {
		item := &items[i]
		it.items[item.Index] = item
		if item.Phase.Ended() {
			continue
		}
		it.changedItems = append(it.changedItems, item)
		if err := it.observe(ctx, it.newExecution(item)); err != nil {
			return fmt.Errorf("item %d: %w", item.Index, err)
		}
	}
	return nil
}

func (it *itemsState) newExecution(item *v1alpha1.ItemStatus) *execution {
	e := &execution{
		status:  &item.ExecutionStatus,
		item:    &effective.Item{Index: item.Index, Value: it.plan.List.At(item.Index)},
		session: it.newSession(),
	}
	e.onEnd = func() { it.plan.outputs.CompactRecord(e.status, it.stage.Status.Loop.Total, e.session) }
	if previous := it.previousItems[item.Index]; previous != nil {
		e.previousLaunch = previous.Launch.Name
	}
	return e
}

// beginItems gives more items a status, in order, as far as the loop's `parallelism` allows. It returns a
// *notReadyError or a *values.PendingError if the next item has to wait for memory or for a large value.
//
// An item's launch is not started here. The write of its new status triggers the reconcile that does that, so the
// stored status knows of every item that may be running.
func (it *itemsState) beginItems(itemRange v1alpha1.Shard) error {
	if it.cancel != nil || it.stage.Spec.Suspend {
		return nil
	}
	room := it.roomForItems()
	// One permit more is requested than can be granted, so that the Stage is requeued when one becomes free.
	requested := int32(0)
	end := itemRange.Offset + itemRange.Count
	for index := itemRange.Offset; index < end && requested <= it.plan.Parallelism; index++ {
		if it.items[index] != nil {
			continue
		}
		if previous := it.previousItems[index]; previous != nil && previous.Phase == v1alpha1.PhaseSucceeded {
			it.addItem(previous.DeepCopy()) // A rerun keeps the items that succeeded.
			continue
		}
		if room <= 0 {
			it.wakeAt(it.now.Add(memory.RecheckInterval))
			return &notReadyError{state: memory.WaitState}
		}

		item := &v1alpha1.ItemStatus{Index: index}
		e := it.newExecution(item)
		hasWork := it.resolve(e)
		if err := e.session.Err(); err != nil {
			return err
		}
		if !hasWork {
			it.addItem(item) // An item that `when` filters out needs no permit.
			continue
		}
		room--
		if permits := lockmanager.ItemPermits(it.stage, index); permits == nil {
			it.addItem(item) // The loop has no `parallelism`.
		} else {
			requested++
			it.addItemWhenPermitted(item, permits[0])
		}
	}
	return nil
}

// addItemWhenPermitted requests an item's permit of the loop's `parallelism`, and adds the item if that is granted.
func (it *itemsState) addItemWhenPermitted(item *v1alpha1.ItemStatus, permit v1alpha1.HeldPermits) {
	it.requestPermits(permit, it.specOwner.Spec.Origin.Held, item.Index, func(result semaphore.Result) {
		if result.Deadlock != nil {
			attempt.Abort(&item.ExecutionStatus, lockmanager.WaitState(result), it.now)
		}
		if result.Granted || result.Deadlock != nil {
			it.addItem(item)
		}
	})
}

func (it *itemsState) addItem(item *v1alpha1.ItemStatus) {
	item.Label = it.plan.List.Label(item.Index)
	it.items[item.Index] = item
	it.changedItems = append(it.changedItems, item)
	if it.isBatched() && !item.Phase.Ended() {
		it.assignBatch(&item.ExecutionStatus)
	}
}

// roomForItems returns how many more items the manager's memory allows to be active.
func (it *itemsState) roomForItems() int {
	isNested := it.specOwner.Spec.Origin.Depth > 0
	room := it.Memory.Pressure().MaxItems(isNested)
	for _, item := range it.changedItems {
		if !item.Phase.Ended() {
			room--
		}
	}
	return room
}

// storeItems puts the items into the status, in order, and updates the counts.
func (it *itemsState) storeItems() {
	status := &it.stage.Status
	for _, item := range it.changedItems {
		loop.TrimRecord(&item.ExecutionStatus)
	}
	status.Items = make([]v1alpha1.ItemStatus, 0, len(it.items))
	for _, item := range it.items {
		status.Items = append(status.Items, *item)
	}
	slices.SortFunc(status.Items, func(a, b v1alpha1.ItemStatus) int { return cmp.Compare(a.Index, b.Index) })
	loop.CountItems(status.Loop, status.Items)
	status.Loop.OutputBytes = it.plan.outputs.CollectedSize(status.Items)
}

// isOver reports whether all items have ended or, in a cancelled loop, all that had begun.
func (it *itemsState) isOver() bool {
	status := &it.stage.Status
	ended := loop.CountEnded(status.Loop)
	return ended == status.Loop.Total || (it.cancel != nil && int(ended) == len(status.Items))
}

func (it *itemsState) finish() error {
	status := &it.stage.Status
	collected := it.plan.outputs
	if it.isShard() {
		collected = loop.OutputSelection{} // The loop collects the outputs, from all of its shards.
	}
	results := loop.NewResults(collected, it.plan.Policy, status.Loop)
	results.Add(status.Items)
	return it.finishLoop(it.plan, results)
}

// describeWait returns the wait to show in the loop's own status, which may be none. beginErr is from beginItems.
func (it *itemsState) describeWait(beginErr error) v1alpha1.State {
	if wait, ok := errors.AsType[*notReadyError](beginErr); ok {
		return wait.state
	}
	items := it.stage.Status.Items
	for i := range items {
		item := &items[i]
		if item.Reason == v1alpha1.ReasonPodsBusy {
			continue // That is how such a loop works, and the first item that waits changes all the time.
		}
		if !item.Phase.Ended() && item.Message != "" {
			return v1alpha1.State{Reason: item.Reason, Message: fmt.Sprintf("item %d: %s", item.Index, item.Message)}
		}
	}
	if it.stage.Spec.Suspend {
		return suspended
	}
	if pending, ok := errors.AsType[*values.PendingError](beginErr); ok {
		return pending.State
	}
	return v1alpha1.State{}
}

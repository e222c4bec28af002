package loop

import (
	"cmp"
	"fmt"
	"iter"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// MaxUnsharded is the length of the longest loop whose Stage holds its items itself.
	MaxUnsharded = 200
	// ShardSize is the number of items in a shard.
	ShardSize = 100
	// lookahead is how many items may wait in the shards before no further one is made. It keeps a
	// long loop from flooding the scheduler and the ledger.
	lookahead = 200
)

// Policy is a loop's policy, rendered.
type Policy struct {
	// Parallelism is 0 for no limit.
	Parallelism, MaxFailures int32
	FailFast                 bool
}

// CountItems brings a tally up to date with the items' records.
func CountItems(tally *v1alpha1.LoopStatus, items []v1alpha1.ItemStatus) {
	tally.Active, tally.Queued, tally.Succeeded, tally.Failed, tally.Skipped, tally.Cancelled = 0, 0, 0, 0, 0, 0
	for i := range items {
		switch items[i].Phase {
		case v1alpha1.PhaseRunning, v1alpha1.PhaseWaiting:
			tally.Active++
			if launch := &items[i].Launch; launch.Queued || launch.Name != "" && !launch.Started {
				tally.Queued++
			}
		case v1alpha1.PhaseSucceeded:
			tally.Succeeded++
		case v1alpha1.PhaseFailed, v1alpha1.PhaseError:
			tally.Failed++
		case v1alpha1.PhaseSkipped:
			tally.Skipped++
		case v1alpha1.PhaseCancelled:
			tally.Cancelled++
		default:
		}
	}
}

// AddCounts adds a shard's tally to its loop's.
func AddCounts(tally, shard *v1alpha1.LoopStatus) {
	tally.Active += shard.Active
	tally.Queued += shard.Queued
	tally.Succeeded += shard.Succeeded
	tally.Failed += shard.Failed
	tally.Skipped += shard.Skipped
	tally.Cancelled += shard.Cancelled
	tally.OutputBytes += shard.OutputBytes
}

// ShardCounts returns what a shard adds to its loop's tally. A shard can be aborted, for example because the loop's
// list could not be read again. The items that it has not ended then count as cancelled, and aborted says why.
func ShardCounts(shard *v1alpha1.Stage) (tally v1alpha1.LoopStatus, aborted *v1alpha1.State) {
	if shard.Status.Loop != nil {
		tally = *shard.Status.Loop
	}
	part := shard.Spec.Origin.Shard
	unfinished := part.Count - CountEnded(&tally)
	if !shard.Status.Phase.Ended() || unfinished == 0 {
		return tally, nil
	}
	tally.Active = 0
	tally.Queued = 0
	tally.Cancelled += unfinished
	message := fmt.Sprintf("the shard with the items from %d could not go on: %s", part.Offset, shard.Status.Message)
	return tally, &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: shard.Status.Reason, Message: message}
}

// CountEnded counts the items that have ended.
func CountEnded(tally *v1alpha1.LoopStatus) int32 {
	return tally.Succeeded + tally.Failed + tally.Skipped + tally.Cancelled
}

// DesiredShards returns how many shards a loop should have by now, given those that it has.
func DesiredShards(tally *v1alpha1.LoopStatus) int32 {
	reach := min(CountEnded(tally)+tally.Active-tally.Queued+lookahead, tally.Total)
	return max(tally.Shards, (reach+ShardSize-1)/ShardSize)
}

// ShouldCancelRest reports whether the items that are left are to be cancelled.
func (p Policy) ShouldCancelRest(tally *v1alpha1.LoopStatus) bool {
	return p.FailFast && (tally.Failed > p.MaxFailures || tally.OutputBytes > MaxOutputSize)
}

// Outcome is the state of a loop in which nothing runs any more, or will.
func (p Policy) Outcome(tally *v1alpha1.LoopStatus, items iter.Seq[*v1alpha1.ItemStatus], cancel *v1alpha1.State) v1alpha1.State {
	first := map[v1alpha1.Phase]*v1alpha1.ItemStatus{}
	for item := range items {
		first[item.Phase] = cmp.Or(first[item.Phase], item)
	}
	switch culprit := cmp.Or(first[v1alpha1.PhaseFailed], first[v1alpha1.PhaseError]); {
	case tally.Failed > p.MaxFailures && culprit != nil:
		return v1alpha1.State{Phase: culprit.Phase, Reason: v1alpha1.ReasonItemsFailed, Message: fmt.Sprintf(
			"%d of %d items failed; item %d: %s", tally.Failed, tally.Total, culprit.Index, culprit.Message)}
	case tally.OutputBytes > MaxOutputSize:
		return outputsTooLarge
	case tally.Cancelled == 0 && CountEnded(tally) == tally.Total:
		return v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}
	}
	return *cmp.Or(cancel, &v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonCancelled, Message: "some of its items were cancelled"})
}

// InProgressState is the state of a loop that has not ended. It repeats a wait, if there is one.
func InProgressState(tally *v1alpha1.LoopStatus, wait v1alpha1.State) v1alpha1.State {
	wait.Phase = v1alpha1.PhaseRunning
	if tally.Active+CountEnded(tally) == tally.Skipped {
		wait.Phase = v1alpha1.PhasePending
	}
	return wait
}

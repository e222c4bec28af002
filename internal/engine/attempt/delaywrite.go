package attempt

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"windlass.dev/windlass/api/v1alpha1"
)

// CanDelayWrite reports whether a status has only followed its launches on their way, from being made to being at
// work. Nothing waits for that to be written down, and the launches show it again to the next leader.
func CanDelayWrite(stored, now *v1alpha1.StageStatus) bool {
	if now.Loop != nil {
		return routineLoop(stored, now)
	}
	return !now.Phase.Ended() && routine(&stored.ExecutionStatus, &now.ExecutionStatus)
}

func routine(stored, now *v1alpha1.ExecutionStatus) bool {
	if now.Phase != v1alpha1.PhasePending && now.Phase != v1alpha1.PhaseRunning || now.Launch.Name == "" {
		return equality.Semantic.DeepEqual(stored, now)
	}
	followed := *stored
	if followed.Phase == "" {
		followed.Attempt, followed.StartedAt = 1, now.StartedAt
	}
	followed.Phase, followed.Launch.Name, followed.Launch.Deadline = now.Phase, now.Launch.Name, now.Launch.Deadline
	followed.Launch.Started, followed.Launch.Queued = now.Launch.Started, now.Launch.Queued
	followed.Worked, followed.Periods = now.Worked, now.Periods
	if followed.RetryWindowStart == nil {
		followed.RetryWindowStart = now.RetryWindowStart
	}
	return equality.Semantic.DeepEqual(&followed, now)
}

// routineLoop is routine for a loop or a shard. An item's success is routine too, unless it frees
// something that another may be waiting for: its launch is held until it is written down.
func routineLoop(stored, now *v1alpha1.StageStatus) bool {
	if stored.Loop == nil || now.Phase.Ended() || stored.Reason != now.Reason || stored.Message != now.Message {
		return false
	}
	tally := *stored.Loop
	tally.Active, tally.Queued, tally.Succeeded = now.Loop.Active, now.Loop.Queued, now.Loop.Succeeded
	tally.OutputBytes, tally.ShardsSeen = now.Loop.OutputBytes, now.Loop.ShardsSeen
	return tally == *now.Loop && slices.EqualFunc(stored.Items, now.Items, func(before, after v1alpha1.ItemStatus) bool {
		if after.Phase == v1alpha1.PhaseSucceeded {
			return before.Phase == after.Phase || tally.Parallelism == 0 && before.Launch.Holds == nil
		}
		return routine(&before.ExecutionStatus, &after.ExecutionStatus)
	})
}

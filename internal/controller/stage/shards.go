package stage

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/workload"
)

// findLoop finds the Stage that this is a shard of. A shard carries only its range: a copy of the
// spec, with a long list in its scope, would make the bytes written grow with the square of the items.
func (p *reconcileState) findLoop(ctx context.Context) (bool, error) {
	if owner := metav1.GetControllerOf(p.stage); owner != nil {
		// The cache had the loop before the shard was made, so if it lacks it now, it is gone.
		definer, err := p.cached(ctx, owner.Name)
		if err != nil {
			return false, err
		}
		if definer != nil && definer.UID == owner.UID && definer.Status.StartedAt != nil &&
			p.stage.Name == names.Shard(definer.Name, definer.UID, p.stage.Spec.Origin.Shard.Offset) { // an owner reference can be edited
			p.specOwner = definer
			return true, nil
		}
	}
	attempt.Abort(&p.stage.Status.ExecutionStatus, deleted, p.now)
	return false, nil
}

// advanceShards sums up a long loop's shards, passes its orders on, and makes those that are due.
// Their number is written down before they are made, so none can run unnoticed.
func (p *reconcileState) advanceShards(ctx context.Context, planned *plannedLoop) error {
	status := &p.stage.Status
	shards, unmade, err := p.findShards(ctx)
	if err != nil || p.stale || status.Phase.Ended() {
		return err
	}
	tally := &v1alpha1.LoopStatus{Total: status.Loop.Total, Parallelism: planned.Parallelism, Shards: status.Loop.Shards, ShardsSeen: status.Loop.ShardsSeen}
	var (
		running []*v1alpha1.Stage
		wait    v1alpha1.State
		aborted *v1alpha1.State
	)
	for _, shard := range shards {
		counted, problem := loop.ShardCounts(shard)
		loop.AddCounts(tally, &counted)
		aborted = cmp.Or(aborted, problem)
		if !shard.Status.Phase.Ended() {
			running = append(running, shard)
			wait = cmp.Or(wait, v1alpha1.State{Reason: shard.Status.Reason, Message: shard.Status.Message})
		}
	}
	status.Loop = tally
	orders := p.stage.Spec.RunControls
	if p.cancel != nil || planned.ShouldCancelRest(tally) {
		orders.Cancel = max(orders.Cancel, v1alpha1.CancelStop)
	}
	switch {
	case len(running) == 0 && (orders.Cancel != "" || loop.CountEnded(tally) == tally.Total):
		p.cancel = cmp.Or(p.cancel, aborted)
		return p.concludeShards(ctx, planned, shards)
	case orders.Cancel == "" && orders.Suspend:
		wait = cmp.Or(wait, suspended)
	case orders.Cancel == "":
		heldBack := p.planShards(len(running) + len(unmade))
		if heldBack {
			wait = memory.WaitState
		}
		blocked, err := p.makeShards(ctx, unmade)
		if err != nil {
			return err
		}
		wait = cmp.Or(blocked, wait)
	}
	if status.State = loop.InProgressState(tally, wait); wait.Phase.Ended() {
		attempt.Abort(&status.ExecutionStatus, wait, p.now)
	}
	return workload.ForEachInParallel(running, func(shard *v1alpha1.Stage) error {
		return workload.PropagateRunControls(ctx, p.clients.Client, shard, shard.Spec.RunControls, orders)
	})
}

// planShards raises the number of shards that are due, given how many of them have not ended.
// It reports whether that number is held back for want of memory.
func (p *reconcileState) planShards(underway int) (heldBack bool) {
	tally := p.stage.Status.Loop
	wanted := int(loop.DesiredShards(tally) - tally.Shards)
	room := max(p.memory.Pressure().MaxShards()-underway, 0)
	tally.Shards += int32(min(wanted, room))
	if wanted > room {
		p.wakeAt = append(p.wakeAt, p.now.Add(memory.RecheckInterval))
	}
	return wanted > room
}

// concludeShards ends a long loop. The cache has only summaries of its shards, so it reads those whose items matter,
// a few at a time. What it takes from them is kept for the next pass, in case this one has to wait for the gateway.
func (p *reconcileState) concludeShards(ctx context.Context, planned *plannedLoop, shards []*v1alpha1.Stage) error {
	const readAtOnce = 16
	if planned.results == nil {
		results := loop.NewResults(planned.wanted, planned.Policy, p.stage.Status.Loop)
		for some := range slices.Chunk(shards, readAtOnce) {
			records := make([][]v1alpha1.ItemStatus, len(some))
			err := workload.ForEachInParallel(some, func(shard *v1alpha1.Stage) (err error) {
				if results.NeedsShard(shard.Status.Loop) {
					records[slices.Index(some, shard)], err = p.itemsOf(ctx, shard)
				}
				return err
			})
			if err != nil {
				return err
			}
			results.Add(slices.Concat(records...))
		}
		planned.results = results
	}
	p.conclude(planned, planned.results)
	return nil
}

// itemsOf returns the records in a shard. If the shard is gone, that is an error here, and a later pass ends the loop.
func (p *reconcileState) itemsOf(ctx context.Context, shard *v1alpha1.Stage) ([]v1alpha1.ItemStatus, error) {
	var whole v1alpha1.Stage
	if err := p.clients.Get(ctx, client.ObjectKeyFromObject(shard), &whole, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("reading the items of shard %s: %w", shard.Name, err)
	}
	return whole.Status.Items, nil
}

// findShards returns the shards in order, and the offsets of those that are yet to be made. It ends
// the loop if one that it has seen is gone, since that one's items must not run again.
func (p *reconcileState) findShards(ctx context.Context) (shards []*v1alpha1.Stage, unmade []int32, err error) {
	var children v1alpha1.StageList
	if err := ownerindex.ListChildren(ctx, p.clients, p.stage, &children, summarycache.WithEvictedStages(p.stage.UID)); err != nil {
		return nil, nil, err
	}
	byOffset := map[int32]*v1alpha1.Stage{}
	for i := range children.Items {
		if part := children.Items[i].Spec.Origin.Shard; part != nil {
			byOffset[part.Offset] = &children.Items[i]
		}
	}
	tally := p.stage.Status.Loop
	for number := range tally.Shards {
		offset := number * loop.ShardSize
		if shard := byOffset[offset]; shard != nil {
			if shards = append(shards, shard); len(unmade) == 0 {
				tally.ShardsSeen = max(tally.ShardsSeen, number+1)
			}
			continue
		}
		var shard v1alpha1.Stage
		err := p.clients.APIReader.Get(ctx, client.ObjectKey{Namespace: p.stage.Namespace, Name: names.Shard(p.stage.Name, p.stage.UID, offset)}, &shard)
		if p.stale = metav1.IsControlledBy(&shard, p.stage); p.stale || client.IgnoreNotFound(err) != nil {
			return nil, nil, err
		}
		if number < tally.ShardsSeen {
			attempt.Abort(&p.stage.Status.ExecutionStatus, v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonDeleted,
				Message: fmt.Sprintf("the shard with the items from %d was removed before the loop had ended", offset)}, p.now)
			break
		}
		unmade = append(unmade, offset)
	}
	return shards, unmade, nil
}

// makeShards returns why a shard could not be made, if one could not.
func (p *reconcileState) makeShards(ctx context.Context, offsets []int32) (v1alpha1.State, error) {
	if len(offsets) == 0 {
		return v1alpha1.State{}, nil
	}
	fresh, err := p.guard.IsLatest(ctx, p.stage)
	if p.stale = !fresh; p.stale {
		return v1alpha1.State{}, err
	}
	for _, offset := range offsets {
		shard := &v1alpha1.Stage{ObjectMeta: attempt.ChildObjectMeta(p.stage, names.Shard(p.stage.Name, p.stage.UID, offset))}
		shard.Spec.Origin.PodGC = p.stage.Spec.Origin.PodGC
		shareElsewhere(p.stage, shard)
		shard.Spec.Origin.Shard = &v1alpha1.Shard{Offset: offset, Count: min(loop.ShardSize, p.stage.Status.Loop.Total-offset)}
		if state := p.clients.CreateStage(throttle.WithBulkPriority(ctx), p.guard, shard); state != nil {
			p.wakeAt = append(p.wakeAt, p.now.Add(workload.CreateRetryDelay))
			return *state, nil
		}
	}
	return v1alpha1.State{}, nil
}

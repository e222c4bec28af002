package stage

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/loop"
)

var abandoned = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonCancelled, Message: "the loop was bound to fail"}

// plannedLoop is what a loop's expressions give. Its shards share it.
type plannedLoop struct {
	loop.Policy
	list   loop.List
	wanted loop.OutputSelection
	// results is set once all of a long loop's shards have ended. Only the loop's own passes use it.
	results *loop.Results
}

// plan evaluates the loop. Or else it returns the state of one that is not to run, or that waits for memory.
func (p *reconcileState) plan(ctx context.Context, view *values.Session) (*plannedLoop, *v1alpha1.State) {
	planned, queued := p.lists.get(p.specOwner, p.now)
	if queued {
		return nil, &memory.WaitState
	}
	if planned != nil {
		return planned, nil
	}
	outer, halt := p.source.WithValueStore(view).ResolveLoop()
	if halt != nil {
		return nil, halt
	}
	planned = &plannedLoop{wanted: loop.SelectOutputs(&p.specOwner.Spec)}
	var err error
	if planned.list, err = loop.Evaluate(outer.WorkloadLayer().Work, outer.WorkloadLayer().Vars); err == nil {
		planned.Policy, err = outer.LoopPolicy()
	}
	if err != nil {
		return nil, effective.ExpressionErrorState(err)
	}
	queued = p.lists.put(p.specOwner, planned, planned.list.EstimateMemory(), p.now)
	if p.specOwner != p.stage {
		p.dropListIfOver(ctx)
	}
	if queued {
		return nil, &memory.WaitState
	}
	return planned, nil
}

// dropListIfOver is for a shard that has stored its loop's list. The loop may have had its last reconcile already.
func (p *reconcileState) dropListIfOver(ctx context.Context) {
	current, _ := p.cached(ctx, p.specOwner.Name) // only one that has ended can fail to be read
	if current == nil || current.Status.Phase.Ended() {
		p.lists.forget(client.ObjectKeyFromObject(p.specOwner))
	}
}

func (p *reconcileState) advanceLoop(ctx context.Context) error {
	status := &p.stage.Status
	if status.Phase == "" {
		attempt.Begin(&status.ExecutionStatus, p.now)
	}
	view := p.shelf()
	planned, halt := p.plan(ctx, view)
	if p.awaits(view) {
		return nil
	}
	if halt == &memory.WaitState {
		attempt.Postpone(&status.ExecutionStatus, memory.WaitState)
		p.wakeAt = append(p.wakeAt, p.now.Add(memory.RecheckInterval))
		return nil
	}
	if halt != nil {
		attempt.Abort(&status.ExecutionStatus, *halt, p.now)
		status.Outputs = loop.DefaultOutputs(p.source.Innermost().Outputs)
		return nil
	}
	part := cmp.Or(p.stage.Spec.Origin.Shard, &v1alpha1.Shard{Count: planned.list.Len})
	if status.Loop == nil {
		status.Loop = &v1alpha1.LoopStatus{Total: part.Count, Parallelism: planned.Parallelism}
	}
	if part.Count > loop.MaxUnsharded {
		return p.advanceShards(ctx, planned)
	}
	return p.advanceItems(ctx, planned, *part)
}

// awaits reports whether a decision for the whole Stage must wait for the gateway, and says so.
func (p *reconcileState) awaits(view *values.Session) bool {
	wait := view.Waiting()
	if wait != nil && wait.Message != "" {
		attempt.Postpone(&p.stage.Status.ExecutionStatus, *wait)
	}
	return wait != nil
}

// itemPass is the part of a pass that is about the Stage's items.
type itemPass struct {
	*reconcileState
	*plannedLoop
	// records holds the items that have begun, by index. open holds those that had not ended.
	records map[int32]*v1alpha1.ItemStatus
	open    []*v1alpha1.ItemStatus
	// before holds the latest record of each item in the Stages that this one reruns.
	before map[int32]*v1alpha1.ItemStatus
	// wait is set if the next item cannot begin for want of a large value.
	wait *v1alpha1.State
	// heldBack is set if it cannot for want of memory.
	heldBack bool
}

func (p *reconcileState) advanceItems(ctx context.Context, planned *plannedLoop, part v1alpha1.Shard) error {
	status := &p.stage.Status
	before, err := p.earlierItems(ctx)
	if err != nil {
		return err
	}
	it := &itemPass{reconcileState: p, plannedLoop: planned, records: map[int32]*v1alpha1.ItemStatus{}, before: before}
	if p.cancel == nil && it.abandons() {
		p.cancel = &abandoned
	}
	for i := range status.Items {
		item := &status.Items[i]
		if it.records[item.Index] = item; item.Phase.Ended() {
			continue
		}
		it.open = append(it.open, item)
		if err := p.observe(ctx, it.unit(item)); err != nil {
			return err
		}
	}
	// What has just failed must stop this very pass from launching more.
	if loop.CountItems(status.Loop, status.Items); p.cancel == nil && it.abandons() {
		p.due = nil
	} else {
		it.beginItems(part)
	}
	if err := p.launchDue(ctx); err != nil {
		return err
	}
	it.record()
	return nil
}

// abandons also goes by the loop's own tally, which has the failures in the other shards.
func (it *itemPass) abandons() bool {
	return it.ShouldCancelRest(it.stage.Status.Loop) || it.specOwner.Status.Loop != nil && it.ShouldCancelRest(it.specOwner.Status.Loop)
}

func (it *itemPass) unit(item *v1alpha1.ItemStatus) *execution {
	u := &execution{record: &item.ExecutionStatus, item: &effective.Item{Index: item.Index, Value: it.list.At(item.Index)}, shelf: it.shelf()}
	u.close = func(u *execution) { it.wanted.CompactRecord(u.record, it.stage.Status.Loop.Total, u.shelf) }
	if earlier := it.before[item.Index]; earlier != nil {
		u.previous = earlier.Launch.Name
	}
	return u
}

// beginItems opens records in order, as far as the loop's parallelism allows. An item that is kept
// from an earlier round, or filtered out, needs no slot. A record is only written down here, and
// that write brings the pass that launches it, so a loop knows of every item that may be up.
func (it *itemPass) beginItems(part v1alpha1.Shard) {
	if it.cancel != nil || it.stage.Spec.Suspend {
		return
	}
	room := it.room()
	for index, asked := part.Offset, int32(0); index < part.Offset+part.Count && asked <= it.Parallelism; index++ {
		if it.records[index] != nil {
			continue
		}
		item := &v1alpha1.ItemStatus{Index: index}
		begin := func() {
			if it.records[index], it.open = item, append(it.open, item); it.batches() && !item.Phase.Ended() {
				it.assign(&item.ExecutionStatus)
			}
		}
		if earlier := it.before[index]; earlier != nil && earlier.Phase == v1alpha1.PhaseSucceeded {
			earlier.DeepCopyInto(item)
			begin()
			continue
		}
		if room <= 0 {
			it.heldBack = true
			it.wakeAt = append(it.wakeAt, it.now.Add(memory.RecheckInterval))
			return
		}
		slot := lockmanager.ItemPermits(it.stage, index)
		u := it.unit(item)
		if it.resolve(u); u.shelf.Waiting() != nil {
			it.wait = u.shelf.Waiting()
			return
		}
		if !item.Phase.Ended() {
			room--
		}
		if item.Phase.Ended() || slot == nil {
			begin()
			continue
		}
		asked++
		it.claim(slot[0], it.specOwner.Spec.Origin.Held, index, func(answer semaphore.Result) {
			if answer.Deadlock != nil {
				attempt.Abort(&item.ExecutionStatus, lockmanager.WaitState(answer), it.now)
			}
			if answer.Granted || answer.Deadlock != nil {
				begin()
			}
		})
	}
}

// room returns how many more items the manager's memory allows to be under way.
func (it *itemPass) room() int {
	room := it.memory.Pressure().MaxItems(it.specOwner.Spec.Origin.Depth > 0)
	for _, item := range it.open {
		if !item.Phase.Ended() {
			room--
		}
	}
	return room
}

// record puts the items into the status, and says where the whole stands.
func (it *itemPass) record() {
	status := &it.stage.Status
	for _, item := range it.open {
		loop.TrimRecord(&item.ExecutionStatus)
	}
	status.Items = make([]v1alpha1.ItemStatus, 0, len(it.records))
	for _, item := range it.records {
		status.Items = append(status.Items, *item)
	}
	slices.SortFunc(status.Items, func(a, b v1alpha1.ItemStatus) int { return cmp.Compare(a.Index, b.Index) })
	loop.CountItems(status.Loop, status.Items)
	status.Loop.OutputBytes = it.wanted.CollectedSize(status.Items)

	ended := loop.CountEnded(status.Loop)
	if ended == status.Loop.Total || it.cancel != nil && int(ended) == len(status.Items) {
		wanted := it.wanted
		if it.stage.Spec.Origin.Shard != nil { // its loop collects the outputs
			wanted = loop.OutputSelection{}
		}
		results := loop.NewResults(wanted, it.Policy, status.Loop)
		results.Add(status.Items)
		it.conclude(it.plannedLoop, results)
		return
	}
	var wait v1alpha1.State
	if it.heldBack {
		wait = memory.WaitState
	} else if i := slices.IndexFunc(status.Items, func(item v1alpha1.ItemStatus) bool { return !item.Phase.Ended() && item.Message != "" }); i >= 0 {
		wait = v1alpha1.State{Reason: status.Items[i].Reason, Message: fmt.Sprintf("item %d: %s", status.Items[i].Index, status.Items[i].Message)}
	} else if it.stage.Spec.Suspend {
		wait = suspended
	} else if it.wait != nil {
		wait = *it.wait
	}
	status.State = loop.InProgressState(status.Loop, wait)
}

// conclude ends a loop or a shard in which nothing runs any more. Items that never began count as cancelled.
func (p *reconcileState) conclude(planned *plannedLoop, results *loop.Results) {
	status, view := p.stage.Status, p.shelf()
	status.Loop = status.Loop.DeepCopy()
	status.Loop.Cancelled += status.Loop.Total - loop.CountEnded(status.Loop)
	state := planned.Outcome(status.Loop, results.Failures(), p.cancel)
	if p.stage.Spec.Origin.Shard == nil {
		if problem := results.Collect(&status, planned.list, view); problem != nil && state.Phase == v1alpha1.PhaseSucceeded {
			state = *problem
		}
	}
	if !p.awaits(view) {
		attempt.Abort(&status.ExecutionStatus, state, p.now)
		p.stage.Status = status
	}
}

// earlierItems looks back through all rounds, since one may have been cancelled before it came to an item.
func (p *reconcileState) earlierItems(ctx context.Context) (map[int32]*v1alpha1.ItemStatus, error) {
	rounds, err := p.earlier(ctx)
	if err != nil {
		return nil, err
	}
	latest := map[int32]*v1alpha1.ItemStatus{}
	for _, stage := range rounds {
		if shard := p.stage.Spec.Origin.Shard; shard != nil {
			stage, err = p.cached(ctx, names.Shard(stage.Name, stage.UID, shard.Offset))
			if err != nil {
				return nil, err
			}
		}
		if stage == nil || stage.Status.Loop == nil {
			continue
		}
		for _, item := range stage.Status.Items {
			last := item
			last.Launch.Name = lastLaunch(stage, &item.Index, item.Launch)
			if latest[item.Index] == nil && (last.Phase == v1alpha1.PhaseSucceeded || last.Launch.Name != "") {
				latest[item.Index] = &last
			}
		}
	}
	return latest, nil
}

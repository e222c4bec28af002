package stage

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/workload"
)

// start makes launches, if the Stage is still the latest version. Once one is blocked, by a quota
// say, the rest are not tried.
func (p *reconcileState) start(ctx context.Context, ready []*execution) error {
	groups := p.group(ready)
	if len(groups) == 0 {
		return nil
	}
	fresh, err := p.guard.IsLatest(ctx, p.stage)
	if p.stale = !fresh; p.stale {
		return err
	}
	if len(groups) > throttle.MaxSmallLoop {
		ctx = throttle.WithBulkPriority(ctx)
	}
	var blocked atomic.Bool
	err = workload.ForEachInParallel(groups, func(group []*execution) error {
		if blocked.Load() {
			return nil
		}
		err := p.startGroup(ctx, group)
		if seen := group[0].started; seen != nil && seen.Progress == attempt.Blocked {
			blocked.Store(true)
		}
		return err
	})
	for _, u := range ready {
		switch {
		case err != nil || u.started == nil:
		case u.started.NeedsNewBatch:
			p.assign(u.record)
		default:
			p.follow(u, *u.started)
		}
	}
	return err
}

// group returns the launches that are made together. A call that has no batch yet is only given one.
func (p *reconcileState) group(ready []*execution) (groups [][]*execution) {
	batches := map[string][]*execution{}
	for _, u := range ready {
		switch batch := u.record.Launch.Batch; {
		case u.item == nil || !p.batches():
			groups = append(groups, []*execution{u})
		case batch == "":
			p.assign(u.record)
		default:
			batches[batch] = append(batches[batch], u)
		}
	}
	return slices.AppendSeq(groups, maps.Values(batches))
}

func (p *reconcileState) batches() bool { return kinds.Of(p.source.Innermost()).IsBatched }

// assign puts an item's call in a batch that is new in this pass. Since that is written down before the
// TaskSet is made, and a TaskSet never gains a task, a call is in at most one.
func (p *reconcileState) assign(record *v1alpha1.ExecutionStatus) {
	tally := p.stage.Status.Loop
	if p.assigned%compile.MaxTasks == 0 {
		tally.Batches++
	}
	p.assigned++
	record.Launch.Batch = names.Launch(p.stage.Name, p.stage.UID, tally.Batches)
}

func (p *reconcileState) startGroup(ctx context.Context, group []*execution) error {
	var (
		uncached []*execution
		launches []attempt.Launch
	)
	for _, u := range group {
		launch := p.launch(u)
		launch.TraceParent = telemetry.TraceParent(p.specOwner, func() string { return launch.ObjectMeta().Name })
		recalled, err := p.recall(u, launch)
		if err != nil {
			return err
		}
		u.started = recalled
		if recalled == nil {
			uncached, launches = append(uncached, u), append(launches, launch)
		}
	}
	if launches == nil {
		return nil
	}
	if launches[0].Status.Batch == "" {
		seen, err := p.workload.Start(ctx, launches[0])
		uncached[0].started = &seen
		return err
	}
	seen, err := p.workload.(workload.BatchExecutor).StartAll(ctx, launches)
	for i, u := range uncached {
		u.started = &seen[i]
	}
	return err
}

// stop stops what is to be stopped, with one request for each batch.
func (p *reconcileState) stop(ctx context.Context) error {
	var groups [][]attempt.Launch
	batches := map[string][]attempt.Launch{}
	for _, launch := range p.stops {
		if batch := launch.Status.Batch; batch != "" {
			batches[batch] = append(batches[batch], launch)
		} else {
			groups = append(groups, []attempt.Launch{launch})
		}
	}
	return workload.ForEachInParallel(slices.AppendSeq(groups, maps.Values(batches)), func(group []attempt.Launch) error {
		if group[0].Status.Batch == "" {
			return p.workload.Stop(ctx, group[0])
		}
		return p.workload.(workload.BatchExecutor).StopAll(ctx, group)
	})
}

package workflow

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/ownerindex"
)

// drain starts the runs of accepted deliveries whose turn has come, and deletes those of deliveries
// that were never accepted.
func (f *firing) drain(ctx context.Context) error {
	var cached v1alpha1.WorkflowRunList
	if err := ownerindex.ListChildren(ctx, f.client, f.workflow, &cached); err != nil || f.workflow.DeletionTimestamp != nil {
		return err
	}
	f.sweep(ctx, &cached)
	for i, status := range f.workflow.Status.Triggers {
		if len(status.Queue) == 0 {
			continue
		}
		// What a removed trigger had accepted still runs, under the most careful policy.
		spec := cmp.Or(trigger.Find(f.workflow, status.Name), &v1alpha1.Trigger{Name: status.Name, Concurrency: v1alpha1.ConcurrencyQueue})
		turn, err := f.turn(ctx, trigger.Input{Workflow: f.workflow, Trigger: spec, Runs: f.runsOf(spec, &cached), Now: f.clock.Now(), Limiter: f.limiter})
		if err != nil || f.stale {
			return err
		}
		f.workflow.Status.Triggers[i], f.turns = turn.Status, append(f.turns, turn)
	}
	return nil
}

// turn takes the cache's word only for doing nothing, as decide does.
func (f *firing) turn(ctx context.Context, input trigger.Input) (_ *trigger.Decision, err error) {
	turn := trigger.DecideQueue(input)
	if len(turn.Starts) == 0 && len(turn.Status.Queue) == len(input.StoredStatus().Queue) {
		return turn, nil
	}
	if input.Runs, err = f.liveRuns(ctx, input.Trigger); err != nil || f.stale {
		return nil, err
	}
	turn = trigger.DecideQueue(input)
	for _, start := range turn.Starts {
		if err := f.letGo(ctx, start); err != nil {
			turn.RecordReleaseFailed(start, input.Now, err.Error())
			break
		}
		turn.RecordReleased(start)
	}
	return turn, nil
}

func (f *firing) letGo(ctx context.Context, start trigger.Start) error {
	for _, old := range start.Replaces {
		if err := f.cancel(ctx, old); err != nil {
			return fmt.Errorf("cancelling run %s: %w", old.Name, err)
		}
	}
	patch := fmt.Appendf(nil, `[{"op":"remove","path":"/metadata/annotations/%s"}]`, strings.ReplaceAll(v1alpha1.AnnotationQueued, "/", "~1"))
	return client.IgnoreNotFound(f.client.Patch(ctx, start.Run, client.RawPatch(types.JSONPatchType, patch)))
}

// sweep deletes the runs that a manager made and then failed to put in a queue.
func (f *firing) sweep(ctx context.Context, cached *v1alpha1.WorkflowRunList) {
	for i := range cached.Items {
		run := &cached.Items[i]
		at := trigger.UnacceptedRunExpiry(&f.workflow.Status, run)
		if at.IsZero() {
			continue
		}
		if now := f.clock.Now(); !at.After(now) {
			if f.discard(ctx, run) == nil {
				continue
			}
			at = now.Add(prunePause)
		}
		if f.sweepAt.IsZero() || at.Before(f.sweepAt) {
			f.sweepAt = at
		}
	}
}

// discard deletes a stray. An old copy of either object could make an accepted run look like one.
func (f *firing) discard(ctx context.Context, run *v1alpha1.WorkflowRun) error {
	if fresh, err := f.guard.IsLatest(ctx, f.workflow); !fresh {
		return err
	}
	return client.IgnoreNotFound(f.client.Delete(ctx, run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion}))
}

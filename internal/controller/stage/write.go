package stage

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/kube/conditions"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/telemetry"
)

const (
	// routinePause is how long a routine change waits for others, to be written along with them.
	routinePause = 500 * time.Millisecond
	// maxDrafts bounds the Stages in such a pause. To forget a draft is to work it out again, as a new leader would.
	maxDrafts = 4096
)

// draft is a status that differs only by routine changes from the stored one, base.
type draft struct {
	base   *v1alpha1.Stage
	status v1alpha1.StageStatus
	due    time.Time
}

// drafts maps a Stage's key to its *draft.
type drafts struct{ *lru.Cache }

func newDrafts() drafts { return drafts{lru.New(maxDrafts)} }

// of returns a Stage's draft, if its status has not been written since.
func (d drafts) of(stored *v1alpha1.Stage) *draft {
	value, _ := d.Get(client.ObjectKeyFromObject(stored))
	kept, _ := value.(*draft)
	if kept == nil || kept.base.UID != stored.UID {
		return nil
	}
	if kept.base.ResourceVersion != stored.ResourceVersion && !equality.Semantic.DeepEqual(&kept.base.Status, &stored.Status) {
		return nil
	}
	return kept
}

// write stores the status if it has changed, or keeps it as a draft. It reports whether all that the
// pass has decided is written down.
func (p *reconcileState) write(ctx context.Context) (bool, error) {
	key, stored, status := client.ObjectKeyFromObject(p.stage), &p.stored.Status, &p.stage.Status
	attempt.RecordPeriods(status, p.now)
	if p.stage.Spec.Origin.Root == "" {
		status.Outputs = outputs.ToPlainJSON(status.Outputs)
	}
	conditions.SetFromState(&status.Conditions, status.State, p.stage.Generation)
	if equality.Semantic.DeepEqual(stored, status) {
		p.drafts.Remove(key)
		return true, nil
	}
	due := p.now.Add(routinePause)
	if p.draft != nil {
		due = p.draft.due
	}
	if p.now.Before(due) && p.upToDate() && attempt.CanDelayWrite(stored, status) {
		p.drafts.Add(key, &draft{base: p.stored, status: *status, due: due})
		p.wakeAt = append(p.wakeAt, due)
		return true, nil
	}
	if status.Loop != nil && status.Loop.Total > throttle.MaxSmallLoop && (!status.Phase.Ended() || p.stage.Spec.Origin.Shard != nil) {
		ctx = throttle.WithBulkPriority(ctx)
	}
	// The client may decode its answer into the object, whose parts the pass still points to.
	written, err := p.guard.WriteStatus(ctx, p.stage.DeepCopy())
	if written {
		p.drafts.Remove(key)
		conditions.RecordEvent(p.recorder, p.stage, stored.State, status.State)
		telemetry.ObserveStageStatus(p.stage, p.specOwner, stored, func(run string) int32 { return p.roundOf(ctx, run) }, p.now)
	}
	return written, err
}

// roundOf returns a run's current round, or 0 if the run is gone.
func (p *reconcileState) roundOf(ctx context.Context, name string) int32 {
	var run v1alpha1.WorkflowRun
	_ = p.clients.Get(ctx, client.ObjectKey{Namespace: p.stage.Namespace, Name: name}, &run, client.UnsafeDisableDeepCopy)
	return run.Status.Round.Number
}

// upToDate reports whether the stored status already answers the latest orders, if there have been any.
func (p *reconcileState) upToDate() bool {
	conditions := p.stored.Status.Conditions
	return len(conditions) == 0 || conditions[0].ObservedGeneration == p.stage.Generation
}

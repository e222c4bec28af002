package lockmanager

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/telemetry"
)

// waitTimer measures how long requests wait for their permits, for the metrics and the log.
type waitTimer struct {
	// byObject maps a semaphore.ObjectRef to the object's waiting requests, as a map[string]wait by holder.
	byObject sync.Map
}

type wait struct {
	reason string
	since  time.Time
}

// observe takes all the results for one object. Only one reconcile at a time calls it for that object.
func (t *waitTimer) observe(ctx context.Context, object semaphore.ObjectRef, results map[string]semaphore.Result) {
	value, _ := t.byObject.LoadAndDelete(object)
	previousWaits, _ := value.(map[string]wait)
	waits := map[string]wait{}
	for holder, result := range results {
		previous, wasWaiting := previousWaits[holder]
		switch {
		case result.Granted && wasWaiting:
			waited := time.Since(previous.since)
			log.FromContext(ctx).V(2).Info("Granted the permits after a wait", "holder", holder, "waited", waited)
			telemetry.ObserveLockWait(previous.reason, waited)
		case result.Granted || result.Deadlock != nil:
			// The request does not wait.
		case wasWaiting:
			waits[holder] = previous
		default:
			state := WaitState(result)
			log.FromContext(ctx).V(2).Info("Queued a request for permits", "holder", holder, "message", state.Message)
			waits[holder] = wait{reason: state.Reason, since: time.Now()}
		}
	}
	if len(waits) > 0 {
		t.byObject.Store(object, waits)
	}
}

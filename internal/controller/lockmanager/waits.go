package lockmanager

import (
	"sync"
	"time"

	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/telemetry"
)

// waits times the claims that are not granted at once.
type waits struct {
	// bySource maps a ledger.Source to its map[string]wait, by holder.
	bySource sync.Map
}

type wait struct {
	reason string
	since  time.Time
}

// note takes all the answers to one source, which only one reconcile at a time asks for.
func (w *waits) note(source semaphore.ObjectRef, answers map[string]semaphore.Result) {
	value, _ := w.bySource.LoadAndDelete(source)
	before, _ := value.(map[string]wait)
	waiting := map[string]wait{}
	for holder, answer := range answers {
		switch earlier, waited := before[holder]; {
		case answer.Granted && waited:
			telemetry.ObserveLockWait(earlier.reason, time.Since(earlier.since))
		case answer.Granted || answer.Deadlock != nil:
		case waited:
			waiting[holder] = earlier
		default:
			waiting[holder] = wait{WaitState(answer).Reason, time.Now()}
		}
	}
	if len(waiting) > 0 {
		w.bySource.Store(source, waiting)
	}
}

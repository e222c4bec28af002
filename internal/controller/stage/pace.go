package stage

import (
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/lru"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// few is the number of items up to which a loop is served like any Stage.
	few = 8
	// restPerItem keeps a loop with many items under way from looking at all of them for each one's event.
	restPerItem = 500 * time.Microsecond
	// loopWorkers is how many workers loops may have at once, so that some are left for other Stages.
	loopWorkers = 8
	workerPause = 100 * time.Millisecond
	// maxResting is how many loops' rests are remembered. A loop that is forgotten gets its next pass early.
	maxResting = 512
)

// pace decides when a loop gets its next pass.
type pace struct {
	workers *semaphore.Weighted
	// rests maps a loop's UID to the time when its rest is over.
	rests *lru.Cache
}

func newPace() *pace {
	return &pace{workers: semaphore.NewWeighted(loopWorkers), rests: lru.New(maxResting)}
}

// take returns what to call after the pass, or else the time at which to ask again.
func (p *pace) take(stage *v1alpha1.Stage) (done func(observed int), turn time.Time) {
	if len(stage.Status.Items) <= few {
		return func(int) {}, turn
	}
	if until, rests := p.rests.Get(stage.UID); rests && time.Now().Before(until.(time.Time)) {
		return nil, until.(time.Time)
	}
	if !p.workers.TryAcquire(1) {
		return nil, time.Now().Add(workerPause)
	}
	return func(observed int) {
		if p.workers.Release(1); observed > few {
			p.rests.Add(stage.UID, time.Now().Add(time.Duration(observed)*restPerItem))
		}
	}, turn
}

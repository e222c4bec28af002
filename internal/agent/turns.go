package agent

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// largeBodies makes the calls that keep a large response take turns. Together they would exhaust
// the agent's memory, and its death would cost every call in flight its outcome.
type largeBodies struct {
	// reading has room for two, so that one slow server does not hold up the rest.
	reading *semaphore.Weighted
	// judging is held while a body is parsed, which takes many times its size.
	judging sync.Mutex
}

func newLargeBodies() *largeBodies { return &largeBodies{reading: semaphore.NewWeighted(2)} }

// turn is what one call holds. A call with a small body never waits.
type turn struct {
	of               *largeBodies
	reading, judging bool
}

func (l *largeBodies) turn() *turn { return &turn{of: l} }

func (t *turn) awaitReading(ctx context.Context) error {
	if t.reading {
		return nil
	}
	err := t.of.reading.Acquire(ctx, 1)
	t.reading = err == nil
	return err
}

func (t *turn) awaitJudging() {
	if t.judging = t.reading; t.judging {
		t.of.judging.Lock()
	}
}

func (t *turn) end() {
	if t.judging {
		t.of.judging.Unlock()
	}
	if t.reading {
		t.of.reading.Release(1)
	}
	t.reading, t.judging = false, false
}

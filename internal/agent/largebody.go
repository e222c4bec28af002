package agent

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxLargeBodies is two, and not one, so that a single slow server does not hold up every other large body.
const maxLargeBodies = 2

// largeBodyLimiter limits how many calls hold a large body in memory at once. Together they could exhaust the agent's
// memory, and if the agent is killed, the outcome of every call in flight is lost.
type largeBodyLimiter struct {
	reading *semaphore.Weighted
	// parsing lets one call at a time parse a large body, which takes many times the body's size.
	parsing sync.Mutex
}

func newLargeBodyLimiter() *largeBodyLimiter {
	return &largeBodyLimiter{reading: semaphore.NewWeighted(maxLargeBodies)}
}

// largeBodyLease records what one call has acquired from a largeBodyLimiter.
type largeBodyLease struct {
	limiter              *largeBodyLimiter
	isReading, isParsing bool
}

// acquireForReading waits until the call may hold a large body.
func (l *largeBodyLease) acquireForReading(ctx context.Context) error {
	if l.isReading {
		return nil
	}
	err := l.limiter.reading.Acquire(ctx, 1)
	l.isReading = err == nil
	return err
}

// acquireForParsing waits until the call may parse its body. A call with a small body does not wait.
func (l *largeBodyLease) acquireForParsing() {
	if l.isReading {
		l.limiter.parsing.Lock()
		l.isParsing = true
	}
}

// release returns whatever the call has acquired. The lease can then be used again.
func (l *largeBodyLease) release() {
	if l.isParsing {
		l.limiter.parsing.Unlock()
		l.isParsing = false
	}
	if l.isReading {
		l.limiter.reading.Release(1)
		l.isReading = false
	}
}

// Package traffic decides which of the manager's requests go first when the API server is the bottleneck.
// What a step waits for is never held back. A loop's bulk and the chores share a few lanes, and a
// chore also gives way for a while to any work.
package traffic

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// width is how many requests of loops and chores are in flight at once. Each takes several lanes
	// while steps are being served, so that those do not queue behind many in the API server.
	width, widthBesideSteps = 16, 4
	// lull is how long after a write its class still counts as being served.
	lull = 100 * time.Millisecond
)

type class int

const (
	step class = iota
	bulk
	chore
)

type classKey struct{}

// Bulk marks the writes with which a loop makes many launches at once.
func Bulk(ctx context.Context) context.Context { return context.WithValue(ctx, classKey{}, bulk) }

// Chore marks the writes that tidy up after work.
func Chore(ctx context.Context) context.Context { return context.WithValue(ctx, classKey{}, chore) }

// Lanes orders the writes of one manager.
type Lanes struct {
	lanes *semaphore.Weighted
	// queue keeps all loops together from outnumbering the chores that they cause, in the wait for a lane.
	queue *semaphore.Weighted
	// served is what each class is doing.
	served [chore + 1]activity
}

// NewLanes returns lanes that are idle until Wrap has put them in a client's way.
func NewLanes() *Lanes {
	return &Lanes{lanes: semaphore.NewWeighted(width), queue: semaphore.NewWeighted(width)}
}

type activity struct {
	inFlight atomic.Int32
	last     atomic.Pointer[time.Time]
}

func (a *activity) recent() bool {
	last := a.last.Load()
	return a.inFlight.Load() > 0 || last != nil && time.Since(*last) < lull
}

// busy reports whether work is being started or recorded.
func (l *Lanes) busy() bool { return l.served[step].recent() || l.served[bulk].recent() }

// Wrap is a transport.WrapperFunc.
func (l *Lanes) Wrap(next http.RoundTripper) http.RoundTripper { return transport{l, next} }

type transport struct {
	*Lanes
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return t.next.RoundTrip(request)
	}
	ctx := request.Context()
	kind, _ := ctx.Value(classKey{}).(class)
	served := &t.served[kind]
	served.inFlight.Add(1)
	defer func() {
		served.last.Store(new(time.Now()))
		served.inFlight.Add(-1)
	}()
	if kind == bulk {
		if err := t.queue.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer t.queue.Release(1)
	}
	if kind != step {
		lanes := int64(1)
		if t.served[step].recent() {
			lanes = width / widthBesideSteps
		}
		if err := t.lanes.Acquire(ctx, lanes); err != nil {
			return nil, err
		}
		defer t.lanes.Release(lanes)
	}
	return t.next.RoundTrip(request)
}

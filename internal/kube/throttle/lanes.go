// Package throttle decides which of the manager's requests go first when the API server is the bottleneck.
// What a step waits for is never held back. A loop's bulk and the chores share a few lanes, and a
// chore also gives way for a while to any work.
package throttle

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// width is how many requests of loops and chores are in flight at once. Each takes several lanes
	// while a few steps are being served, so that those do not queue behind many in the API server. In a
	// burst of steps that would starve the rest.
	width, widthBesideSteps = 8, 2
	// crowd is how many writes for steps in flight at once make a burst.
	crowd = 4
	// lull is how long after a write its class still counts as being served.
	lull = 100 * time.Millisecond
	// maxStay is how long a request keeps its lanes. A slower one waits for something else than the API server,
	// such as one namespace's admission webhook, and must not hold up the others.
	maxStay = 250 * time.Millisecond
	// eventGrace is the longest that a burst holds an event back.
	eventGrace = 20 * time.Second
)

type class int

const (
	step class = iota
	bulk
	chore
)

type classKey struct{}

// WithBulkPriority marks the writes with which a loop makes many launches at once.
func WithBulkPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, classKey{}, bulk)
}

// WithCleanupPriority marks the writes that tidy up after work.
func WithCleanupPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, classKey{}, chore)
}

// Scheduler orders the writes of one manager.
type Scheduler struct {
	lanes *semaphore.Weighted
	// queue keeps all loops together from outnumbering the chores that they cause, in the wait for a lane.
	queue *semaphore.Weighted
	// firstEvent has room for the one event that looks out for the end of a burst.
	firstEvent chan struct{}
	// served is what each class is doing, and crowded when there was last a burst.
	served  [chore + 1]activity
	crowded moment
}

// NewScheduler returns lanes that are idle until Wrap has put them in a client's way.
func NewScheduler() *Scheduler {
	return &Scheduler{lanes: semaphore.NewWeighted(width), queue: semaphore.NewWeighted(width / 2), firstEvent: make(chan struct{}, 1)}
}

type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) mark() { m.at.Store(new(time.Now())) }

func (m *moment) recent() bool {
	at := m.at.Load()
	return at != nil && time.Since(*at) < lull
}

type activity struct {
	inFlight atomic.Int32
	last     moment
}

func (a *activity) recent() bool { return a.inFlight.Load() > 0 || a.last.recent() }

// busy reports whether work is being started or recorded.
func (l *Scheduler) busy() bool { return l.served[step].recent() || l.served[bulk].recent() }

// WrapTransport is a transport.WrapperFunc.
func (l *Scheduler) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return transport{l, next}
}

type transport struct {
	*Scheduler
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	kind, _ := request.Context().Value(classKey{}).(class)
	switch path := request.URL.Path; {
	case request.Method == http.MethodGet || strings.Contains(path, "/apis/coordination.k8s.io/"):
		return t.next.RoundTrip(request)
	case strings.Contains(path, "/apis/events.k8s.io/"):
		t.outwaitCrowd()
		kind = chore
	}
	served := &t.served[kind]
	if served.inFlight.Add(1) > crowd && kind == step {
		t.crowded.mark()
	}
	defer served.inFlight.Add(-1)
	defer served.last.mark()
	leave, err := t.enter(request.Context(), kind)
	if err != nil {
		return nil, err
	}
	leave = sync.OnceFunc(leave)
	defer leave()
	defer time.AfterFunc(maxStay, leave).Stop()
	return t.next.RoundTrip(request)
}

// outwaitCrowd holds an event back during a burst of steps. The recorder sends each in a goroutine of its own.
func (l *Scheduler) outwaitCrowd() {
	due := time.Now().Add(eventGrace)
	l.firstEvent <- struct{}{}
	defer func() { <-l.firstEvent }()
	for l.crowded.recent() && time.Now().Before(due) {
		time.Sleep(poll)
	}
}

// enter waits for a write's turn.
func (l *Scheduler) enter(ctx context.Context, kind class) (leave func(), err error) {
	if kind == step {
		return func() {}, nil
	}
	if kind == bulk {
		if err := l.queue.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer l.queue.Release(1)
	}
	lanes := int64(1)
	if l.served[step].recent() && !l.crowded.recent() {
		lanes = width / widthBesideSteps
	}
	return func() { l.lanes.Release(lanes) }, l.lanes.Acquire(ctx, lanes)
}

// Package semaphore decides who gets a place in a lock or a `parallelism` slot, and who must give up
// when waits form a cycle. It knows only what objects declare, so it can be rebuilt from them.
package semaphore

import (
	"slices"
	"sync"
	"time"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
)

// ObjectRef is an object that declares what it holds and wants: a Stage, a WorkflowRun or a pod.
type ObjectRef struct{ Kind, Namespace, Name string }

// Request asks for all of its Holds together, for a Holder that is unique to one attempt or run.
type Request struct {
	v1alpha1.HeldPermits
	// Ancestors are the Holders around this claim, which cannot let go until it has ended.
	Ancestors []string
	// The queue is ordered by higher Priority, then older Since, then lower Index, then Holder.
	Priority int32
	Since    time.Time
	Index    int32
}

// Result is where a claim stands.
type Result struct {
	Granted bool
	// BlockedBy is the first of a waiting claim's Holds that has no room, with the limit in force.
	BlockedBy v1alpha1.Permit
	// Deadlock is set if the claim must give up, and names the locks of the cycle that it closes.
	Deadlock []string
}

// Allocator hands out the places of all semaphores. It is safe for concurrent use.
type Allocator struct {
	wake func(ObjectRef)

	mu         sync.Mutex
	held       map[ObjectRef][]seat
	wanted     map[ObjectRef]map[string]*entry
	semaphores map[semaphoreID]*semaphore
	seats      map[holderID]counts[need]
	waiting    map[holderID]sets.Set[*entry]
	lines      map[string]*btree.BTreeG[*entry]
	// pins has, for each holder, the needs of the waiters that keep it from letting go.
	pins map[holderID]map[need]sets.Set[*entry]
	// awaited counts the entries of pins by semaphore.
	awaited counts[semaphoreID]

	// The rest is the work of one Sync, and is empty between calls.
	freed    []semaphoreID
	ready    *btree.BTreeG[*entry]
	suspects []need
	changed  []ObjectRef
}

// NewAllocator returns an empty ledger. It calls wake, which must not block, for a source that has been
// granted a claim or must give one up as a result of another source's Sync.
func NewAllocator(wake func(ObjectRef)) *Allocator {
	return &Allocator{
		wake:       wake,
		held:       map[ObjectRef][]seat{},
		wanted:     map[ObjectRef]map[string]*entry{},
		semaphores: map[semaphoreID]*semaphore{},
		seats:      map[holderID]counts[need]{},
		waiting:    map[holderID]sets.Set[*entry]{},
		lines:      map[string]*btree.BTreeG[*entry]{},
		pins:       map[holderID]map[need]sets.Set[*entry]{},
		awaited:    counts[semaphoreID]{},
		ready:      newQueue(),
	}
}

// Sync replaces all that a source holds and wants, and answers each of wanted by its Holder.
//
// What is held is accepted even past the limit. A Holder counts once however many sources declare
// it, and never waits for a place that it has: so a grant outlasts a change of limit, but a claim
// that comes back for a further semaphore queues again.
func (l *Allocator) Sync(source ObjectRef, held []v1alpha1.HeldPermits, wanted []Request) map[string]Result {
	answers, changed := l.update(source, held, wanted)
	for other := range sets.New(changed...).Delete(source) {
		l.wake(other)
	}
	return answers
}

// HoldsAny reports whether a source holds any place.
func (l *Allocator) HoldsAny(source ObjectRef) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.held[source]) > 0
}

func (l *Allocator) update(source ObjectRef, held []v1alpha1.HeldPermits, wanted []Request) (map[string]Result, []ObjectRef) {
	l.mu.Lock()
	defer l.mu.Unlock()
	oldSeats, oldRequests := l.held[source], l.wanted[source]
	if len(held)+len(wanted)+len(oldSeats)+len(oldRequests) == 0 {
		return nil, nil
	}

	// The new is entered before the old is let go, so that a place in both is never free.
	seats := seatsOf(source.Namespace, held...)
	reseated := !slices.Equal(seats, oldSeats)
	if reseated {
		l.take(seats)
	}
	requests := l.enter(source, wanted, oldRequests)
	if reseated {
		l.release(oldSeats)
	}
	for holder, r := range oldRequests {
		if requests[holder] != r && r.granted {
			l.release(r.seats)
		}
	}
	l.held[source], l.wanted[source] = seats, requests
	if len(seats)+len(requests) == 0 {
		delete(l.held, source)
		delete(l.wanted, source)
	}

	l.serve()
	l.breakDeadlocks()
	answers := make(map[string]Result, len(wanted))
	for _, claim := range wanted {
		answers[claim.Holder] = l.answer(requests[claim.Holder])
	}
	changed := l.changed
	l.changed = nil
	return answers, changed
}

// enter returns a request for each claim, which is the old one if the claim is as it was. The
// other old ones leave the queue first, as one may tie with its successor.
func (l *Allocator) enter(source ObjectRef, wanted []Request, old map[string]*entry) map[string]*entry {
	requests := make(map[string]*entry, len(wanted))
	for _, claim := range wanted {
		r := old[claim.Holder]
		if r == nil || !r.equal(claim) {
			victim := r != nil && r.victim
			r = newRequest(source, claim)
			r.victim = victim
		}
		requests[claim.Holder] = r
	}
	for holder, r := range old {
		if requests[holder] != r && !r.granted {
			l.dequeue(r)
		}
	}
	for holder, r := range requests {
		switch {
		case old[holder] == r:
		case slices.ContainsFunc(r.seats, l.lacks):
			l.enqueue(r)
		default:
			l.grant(r)
		}
	}
	return requests
}

func (l *Allocator) answer(r *entry) Result {
	if r.granted {
		return Result{Granted: true}
	}
	i := l.blocker(r)
	answer := Result{BlockedBy: r.Holds[i]}
	answer.BlockedBy.Limit = l.limitFor(r.seats[i].need)
	// The cycle may have been broken in some other way since the victim was chosen.
	if r.victim {
		answer.Deadlock = l.judge(r)
	}
	return answer
}

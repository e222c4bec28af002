package semaphore

import (
	"github.com/google/btree"

	"windlass.dev/windlass/api/v1alpha1"
)

type semaphoreID struct {
	namespace, name, lender string
	slot                    bool
}

type holderID struct{ namespace, name string }

// need is a place in a semaphore, under the limit that was declared with it.
type need struct {
	semaphore semaphoreID
	limit     int32
}

// seat is one Hold of one Holder.
type seat struct {
	holder holderID
	need
}

func seatsOf(namespace string, holdings ...v1alpha1.HeldPermits) []seat {
	var seats []seat
	for _, holding := range holdings {
		for _, hold := range holding.Holds {
			id := semaphoreID{namespace, hold.Name, hold.Lender, hold.Slot}
			seats = append(seats, seat{holderID{namespace, holding.Holder}, need{id, hold.Limit}})
		}
	}
	return seats
}

// counts is a multiset.
type counts[K comparable] map[K]int

// add reports whether the key is new.
func (c counts[K]) add(key K) bool {
	c[key]++
	return c[key] == 1
}

// remove reports whether the key is gone.
func (c counts[K]) remove(key K) bool {
	if c[key]--; c[key] > 0 {
		return false
	}
	delete(c, key)
	return true
}

type semaphore struct {
	holders counts[holderID]
	limits  counts[int32]
	// queues has the waiters that are parked here, by their own limit: if the first of a queue
	// has no room, neither has the rest.
	queues map[int32]*btree.BTreeG[*entry]
}

func (l *Allocator) open(id semaphoreID) *semaphore {
	if l.semaphores[id] == nil {
		l.semaphores[id] = &semaphore{counts[holderID]{}, counts[int32]{}, map[int32]*btree.BTreeG[*entry]{}}
	}
	return l.semaphores[id]
}

func (l *Allocator) forgetIfIdle(id semaphoreID) {
	if s := l.semaphores[id]; len(s.holders)+len(s.queues) == 0 {
		delete(l.semaphores, id)
	}
}

func (l *Allocator) holders(id semaphoreID) counts[holderID] {
	if s := l.semaphores[id]; s != nil {
		return s.holders
	}
	return nil
}

// limitFor is the lowest limit among a need and the holders of its semaphore.
func (l *Allocator) limitFor(n need) int32 {
	lowest := n.limit
	if s := l.semaphores[n.semaphore]; s != nil {
		for limit := range s.limits {
			lowest = min(lowest, limit)
		}
	}
	return lowest
}

func (l *Allocator) hasRoom(n need) bool {
	return len(l.holders(n.semaphore)) < int(l.limitFor(n))
}

// lacks reports whether the seat's holder has yet to get a place in that semaphore.
func (l *Allocator) lacks(s seat) bool {
	return l.holders(s.semaphore)[s.holder] == 0
}

func (l *Allocator) take(seats []seat) {
	for _, s := range seats {
		if l.seats[s.holder] == nil {
			l.seats[s.holder] = counts[need]{}
		}
		if !l.seats[s.holder].add(s.need) {
			continue
		}
		sem := l.open(s.semaphore)
		sem.limits.add(s.limit)
		if sem.holders.add(s.holder) {
			l.reconsider(s.holder)
		}
		for n := range l.pins[s.holder] {
			l.suspects = append(l.suspects, n)
		}
	}
}

func (l *Allocator) release(seats []seat) {
	for _, s := range seats {
		if !l.seats[s.holder].remove(s.need) {
			continue
		}
		if len(l.seats[s.holder]) == 0 {
			delete(l.seats, s.holder)
		}
		sem := l.semaphores[s.semaphore]
		sem.limits.remove(s.limit)
		left := sem.holders.remove(s.holder)
		l.freed = append(l.freed, s.semaphore)
		l.forgetIfIdle(s.semaphore)
		if left {
			l.reconsider(s.holder)
		}
	}
}

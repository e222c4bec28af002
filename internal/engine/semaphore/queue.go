package semaphore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"
)

// entry is a claim in the ledger. Waiters that lack the same needs form a line, and only its
// first is ever looked at. That one is parked on a need that has no room, until the need has.
type entry struct {
	Request
	source  ObjectRef
	seats   []seat // one for each of Holds
	granted bool
	victim  bool
	line    string
	parked  *need
	pinned  []need
}

func newRequest(source ObjectRef, claim Request) *entry {
	claim.Holds, claim.Ancestors = slices.Clone(claim.Holds), slices.Clone(claim.Ancestors)
	// Times with and without a monotonic reading have no one order.
	claim.Since = claim.Since.Round(0)
	return &entry{Request: claim, source: source, seats: seatsOf(source.Namespace, claim.HeldPermits)}
}

func (r *entry) holder() holderID { return holderID{r.source.Namespace, r.Holder} }

func (r *entry) equal(c Request) bool {
	return r.Priority == c.Priority && r.Since.Equal(c.Since) && r.Index == c.Index &&
		slices.Equal(r.Holds, c.Holds) && slices.Equal(r.Ancestors, c.Ancestors)
}

func queueOrder(a, b *entry) int {
	if order := cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Since.Compare(b.Since), cmp.Compare(a.Index, b.Index)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.source.Kind, b.source.Kind),
		cmp.Compare(a.source.Namespace, b.source.Namespace), cmp.Compare(a.source.Name, b.source.Name))
}

func newQueue() *btree.BTreeG[*entry] {
	return btree.NewG(16, func(a, b *entry) bool { return queueOrder(a, b) < 0 })
}

// blocker returns the index of the first seat that has no room, or -1.
func (l *Allocator) blocker(r *entry) int {
	return slices.IndexFunc(r.seats, func(s seat) bool { return l.lacks(s) && !l.hasRoom(s.need) })
}

func (l *Allocator) enqueue(r *entry) {
	var lacking []need
	for _, s := range r.seats {
		if l.lacks(s) {
			lacking = append(lacking, s.need)
		}
	}
	r.line = fmt.Sprintf("%#v", lacking)
	if l.lines[r.line] == nil {
		l.lines[r.line] = newQueue()
	}
	if first, ok := l.lines[r.line].Min(); !ok {
		l.ready.ReplaceOrInsert(r)
	} else if queueOrder(r, first) < 0 {
		l.unpark(first)
		l.ready.ReplaceOrInsert(r)
	}
	l.lines[r.line].ReplaceOrInsert(r)

	if l.waiting[r.holder()] == nil {
		l.waiting[r.holder()] = sets.New[*entry]()
	}
	l.waiting[r.holder()].Insert(r)
	if !r.victim {
		l.pin(r)
	}
}

func (l *Allocator) dequeue(r *entry) {
	l.unpark(r)
	l.unpin(r)
	if l.waiting[r.holder()].Delete(r).Len() == 0 {
		delete(l.waiting, r.holder())
	}
	l.lines[r.line].Delete(r)
	if first, ok := l.lines[r.line].Min(); ok {
		l.ready.ReplaceOrInsert(first)
	} else {
		delete(l.lines, r.line)
	}
}

// reconsider queues the waiting claims of a holder anew, when it has gained or lost a place.
func (l *Allocator) reconsider(holder holderID) {
	for _, r := range l.waiting[holder].UnsortedList() {
		l.dequeue(r)
		l.enqueue(r)
	}
}

func (l *Allocator) grant(r *entry) {
	r.granted, r.victim = true, false
	l.take(r.seats)
	l.changed = append(l.changed, r.source)
}

// serve grants what fits, in queue order. It merges the queues that have room by keeping only the
// first of each in ready, so the waiters behind a semaphore that fills again are never visited.
func (l *Allocator) serve() {
	for _, id := range l.freed {
		if s := l.semaphores[id]; s != nil {
			for limit := range s.queues {
				l.callFirst(need{id, limit})
			}
		}
	}
	l.freed = nil
	for l.ready.Len() > 0 {
		r, _ := l.ready.Min()
		if i := l.blocker(r); i >= 0 {
			l.park(r, &r.seats[i].need)
		} else {
			l.dequeue(r)
			l.grant(r)
		}
	}
}

func (l *Allocator) callFirst(n need) {
	if s := l.semaphores[n.semaphore]; s != nil && s.queues[n.limit] != nil && l.hasRoom(n) {
		first, _ := s.queues[n.limit].Min()
		l.ready.ReplaceOrInsert(first)
	}
}

func (l *Allocator) park(r *entry, n *need) {
	l.unpark(r)
	s := l.open(n.semaphore)
	if s.queues[n.limit] == nil {
		s.queues[n.limit] = newQueue()
	}
	s.queues[n.limit].ReplaceOrInsert(r)
	r.parked = n
}

// unpark takes a waiter out of ready and out of its semaphore's queue, and passes on its turn.
func (l *Allocator) unpark(r *entry) {
	l.ready.Delete(r)
	n := r.parked
	if n == nil {
		return
	}
	r.parked = nil
	queues := l.semaphores[n.semaphore].queues
	if queues[n.limit].Delete(r); queues[n.limit].Len() == 0 {
		delete(queues, n.limit)
		l.forgetIfIdle(n.semaphore)
	}
	l.callFirst(*n)
}

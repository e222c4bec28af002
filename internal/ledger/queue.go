package ledger

import (
	"cmp"
	"slices"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"
)

// request is a claim in the ledger. While it waits it is parked on one need that has no room, and
// costs nothing until that need has.
type request struct {
	Claim
	source  Source
	seats   []seat // one for each of Holds
	granted bool
	victim  bool
	parked  *need
	pinned  []need
}

func newRequest(source Source, claim Claim) *request {
	claim.Holds, claim.Ancestors = slices.Clone(claim.Holds), slices.Clone(claim.Ancestors)
	// Times with and without a monotonic reading have no one order.
	claim.Since = claim.Since.Round(0)
	return &request{Claim: claim, source: source, seats: seatsOf(source.Namespace, claim.Holding)}
}

func (r *request) holder() holderID { return holderID{r.source.Namespace, r.Holder} }

func (r *request) equal(c Claim) bool {
	return r.Priority == c.Priority && r.Since.Equal(c.Since) && r.Index == c.Index &&
		slices.Equal(r.Holds, c.Holds) && slices.Equal(r.Ancestors, c.Ancestors)
}

func queueOrder(a, b *request) int {
	if order := cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Since.Compare(b.Since), cmp.Compare(a.Index, b.Index)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.source.Kind, b.source.Kind),
		cmp.Compare(a.source.Namespace, b.source.Namespace), cmp.Compare(a.source.Name, b.source.Name))
}

func newQueue() *btree.BTreeG[*request] {
	return btree.NewG(16, func(a, b *request) bool { return queueOrder(a, b) < 0 })
}

// blocker returns the index of the first seat that has no room, or -1.
func (l *Ledger) blocker(r *request) int {
	return slices.IndexFunc(r.seats, func(s seat) bool { return l.lacks(s) && !l.hasRoom(s.need) })
}

func (l *Ledger) enqueue(r *request) {
	if !slices.ContainsFunc(r.seats, l.lacks) {
		l.grant(r)
		return
	}
	if l.waiting[r.holder()] == nil {
		l.waiting[r.holder()] = sets.New[*request]()
	}
	l.waiting[r.holder()].Insert(r)
	l.ready.ReplaceOrInsert(r)
}

func (l *Ledger) grant(r *request) {
	r.granted = true
	l.take(r.seats)
}

func (l *Ledger) withdraw(r *request) {
	if r.granted {
		l.release(r.seats)
		return
	}
	l.unpark(r)
	l.unpin(r)
	l.ready.Delete(r)
	if l.waiting[r.holder()].Delete(r).Len() == 0 {
		delete(l.waiting, r.holder())
	}
}

// reconsider looks again at the waiting claims of a holder that has gained or lost a place.
func (l *Ledger) reconsider(holder holderID) {
	for r := range l.waiting[holder] {
		l.unpin(r)
		l.ready.ReplaceOrInsert(r)
	}
}

// serve grants what fits, in queue order. It merges the queues that have room by keeping only the
// first of each in ready, so the waiters behind a semaphore that fills again are never visited.
func (l *Ledger) serve() {
	for _, id := range l.freed {
		if s := l.semaphores[id]; s != nil {
			for limit := range s.queues {
				l.callFirst(need{id, limit})
			}
		}
	}
	l.freed = nil
	for l.ready.Len() > 0 {
		r, _ := l.ready.DeleteMin()
		from := r.parked
		if i := l.blocker(r); i >= 0 {
			l.park(r, &r.seats[i].need)
			if !r.victim {
				l.pin(r)
			}
		} else {
			l.withdraw(r)
			l.grant(r)
			l.changed = append(l.changed, r.source)
		}
		if from != nil {
			l.callFirst(*from)
		}
	}
}

func (l *Ledger) callFirst(n need) {
	if s := l.semaphores[n.semaphore]; s != nil && s.queues[n.limit] != nil && l.hasRoom(n) {
		first, _ := s.queues[n.limit].Min()
		l.ready.ReplaceOrInsert(first)
	}
}

func (l *Ledger) park(r *request, n *need) {
	l.unpark(r)
	s := l.open(n.semaphore)
	if s.queues[n.limit] == nil {
		s.queues[n.limit] = newQueue()
	}
	s.queues[n.limit].ReplaceOrInsert(r)
	r.parked = n
}

func (l *Ledger) unpark(r *request) {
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
}

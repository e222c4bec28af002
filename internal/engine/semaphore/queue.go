package semaphore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"
)

// This file finds the next request to grant without looking at every waiting one, of which a loop can have thousands.
//
// Requests that are missing the same permits form a group. If the first of a group cannot be granted, neither can the
// rest, so only the first is ever examined. It is in one of two places:
//
//   - in Allocator.candidates, if it has to be examined in this Sync;
//   - in the blocked queue of one semaphore that is full, until that semaphore has room.

// entry is the Allocator's record of one Request.
type entry struct {
	Request
	object ObjectRef
	// assignments has one element for each of Request.Holds.
	assignments []assignment
	isGranted   bool
	// isDeadlockVictim is true if the request has been chosen to give up.
	isDeadlockVictim bool

	// group is the key of the entry's group in Allocator.groups.
	group string
	// blockedOn is set while the entry is in the blocked queue of that permit's semaphore.
	blockedOn *permit
	// awaitedPermits are the permits for which the entry has added edges to the wait-for graph.
	awaitedPermits []permit
}

func newEntry(object ObjectRef, request Request) *entry {
	request.Holds = slices.Clone(request.Holds)
	request.Ancestors = slices.Clone(request.Ancestors)
	// Strip the monotonic clock reading, because times with and without one have no consistent order.
	request.Since = request.Since.Round(0)
	return &entry{Request: request, object: object, assignments: toAssignments(object.Namespace, request.HeldPermits)}
}

func (e *entry) holderID() holderID { return holderID{namespace: e.object.Namespace, name: e.Holder} }

// matches reports whether a request of the same holder is the one that the entry was made for.
func (e *entry) matches(request Request) bool {
	return e.Priority == request.Priority &&
		e.Since.Equal(request.Since) &&
		e.Index == request.Index &&
		slices.Equal(e.Holds, request.Holds) &&
		slices.Equal(e.Ancestors, request.Ancestors)
}

// compareEntries sorts the entry that is served first to the front.
func compareEntries(x, y *entry) int {
	order := cmp.Or(cmp.Compare(y.Priority, x.Priority), x.Since.Compare(y.Since), cmp.Compare(x.Index, y.Index))
	if order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(x.Holder, y.Holder),
		cmp.Compare(x.object.Kind, y.object.Kind),
		cmp.Compare(x.object.Namespace, y.object.Namespace),
		cmp.Compare(x.object.Name, y.object.Name))
}

// queue is a set of entries in the order of compareEntries.
type queue = btree.BTreeG[*entry]

func newQueue() *queue {
	const degree = 16
	return btree.NewG(degree, func(x, y *entry) bool { return compareEntries(x, y) < 0 })
}

// findBlocker returns the index of the first permit that an entry is missing and cannot get, or -1.
func (a *Allocator) findBlocker(e *entry) int {
	return slices.IndexFunc(e.assignments, func(wanted assignment) bool {
		return a.isMissing(wanted) && !a.isAvailable(wanted.permit)
	})
}

// enqueue adds an entry to its group. If it becomes the first of the group, it becomes a candidate.
func (a *Allocator) enqueue(e *entry) {
	var missing []permit
	for _, wanted := range e.assignments {
		if a.isMissing(wanted) {
			missing = append(missing, wanted.permit)
		}
	}
	e.group = fmt.Sprintf("%#v", missing)
	if a.groups[e.group] == nil {
		a.groups[e.group] = newQueue()
	}
	if first, found := a.groups[e.group].Min(); !found {
		a.candidates.ReplaceOrInsert(e)
	} else if compareEntries(e, first) < 0 {
		a.unblock(first)
		a.candidates.ReplaceOrInsert(e)
	}
	a.groups[e.group].ReplaceOrInsert(e)

	if a.waitingByHolder[e.holderID()] == nil {
		a.waitingByHolder[e.holderID()] = sets.New[*entry]()
	}
	a.waitingByHolder[e.holderID()].Insert(e)
	if !e.isDeadlockVictim {
		a.addWaitEdges(e)
	}
}

// dequeue undoes enqueue. The first of the entry's remaining group becomes a candidate.
func (a *Allocator) dequeue(e *entry) {
	a.unblock(e)
	a.removeWaitEdges(e)
	a.waitingByHolder[e.holderID()].Delete(e)
	if len(a.waitingByHolder[e.holderID()]) == 0 {
		delete(a.waitingByHolder, e.holderID())
	}
	a.groups[e.group].Delete(e)
	if first, found := a.groups[e.group].Min(); found {
		a.candidates.ReplaceOrInsert(first)
	} else {
		delete(a.groups, e.group)
	}
}

// requeueRequestsOf moves a holder's waiting requests to their new groups, after it has gained or lost a permit.
func (a *Allocator) requeueRequestsOf(holder holderID) {
	for _, e := range a.waitingByHolder[holder].UnsortedList() {
		a.dequeue(e)
		a.enqueue(e)
	}
}

func (a *Allocator) grant(e *entry) {
	e.isGranted = true
	e.isDeadlockVictim = false
	a.acquire(e.assignments)
	a.changed = append(a.changed, e.object)
}

// grantWaiting grants every waiting request that fits, in order. Only the first request of each blocked queue is a
// candidate at a time, so once a semaphore is full again, the requests behind that one are never visited.
func (a *Allocator) grantWaiting() {
	for _, id := range a.freed {
		if sem := a.semaphores[id]; sem != nil {
			for limit := range sem.blocked {
				a.promoteFirstBlocked(permit{semaphore: id, limit: limit})
			}
		}
	}
	a.freed = nil
	for a.candidates.Len() > 0 {
		e, _ := a.candidates.Min()
		if i := a.findBlocker(e); i >= 0 {
			a.block(e, &e.assignments[i].permit)
		} else {
			a.dequeue(e)
			a.grant(e)
		}
	}
}

// promoteFirstBlocked makes a candidate of the first entry that is blocked on a permit, if that permit is available.
func (a *Allocator) promoteFirstBlocked(p permit) {
	sem := a.semaphores[p.semaphore]
	if sem != nil && sem.blocked[p.limit] != nil && a.isAvailable(p) {
		first, _ := sem.blocked[p.limit].Min()
		a.candidates.ReplaceOrInsert(first)
	}
}

// block moves an entry to the blocked queue of a permit that is not available.
func (a *Allocator) block(e *entry, p *permit) {
	a.unblock(e)
	sem := a.ensureSemaphore(p.semaphore)
	if sem.blocked[p.limit] == nil {
		sem.blocked[p.limit] = newQueue()
	}
	sem.blocked[p.limit].ReplaceOrInsert(e)
	e.blockedOn = p
}

// unblock takes an entry out of the candidates and out of its blocked queue, and gives the next in that queue its turn.
func (a *Allocator) unblock(e *entry) {
	a.candidates.Delete(e)
	p := e.blockedOn
	if p == nil {
		return
	}
	e.blockedOn = nil
	blocked := a.semaphores[p.semaphore].blocked
	blocked[p.limit].Delete(e)
	if blocked[p.limit].Len() == 0 {
		delete(blocked, p.limit)
		a.deleteIfUnused(p.semaphore)
	}
	a.promoteFirstBlocked(*p)
}

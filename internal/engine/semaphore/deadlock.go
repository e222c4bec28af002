package semaphore

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// This file detects deadlocks. For example, run A holds lock x and has a stage that waits for lock y, while run B holds
// y and has a stage that waits for x. One of the two stages is chosen as the victim, and must give up.
//
// The wait-for graph has two kinds of edge. A permit leads to the holders of its semaphore. A holder leads to the
// permits that the work inside it is waiting for. Requests for the same permit share an edge, so even a long queue
// makes a small graph.
//
// Victims are left out of the graph, so it has no deadlock between two calls of Sync. A new deadlock can only run
// through something that has just been added, and the search starts there: at Allocator.deadlockSuspects.

// addWaitEdges records that an entry's ancestors cannot give up their permits until the entry has its own.
func (a *Allocator) addWaitEdges(e *entry) {
	if len(e.Ancestors) == 0 {
		return
	}
	for _, wanted := range e.assignments {
		// A lock with the limit 0 is closed. It is opened from outside, so waiting for it is not waiting for a holder.
		if wanted.limit > 0 && a.isMissing(wanted) {
			e.awaitedPermits = append(e.awaitedPermits, wanted.permit)
		}
	}
	for _, awaited := range e.awaitedPermits {
		for _, name := range e.Ancestors {
			ancestor := holderID{namespace: e.object.Namespace, name: name}
			if a.waitEdges[ancestor] == nil {
				a.waitEdges[ancestor] = map[permit]sets.Set[*entry]{}
			}
			if a.waitEdges[ancestor][awaited] == nil {
				a.waitEdges[ancestor][awaited] = sets.New[*entry]()
				a.edgesBySemaphore.add(awaited.semaphore)
				if a.isWaitedFor(ancestor) {
					a.deadlockSuspects = append(a.deadlockSuspects, awaited)
				}
			}
			a.waitEdges[ancestor][awaited].Insert(e)
		}
	}
}

func (a *Allocator) removeWaitEdges(e *entry) {
	for _, awaited := range e.awaitedPermits {
		for _, name := range e.Ancestors {
			ancestor := holderID{namespace: e.object.Namespace, name: name}
			waiters := a.waitEdges[ancestor][awaited]
			if !waiters.Has(e) {
				continue // The request names a permit or an ancestor twice.
			}
			waiters.Delete(e)
			if len(waiters) == 0 {
				delete(a.waitEdges[ancestor], awaited)
				a.edgesBySemaphore.remove(awaited.semaphore)
			}
			if len(a.waitEdges[ancestor]) == 0 {
				delete(a.waitEdges, ancestor)
			}
		}
	}
	e.awaitedPermits = nil
}

// isWaitedFor reports whether any edge leads to a holder. If none does, the holder cannot be on a cycle.
func (a *Allocator) isWaitedFor(holder holderID) bool {
	for held := range a.permitsByHolder[holder] {
		if a.edgesBySemaphore[held.semaphore] > 0 {
			return true
		}
	}
	return false
}

// breakDeadlocks chooses the victims. It takes all the deadlocked requests out of the graph, and puts them back in the
// order in which they are served. A request that closes a cycle again is the last one of that cycle, and is the victim.
func (a *Allocator) breakDeadlocks() {
	deadlockedPermits := a.findDeadlocked(a.deadlockSuspects)
	a.deadlockSuspects = nil
	if len(deadlockedPermits) == 0 {
		return
	}
	deadlocked, entries := sets.New(deadlockedPermits...), sets.New[*entry]()
	for p := range deadlocked {
		for holder := range a.holdersOf(p.semaphore) {
			for awaited, waiters := range a.waitEdges[holder] {
				if deadlocked.Has(awaited) {
					maps.Copy(entries, waiters)
				}
			}
		}
	}
	for e := range entries {
		a.removeWaitEdges(e)
	}
	for _, e := range slices.SortedFunc(maps.Keys(entries), compareEntries) {
		if cycle := a.addWaitEdgesUnlessDeadlock(e); cycle != nil {
			a.changed = append(a.changed, e.object)
		}
	}
}

// addWaitEdgesUnlessDeadlock puts an entry into the graph and returns nil. If that would cause a deadlock, it marks the
// entry as a victim instead, and returns the names of the locks on the cycle.
func (a *Allocator) addWaitEdgesUnlessDeadlock(e *entry) []string {
	a.addWaitEdges(e)
	e.isDeadlockVictim = len(a.findDeadlocked(a.deadlockSuspects)) > 0
	a.deadlockSuspects = nil
	if !e.isDeadlockVictim {
		return nil
	}
	lockNames, parallelismNames := sets.New[string](), sets.New[string]()
	for _, p := range a.findDeadlocked(e.awaitedPermits) {
		if p.semaphore.isParallelism {
			parallelismNames.Insert(p.semaphore.name)
		} else {
			lockNames.Insert(p.semaphore.name)
		}
	}
	a.removeWaitEdges(e)
	// A parallelism limit is named by a UID, which is worth showing only if there is no lock to name.
	if len(lockNames) == 0 {
		return sets.List(parallelismNames)
	}
	return sets.List(lockNames)
}

// findDeadlocked returns the roots that can never become available, and the permits like that which they depend on.
func (a *Allocator) findDeadlocked(roots []permit) []permit {
	if len(roots) == 0 {
		return nil
	}
	// Assume that every suspicious permit is deadlocked. Then keep removing those that would become available anyway.
	suspicious := a.findReachable(roots, a.mayBeDeadlocked)
	deadlocked := sets.New(suspicious...)
	for hasShrunk := true; hasShrunk; {
		hasShrunk = false
		for _, p := range suspicious {
			if deadlocked.Has(p) && a.willBecomeAvailable(p, deadlocked) {
				deadlocked.Delete(p)
				hasShrunk = true
			}
		}
	}
	return a.findReachable(roots, deadlocked.Has)
}

// findReachable walks the graph from the roots, through the permits for which include is true. It lists each permit
// after those that it leads to, so that findDeadlocked resolves a whole chain of waits in one iteration.
func (a *Allocator) findReachable(roots []permit, include func(permit) bool) []permit {
	var reachable []permit
	visited := sets.New[permit]()
	var visit func(permit)
	visit = func(p permit) {
		if visited.Has(p) {
			return
		}
		visited.Insert(p)
		if !include(p) {
			return
		}
		for holder := range a.holdersOf(p.semaphore) {
			for awaited := range a.waitEdges[holder] {
				visit(awaited)
			}
		}
		reachable = append(reachable, p)
	}
	for _, root := range roots {
		visit(root)
	}
	return reachable
}

// mayBeDeadlocked is a quick check that ends most searches. It is false if the permit becomes available once the
// holders that wait for nothing have finished. One such holder is usually enough.
func (a *Allocator) mayBeDeadlocked(p permit) bool {
	holders := a.holdersOf(p.semaphore)
	mustLeave := len(holders) - int(a.effectiveLimit(p)) + 1
	for holder := range holders {
		if mustLeave <= 0 {
			break
		}
		if a.waitEdges[holder] == nil {
			mustLeave--
		}
	}
	return mustLeave > 0
}

// willBecomeAvailable reports whether a permit is available once all the holders have finished that do not wait for a
// deadlocked permit.
func (a *Allocator) willBecomeAvailable(p permit, deadlocked sets.Set[permit]) bool {
	remainingHolders, limit := int32(0), p.limit
	for holder := range a.holdersOf(p.semaphore) {
		if !a.waitsForAny(holder, deadlocked) {
			continue
		}
		remainingHolders++
		for held := range a.permitsByHolder[holder] {
			if held.semaphore == p.semaphore {
				limit = min(limit, held.limit)
			}
		}
	}
	return remainingHolders < limit
}

func (a *Allocator) waitsForAny(holder holderID, permits sets.Set[permit]) bool {
	for awaited := range a.waitEdges[holder] {
		if permits.Has(awaited) {
			return true
		}
	}
	return false
}

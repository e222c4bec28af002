package semaphore

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The graph of waits leads from a need to the holders of its semaphore, and from a holder to the
// needs that pin it. Waiters with the same need share an edge, so a long queue is a small graph.
// Victims are left out, which makes the graph free of deadlock between calls: a new one can only
// run through what has just been added, and those needs are the suspects.

// pin records that a waiter's ancestors cannot let go until it has all that it lacks.
func (l *Allocator) pin(r *entry) {
	if len(r.Ancestors) == 0 {
		return
	}
	for _, s := range r.seats {
		// A closed lock is opened from outside, not by its holders.
		if s.limit > 0 && l.lacks(s) {
			r.pinned = append(r.pinned, s.need)
		}
	}
	for _, n := range r.pinned {
		for _, name := range r.Ancestors {
			ancestor := holderID{r.source.Namespace, name}
			if l.pins[ancestor] == nil {
				l.pins[ancestor] = map[need]sets.Set[*entry]{}
			}
			if l.pins[ancestor][n] == nil {
				l.pins[ancestor][n] = sets.New[*entry]()
				l.awaited.add(n.semaphore)
				if l.isAwaited(ancestor) {
					l.suspects = append(l.suspects, n)
				}
			}
			l.pins[ancestor][n].Insert(r)
		}
	}
}

func (l *Allocator) unpin(r *entry) {
	for _, n := range r.pinned {
		for _, name := range r.Ancestors {
			ancestor := holderID{r.source.Namespace, name}
			if waiters := l.pins[ancestor][n]; waiters.Has(r) && waiters.Delete(r).Len() == 0 {
				delete(l.pins[ancestor], n)
				l.awaited.remove(n.semaphore)
			}
			if len(l.pins[ancestor]) == 0 {
				delete(l.pins, ancestor)
			}
		}
	}
	r.pinned = nil
}

// isAwaited reports whether any edge leads to a holder, as one must if it is on a cycle.
func (l *Allocator) isAwaited(holder holderID) bool {
	for n := range l.seats[holder] {
		if l.awaited[n.semaphore] > 0 {
			return true
		}
	}
	return false
}

// breakDeadlocks takes the stuck waiters out of the graph and puts them back in queue order. One
// that brings a deadlock back with it is on that cycle, and is the last of it.
func (l *Allocator) breakDeadlocks() {
	stuck := l.stuck(l.suspects)
	l.suspects = nil
	if len(stuck) == 0 {
		return
	}
	knot, waiters := sets.New(stuck...), sets.New[*entry]()
	for _, n := range stuck {
		for holder := range l.holders(n.semaphore) {
			for pin, pinners := range l.pins[holder] {
				if knot.Has(pin) {
					maps.Copy(waiters, pinners)
				}
			}
		}
	}
	for r := range waiters {
		l.unpin(r)
	}
	for _, r := range slices.SortedFunc(maps.Keys(waiters), queueOrder) {
		if l.judge(r) != nil {
			l.changed = append(l.changed, r.source)
		}
	}
}

// judge puts a waiter into the graph, unless that closes a cycle: then the waiter is a victim, and
// judge returns the names of the locks.
func (l *Allocator) judge(r *entry) []string {
	l.pin(r)
	r.victim = len(l.stuck(l.suspects)) > 0
	l.suspects = nil
	if !r.victim {
		return nil
	}
	locks, slots := sets.New[string](), sets.New[string]()
	for _, n := range l.stuck(r.pinned) {
		if n.semaphore.slot {
			slots.Insert(n.semaphore.name)
		} else {
			locks.Insert(n.semaphore.name)
		}
	}
	l.unpin(r)
	// A slot's name is a UID, which is worth telling only if there is nothing else to tell.
	if len(locks) == 0 {
		return sets.List(slots)
	}
	return sets.List(locks)
}

// stuck returns those of the roots that can never have room, and the stuck needs that they wait on.
func (l *Allocator) stuck(roots []need) []need {
	if len(roots) == 0 {
		return nil
	}
	candidates := l.reach(roots, l.mayStick)
	stuck := sets.New(candidates...)
	for before := 0; before != len(stuck); {
		before = len(stuck)
		for _, n := range candidates {
			if stuck.Has(n) && l.willHaveRoom(n, stuck) {
				stuck.Delete(n)
			}
		}
	}
	return l.reach(roots, stuck.Has)
}

// reach walks the graph through the needs that pass. It lists each after those it leads to, so
// that a chain of waits unwinds in one round of the fixpoint.
func (l *Allocator) reach(roots []need, pass func(need) bool) []need {
	var reached []need
	seen := sets.New[need]()
	var visit func(need)
	visit = func(n need) {
		if seen.Has(n) {
			return
		}
		if seen.Insert(n); !pass(n) {
			return
		}
		for holder := range l.holders(n.semaphore) {
			for pin := range l.pins[holder] {
				visit(pin)
			}
		}
		reached = append(reached, n)
	}
	for _, n := range roots {
		visit(n)
	}
	return reached
}

// mayStick ends most searches at once: one holder that is not pinned usually makes room.
func (l *Allocator) mayStick(n need) bool {
	holders := l.holders(n.semaphore)
	excess := len(holders) - int(l.limitFor(n))
	for holder := range holders {
		if excess < 0 {
			break
		}
		if l.pins[holder] == nil {
			excess--
		}
	}
	return excess >= 0
}

// willHaveRoom reports whether a need fits once every holder has let go that no stuck need pins.
func (l *Allocator) willHaveRoom(n need, stuck sets.Set[need]) bool {
	staying, limit := int32(0), n.limit
	for holder := range l.holders(n.semaphore) {
		for pin := range l.pins[holder] {
			if !stuck.Has(pin) {
				continue
			}
			staying++
			for held := range l.seats[holder] {
				if held.semaphore == n.semaphore {
					limit = min(limit, held.limit)
				}
			}
			break
		}
	}
	return staying < limit
}

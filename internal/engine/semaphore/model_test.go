package semaphore

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"windlass.dev/windlass/api/v1alpha1"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// model is the reference implementation: it recomputes everything from the declarations on each call.
// Object i makes requests only for the holders "i/0" and "i/1", but may declare any holder as held.
type model struct {
	held     map[ObjectRef][]v1alpha1.HeldPermits
	requests map[string]Request
	granted  sets.Set[string]
}

func owner(holder string) ObjectRef { return stage(holder[:1]) }

func (m *model) holdings() []v1alpha1.HeldPermits {
	all := slices.Concat(slices.Collect(maps.Values(m.held))...)
	for holder := range m.granted {
		all = append(all, m.requests[holder].HeldPermits)
	}
	return all
}

// occupancy returns the holders of a permit's semaphore, and the limit in force.
func occupancy(holdings []v1alpha1.HeldPermits, hold v1alpha1.Permit) (sets.Set[string], int32) {
	holders, limit := sets.New[string](), hold.Limit
	for _, holding := range holdings {
		for _, h := range holding.Holds {
			if h.Name == hold.Name {
				holders.Insert(holding.Holder)
				limit = min(limit, h.Limit)
			}
		}
	}
	return holders, limit
}

func missingPermits(holdings []v1alpha1.HeldPermits, c Request) []v1alpha1.Permit {
	return slices.DeleteFunc(slices.Clone(c.Holds), func(hold v1alpha1.Permit) bool {
		holders, _ := occupancy(holdings, hold)
		return holders.Has(c.Holder)
	})
}

func blockers(holdings []v1alpha1.HeldPermits, holds []v1alpha1.Permit) (full []v1alpha1.Permit) {
	for _, hold := range holds {
		if holders, limit := occupancy(holdings, hold); len(holders)+1 > int(limit) {
			full = append(full, lock(hold.Name, limit))
		}
	}
	return full
}

func (m *model) waiters(except sets.Set[string]) (queue []Request) {
	for holder, c := range m.requests {
		if !m.granted.Has(holder) && !except.Has(holder) {
			queue = append(queue, c)
		}
	}
	slices.SortFunc(queue, func(a, b Request) int {
		return cmp.Or(
			int(b.Priority-a.Priority),
			a.Since.Compare(b.Since),
			int(a.Index-b.Index),
			cmp.Compare(a.Holder, b.Holder),
		)
	})
	return queue
}

// sync returns the holders that were served from the queue.
func (m *model) sync(object ObjectRef, held []v1alpha1.HeldPermits, wanted []Request) (served []string) {
	before, queue := slices.Concat(m.holdings(), held), m.waiters(nil)
	maps.DeleteFunc(m.requests, func(holder string, _ Request) bool { return owner(holder) == object })
	maps.DeleteFunc(m.granted, func(holder string, _ sets.Empty) bool { return owner(holder) == object })
	m.held[object] = held
	for _, c := range wanted {
		m.requests[c.Holder] = c
		// A request that is in the queue is served from there, even if it has come to lack nothing.
		queued := slices.ContainsFunc(queue, func(waiter Request) bool { return reflect.DeepEqual(waiter, c) })
		if !queued && len(missingPermits(before, c)) == 0 {
			m.granted.Insert(c.Holder)
		}
	}
	for _, c := range m.waiters(nil) {
		if now := m.holdings(); blockers(now, missingPermits(now, c)) == nil {
			m.granted.Insert(c.Holder)
			served = append(served, c.Holder)
		}
	}
	return served
}

// deadlocked simulates what comes next: holders with no waiter inside them finish, and so do waiters that then fit.
func (m *model) deadlocked(waiters []Request) bool {
	staying := slices.DeleteFunc(m.holdings(), func(h v1alpha1.HeldPermits) bool {
		return !slices.ContainsFunc(waiters, func(c Request) bool { return slices.Contains(c.Ancestors, h.Holder) })
	})
	rest := slices.DeleteFunc(slices.Clone(waiters), func(c Request) bool {
		open := slices.DeleteFunc(missingPermits(m.holdings(), c), func(h v1alpha1.Permit) bool { return h.Limit == 0 })
		return blockers(staying, open) == nil
	})
	return len(rest) > 0 && (len(rest) == len(waiters) || m.deadlocked(rest))
}

// comparison runs an Allocator beside the model.
type comparison struct {
	model
	allocator *Allocator
	woken     sets.Set[ObjectRef]
	victims   sets.Set[string]
}

func (tr *comparison) step(t *rapid.T, object ObjectRef, held []v1alpha1.HeldPermits, wanted []Request) {
	tr.woken = sets.New[ObjectRef]()
	results := tr.allocator.Sync(object, held, wanted)
	toWake := sets.New[ObjectRef]()
	for _, holder := range tr.sync(object, held, wanted) {
		toWake.Insert(owner(holder))
	}
	victims := sets.New[string]()
	for holder := range tr.requests {
		r := tr.allocator.requestsByObject[owner(holder)][holder]
		if r.isGranted != tr.granted.Has(holder) {
			t.Fatalf("%s: granted is %v", holder, r.isGranted)
		}
		if r.isDeadlockVictim {
			victims.Insert(holder)
		}
	}
	if tr.deadlocked(tr.waiters(victims)) {
		t.Fatalf("a deadlock is left when %v give up", sets.List(victims))
	}
	earlier := tr.victims
	tr.victims = victims
	for holder := range victims.Difference(earlier) {
		toWake.Insert(owner(holder))
		// Other victims are as good as gone, and later waiters must not be needed for the cycle.
		queue := tr.waiters(victims.Clone().Delete(holder))
		i := slices.IndexFunc(queue, func(c Request) bool { return c.Holder == holder })
		if !tr.deadlocked(queue[:i+1]) {
			t.Fatalf("%s is not the last of a cycle", holder)
		}
	}
	if !tr.woken.Equal(toWake.Delete(object)) {
		t.Fatalf("woke %v, want %v", tr.woken, toWake)
	}
	if len(results) != len(wanted) {
		t.Fatalf("%d results to %d requests", len(results), len(wanted))
	}
	for _, c := range wanted {
		tr.checkResult(t, c, results[c.Holder])
	}
}

func (tr *comparison) checkResult(t *rapid.T, c Request, got Result) {
	var blocker v1alpha1.Permit
	if now := tr.holdings(); !tr.granted.Has(c.Holder) {
		blocker = blockers(now, missingPermits(now, c))[0]
	}
	if got.Granted != tr.granted.Has(c.Holder) || got.BlockedBy != blocker ||
		(len(got.Deadlock) > 0) != tr.victims.Has(c.Holder) {
		t.Fatalf("%s got %+v, want blocker %+v and victims %v", c.Holder, got, blocker, sets.List(tr.victims))
	}
	if got.Deadlock != nil && !tr.deadlocked(tr.waiters(tr.victims.Clone().Delete(c.Holder))) {
		t.Fatalf("%s gives up for nothing", c.Holder)
	}
}

func TestAgainstModel(t *testing.T) {
	var (
		objects = []ObjectRef{stage("0"), stage("1"), stage("2"), stage("3"), stage("4"), stage("5")}
		holders = rapid.SampledFrom([]string{"x", "y", "z", "0/0", "1/0", "2/1"})
		holds   = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) v1alpha1.Permit {
			return lock(rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "name"),
				rapid.SampledFrom([]int32{1, 2, 1, 3, 2, 0}).Draw(t, "limit"))
		}), 1, 2)
		holdings = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) v1alpha1.HeldPermits {
			return holding(holders.Draw(t, "holder"), holds.Draw(t, "holds")...)
		}), 0, 1)
		bit = rapid.Int32Range(0, 1)
	)
	rapid.Check(t, func(t *rapid.T) {
		tr := &comparison{model: model{
			map[ObjectRef][]v1alpha1.HeldPermits{},
			map[string]Request{},
			sets.New[string](),
		}}
		tr.allocator = NewAllocator(func(object ObjectRef) { tr.woken.Insert(object) })
		for range 80 {
			object := rapid.SampledFrom(objects).Draw(t, "object")
			held := tr.held[object]
			if rapid.Bool().Draw(t, "change held") {
				held = holdings.Draw(t, "held")
			}
			var wanted []Request
			for i := range 2 {
				holder := fmt.Sprint(object.Name, "/", i)
				c, known := tr.requests[holder]
				switch action := rapid.SampledFrom([]string{"keep", "new", "drop"}).Draw(t, holder); {
				case action == "new":
					wanted = append(wanted, Request{
						HeldPermits: holding(holder, holds.Draw(t, "holds")...),
						Ancestors:   rapid.SliceOfN(holders, 0, 2).Draw(t, "ancestors"),
						Priority:    bit.Draw(t, "priority"),
						Since:       time.Unix(int64(bit.Draw(t, "since")), 0),
						Index:       bit.Draw(t, "index"),
					})
				case action == "keep" && known:
					wanted = append(wanted, c)
				}
			}
			tr.step(t, object, held, wanted)
		}
		for _, object := range objects {
			tr.step(t, object, nil, nil)
		}
		if left := nonEmptyFields(tr.allocator); left != "" {
			t.Fatalf("left behind: %s", left)
		}
	})
}

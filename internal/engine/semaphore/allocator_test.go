package semaphore

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

func lock(name string, limit int32) v1alpha1.Permit { return v1alpha1.Permit{Name: name, Limit: limit} }

func slot(name string, limit int32) v1alpha1.Permit {
	return v1alpha1.Permit{Name: name, Limit: limit, Slot: true}
}

func holding(holder string, holds ...v1alpha1.Permit) v1alpha1.HeldPermits {
	return v1alpha1.HeldPermits{Holder: holder, Holds: holds}
}

func claim(holder string, holds ...v1alpha1.Permit) Request {
	return Request{HeldPermits: holding(holder, holds...)}
}

func (c Request) under(ancestors ...string) Request {
	c.Ancestors = ancestors
	return c
}

func stage(name string) ObjectRef { return ObjectRef{"Stage", "default", name} }

// scene drives a ledger in which each holder has a source of the same name.
type scene struct {
	*testing.T
	*Allocator
	woken []string
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t}
	s.Allocator = NewAllocator(func(source ObjectRef) { s.woken = append(s.woken, source.Name) })
	return s
}

func (s *scene) hold(holder string, holds ...v1alpha1.Permit) {
	s.Sync(stage(holder), []v1alpha1.HeldPermits{holding(holder, holds...)}, nil)
}

func (s *scene) drop(name string) { s.Sync(stage(name), nil, nil) }

func (s *scene) expect(c Request, want Result) {
	s.Helper()
	if got := s.Sync(stage(c.Holder), nil, []Request{c})[c.Holder]; !reflect.DeepEqual(got, want) {
		s.Fatalf("%s got %+v, want %+v", c.Holder, got, want)
	}
}

func (s *scene) gets(c Request) {
	s.Helper()
	s.expect(c, Result{Granted: true})
}

// waits expects the claim to wait for its first hold.
func (s *scene) waits(c Request) {
	s.Helper()
	s.expect(c, Result{BlockedBy: c.Holds[0]})
}

func (s *scene) woke(names ...string) {
	s.Helper()
	if slices.Sort(s.woken); !slices.Equal(s.woken, names) {
		s.Fatalf("woke %q, want %q", s.woken, names)
	}
	s.woken = nil
}

// remains lists the collections of a ledger that are not empty.
func remains(l *Allocator) string {
	var names []string
	for field, value := range reflect.ValueOf(l).Elem().Fields() {
		if kind := value.Kind(); (kind == reflect.Map || kind == reflect.Slice) && value.Len() > 0 {
			names = append(names, field.Name)
		}
	}
	if l.ready.Len() > 0 {
		names = append(names, "ready")
	}
	return strings.Join(names, ", ")
}

func TestQueueOrder(t *testing.T) {
	s, db := newScene(t), lock("db", 1)
	queue := []Request{
		{HeldPermits: holding("urgent", db), Priority: 1, Since: time.Unix(9, 0), Index: 9},
		{HeldPermits: holding("old", db), Since: time.Unix(1, 0), Index: 9},
		{HeldPermits: holding("low-index", db), Since: time.Unix(2, 0)},
		{HeldPermits: holding("a", db), Since: time.Unix(2, 0), Index: 1},
		{HeldPermits: holding("b", db), Since: time.Unix(2, 0), Index: 1},
	}
	last := "first"
	s.gets(claim(last, db))
	for _, i := range []int{4, 2, 0, 3, 1} {
		s.waits(queue[i])
	}
	for _, c := range queue {
		s.drop(last)
		s.woke(c.Holder)
		s.gets(c)
		last = c.Holder
	}
}

func TestAWaiterHoldsNothingAndBlocksNobody(t *testing.T) {
	s, a, b := newScene(t), lock("a", 1), lock("b", 1)
	both := claim("both", a, b)
	s.hold("has-b", b)
	s.expect(both, Result{BlockedBy: b})
	s.gets(claim("has-a", a))
	s.drop("has-b")
	s.woke()
	s.expect(both, Result{BlockedBy: a})
	s.drop("has-a")
	s.woke("both")
	s.waits(claim("late", b))
}

func TestTheLowestLimitHolds(t *testing.T) {
	s := newScene(t)
	s.expect(claim("closed", lock("db", 0)), Result{BlockedBy: lock("db", 0)})
	s.gets(claim("strict", lock("db", 1)))
	s.expect(claim("a", lock("db", 3)), Result{BlockedBy: lock("db", 1)})
	s.expect(claim("b", lock("db", 3)), Result{BlockedBy: lock("db", 1)})
	s.drop("strict")
	s.woke("a", "b")
	s.waits(claim("strict", lock("db", 1)))
	s.gets(claim("closed", lock("db", 3)))
}

func TestSemaphoresAreApart(t *testing.T) {
	s := newScene(t)
	borrowed := v1alpha1.Permit{Name: "x", Limit: 1, Lender: "run"}
	s.hold("run", lock("x", 1))
	s.gets(claim("slot", slot("x", 1)))
	s.gets(claim("borrower", borrowed).under("run"))
	s.waits(claim("sibling", borrowed).under("run"))
	if !s.Sync(ObjectRef{"Stage", "other", "run"}, nil, []Request{claim("far", lock("x", 1))})["far"].Granted {
		t.Error("a lock of another namespace was in the way")
	}
}

func TestAHolderCountsOnceUntilItsLastSourceLetsGo(t *testing.T) {
	s, db := newScene(t), lock("db", 2)
	s.hold("a", db)
	s.Sync(stage("pod"), []v1alpha1.HeldPermits{holding("a", db)}, nil)
	s.gets(claim("b", db))
	s.waits(claim("c", db))
	s.drop("a")
	s.woke()
	s.gets(claim("a", db))
	s.drop("a")
	s.drop("pod")
	s.woke("c")
}

func TestHeldIsAcceptedPastTheLimit(t *testing.T) {
	s, db := newScene(t), lock("db", 1)
	s.hold("a", db)
	s.hold("b", db)
	s.waits(claim("c", db))
	s.drop("a")
	s.woke()
	s.drop("b")
	s.woke("c")
}

func TestAGrantStays(t *testing.T) {
	s, db := newScene(t), lock("db", 1)
	s.gets(claim("a", db))
	s.waits(Request{HeldPermits: holding("urgent", db), Priority: 1})
	s.gets(claim("a", lock("db", 0)))
	s.hold("a", db)
	s.gets(claim("a", db))
	s.woke()
}

func TestAGrantDoesNotCoverAnotherLock(t *testing.T) {
	s := newScene(t)
	s.hold("other", lock("b", 1))
	s.gets(claim("a", lock("a", 1)))
	s.waits(claim("a", lock("b", 1)))
	s.gets(claim("next", lock("a", 1)))
}

func TestTheCallerMayReuseItsSlices(t *testing.T) {
	s, c := newScene(t), claim("a", lock("db", 0))
	s.waits(c)
	c.Holds[0].Limit = 1
	s.gets(c)
}

func TestConcurrentSourcesAreAllServedWithinTheLimit(t *testing.T) {
	const sources, rounds, limit = 16, 50, 3
	bells := map[ObjectRef]chan struct{}{}
	for i := range sources {
		bells[stage(fmt.Sprint(i))] = make(chan struct{}, rounds)
	}
	l := NewAllocator(func(source ObjectRef) { bells[source] <- struct{}{} })
	var inside atomic.Int32
	var group sync.WaitGroup
	for source, bell := range bells {
		group.Go(func() {
			for round := range rounds {
				c := claim(fmt.Sprint(source.Name, "/", round), lock("db", limit))
				for !l.Sync(source, nil, []Request{c})[c.Holder].Granted {
					<-bell
				}
				if n := inside.Add(1); n > limit {
					t.Errorf("%d hold a lock of %d", n, limit)
				}
				l.Sync(source, []v1alpha1.HeldPermits{c.HeldPermits}, nil)
				inside.Add(-1)
			}
			l.Sync(source, nil, nil)
		})
	}
	group.Wait()
	if left := remains(l); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestAWaiterMayLoseItsOwnPlace(t *testing.T) {
	s, c := newScene(t), claim("a", lock("db", 0), lock("other", 0))
	s.waits(c)
	s.Sync(stage("pod"), []v1alpha1.HeldPermits{holding("a", lock("db", 1))}, nil)
	s.expect(c, Result{BlockedBy: lock("other", 0)})
	s.waits(claim("b", c.Holds...))
	s.drop("pod")
	s.waits(c)
}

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

func request(holder string, holds ...v1alpha1.Permit) Request {
	return Request{HeldPermits: holding(holder, holds...)}
}

func (c Request) under(ancestors ...string) Request {
	c.Ancestors = ancestors
	return c
}

func stage(name string) ObjectRef { return ObjectRef{"Stage", "default", name} }

// fixture drives an Allocator in which each holder has an object of the same name.
type fixture struct {
	*testing.T
	*Allocator
	woken []string
}

func newFixture(t *testing.T) *fixture {
	s := &fixture{T: t}
	s.Allocator = NewAllocator(func(object ObjectRef) { s.woken = append(s.woken, object.Name) })
	return s
}

func (s *fixture) hold(holder string, holds ...v1alpha1.Permit) {
	s.Sync(stage(holder), []v1alpha1.HeldPermits{holding(holder, holds...)}, nil)
}

func (s *fixture) drop(name string) { s.Sync(stage(name), nil, nil) }

func (s *fixture) expect(c Request, want Result) {
	s.Helper()
	if got := s.Sync(stage(c.Holder), nil, []Request{c})[c.Holder]; !reflect.DeepEqual(got, want) {
		s.Fatalf("%s got %+v, want %+v", c.Holder, got, want)
	}
}

func (s *fixture) expectGranted(c Request) {
	s.Helper()
	s.expect(c, Result{Granted: true})
}

// expectWaiting expects the request to wait for its first permit.
func (s *fixture) expectWaiting(c Request) {
	s.Helper()
	s.expect(c, Result{BlockedBy: c.Holds[0]})
}

func (s *fixture) expectWoken(names ...string) {
	s.Helper()
	slices.Sort(s.woken)
	if !slices.Equal(s.woken, names) {
		s.Fatalf("woke %q, want %q", s.woken, names)
	}
	s.woken = nil
}

// nonEmptyFields lists the collections of an Allocator that are not empty.
func nonEmptyFields(allocator *Allocator) string {
	var names []string
	for field, value := range reflect.ValueOf(allocator).Elem().Fields() {
		if kind := value.Kind(); (kind == reflect.Map || kind == reflect.Slice) && value.Len() > 0 {
			names = append(names, field.Name)
		}
	}
	if allocator.candidates.Len() > 0 {
		names = append(names, "candidates")
	}
	return strings.Join(names, ", ")
}

func TestQueueOrder(t *testing.T) {
	s, db := newFixture(t), lock("db", 1)
	queue := []Request{
		{HeldPermits: holding("urgent", db), Priority: 1, Since: time.Unix(9, 0), Index: 9},
		{HeldPermits: holding("old", db), Since: time.Unix(1, 0), Index: 9},
		{HeldPermits: holding("low-index", db), Since: time.Unix(2, 0)},
		{HeldPermits: holding("a", db), Since: time.Unix(2, 0), Index: 1},
		{HeldPermits: holding("b", db), Since: time.Unix(2, 0), Index: 1},
	}
	last := "first"
	s.expectGranted(request(last, db))
	for _, i := range []int{4, 2, 0, 3, 1} {
		s.expectWaiting(queue[i])
	}
	for _, c := range queue {
		s.drop(last)
		s.expectWoken(c.Holder)
		s.expectGranted(c)
		last = c.Holder
	}
}

func TestAWaiterHoldsNothingAndBlocksNobody(t *testing.T) {
	s, a, b := newFixture(t), lock("a", 1), lock("b", 1)
	both := request("both", a, b)
	s.hold("has-b", b)
	s.expect(both, Result{BlockedBy: b})
	s.expectGranted(request("has-a", a))
	s.drop("has-b")
	s.expectWoken()
	s.expect(both, Result{BlockedBy: a})
	s.drop("has-a")
	s.expectWoken("both")
	s.expectWaiting(request("late", b))
}

func TestTheLowestLimitHolds(t *testing.T) {
	s := newFixture(t)
	s.expect(request("closed", lock("db", 0)), Result{BlockedBy: lock("db", 0)})
	s.expectGranted(request("strict", lock("db", 1)))
	s.expect(request("a", lock("db", 3)), Result{BlockedBy: lock("db", 1)})
	s.expect(request("b", lock("db", 3)), Result{BlockedBy: lock("db", 1)})
	s.drop("strict")
	s.expectWoken("a", "b")
	s.expectWaiting(request("strict", lock("db", 1)))
	s.expectGranted(request("closed", lock("db", 3)))
}

func TestSemaphoresAreApart(t *testing.T) {
	s := newFixture(t)
	borrowed := v1alpha1.Permit{Name: "x", Limit: 1, Lender: "run"}
	s.hold("run", lock("x", 1))
	s.expectGranted(request("slot", slot("x", 1)))
	s.expectGranted(request("borrower", borrowed).under("run"))
	s.expectWaiting(request("sibling", borrowed).under("run"))
	if !s.Sync(ObjectRef{"Stage", "other", "run"}, nil, []Request{request("far", lock("x", 1))})["far"].Granted {
		t.Error("a lock of another namespace was in the way")
	}
}

func TestAHolderCountsOnceUntilItsLastObjectReleasesIt(t *testing.T) {
	s, db := newFixture(t), lock("db", 2)
	s.hold("a", db)
	s.Sync(stage("pod"), []v1alpha1.HeldPermits{holding("a", db)}, nil)
	s.expectGranted(request("b", db))
	s.expectWaiting(request("c", db))
	s.drop("a")
	s.expectWoken()
	s.expectGranted(request("a", db))
	s.drop("a")
	s.drop("pod")
	s.expectWoken("c")
}

func TestHeldIsAcceptedPastTheLimit(t *testing.T) {
	s, db := newFixture(t), lock("db", 1)
	s.hold("a", db)
	s.hold("b", db)
	s.expectWaiting(request("c", db))
	s.drop("a")
	s.expectWoken()
	s.drop("b")
	s.expectWoken("c")
}

func TestAGrantStays(t *testing.T) {
	s, db := newFixture(t), lock("db", 1)
	s.expectGranted(request("a", db))
	s.expectWaiting(Request{HeldPermits: holding("urgent", db), Priority: 1})
	s.expectGranted(request("a", lock("db", 0)))
	s.hold("a", db)
	s.expectGranted(request("a", db))
	s.expectWoken()
}

func TestAGrantDoesNotCoverAnotherLock(t *testing.T) {
	s := newFixture(t)
	s.hold("other", lock("b", 1))
	s.expectGranted(request("a", lock("a", 1)))
	s.expectWaiting(request("a", lock("b", 1)))
	s.expectGranted(request("next", lock("a", 1)))
}

func TestTheCallerMayReuseItsSlices(t *testing.T) {
	s, c := newFixture(t), request("a", lock("db", 0))
	s.expectWaiting(c)
	c.Holds[0].Limit = 1
	s.expectGranted(c)
}

func TestConcurrentObjectsAreAllServedWithinTheLimit(t *testing.T) {
	const objects, rounds, limit = 16, 50, 3
	wakeups := map[ObjectRef]chan struct{}{}
	for i := range objects {
		wakeups[stage(fmt.Sprint(i))] = make(chan struct{}, rounds)
	}
	allocator := NewAllocator(func(object ObjectRef) { wakeups[object] <- struct{}{} })
	var inside atomic.Int32
	var group sync.WaitGroup
	for object, wakeup := range wakeups {
		group.Go(func() {
			for round := range rounds {
				c := request(fmt.Sprint(object.Name, "/", round), lock("db", limit))
				for !allocator.Sync(object, nil, []Request{c})[c.Holder].Granted {
					<-wakeup
				}
				if n := inside.Add(1); n > limit {
					t.Errorf("%d hold a lock of %d", n, limit)
				}
				allocator.Sync(object, []v1alpha1.HeldPermits{c.HeldPermits}, nil)
				inside.Add(-1)
			}
			allocator.Sync(object, nil, nil)
		})
	}
	group.Wait()
	if left := nonEmptyFields(allocator); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestAWaiterMayLoseItsOwnPermit(t *testing.T) {
	s, c := newFixture(t), request("a", lock("db", 0), lock("other", 0))
	s.expectWaiting(c)
	s.Sync(stage("pod"), []v1alpha1.HeldPermits{holding("a", lock("db", 1))}, nil)
	s.expect(c, Result{BlockedBy: lock("other", 0)})
	s.expectWaiting(request("b", c.Holds...))
	s.drop("pod")
	s.expectWaiting(c)
}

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
	f := &fixture{T: t}
	f.Allocator = NewAllocator(func(object ObjectRef) { f.woken = append(f.woken, object.Name) })
	return f
}

func (f *fixture) hold(holder string, holds ...v1alpha1.Permit) {
	f.Sync(stage(holder), []v1alpha1.HeldPermits{holding(holder, holds...)}, nil)
}

func (f *fixture) drop(name string) { f.Sync(stage(name), nil, nil) }

func (f *fixture) expect(c Request, want Result) {
	f.Helper()
	if got := f.Sync(stage(c.Holder), nil, []Request{c})[c.Holder]; !reflect.DeepEqual(got, want) {
		f.Fatalf("%s got %+v, want %+v", c.Holder, got, want)
	}
}

func (f *fixture) expectGranted(c Request) {
	f.Helper()
	f.expect(c, Result{Granted: true})
}

// expectWaiting expects the request to wait for its first permit.
func (f *fixture) expectWaiting(c Request) {
	f.Helper()
	f.expect(c, Result{BlockedBy: c.Holds[0]})
}

func (f *fixture) expectWoken(names ...string) {
	f.Helper()
	slices.Sort(f.woken)
	if !slices.Equal(f.woken, names) {
		f.Fatalf("woke %q, want %q", f.woken, names)
	}
	f.woken = nil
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
	f, db := newFixture(t), lock("db", 1)
	queue := []Request{
		{HeldPermits: holding("urgent", db), Priority: 1, Since: time.Unix(9, 0), Index: 9},
		{HeldPermits: holding("old", db), Since: time.Unix(1, 0), Index: 9},
		{HeldPermits: holding("low-index", db), Since: time.Unix(2, 0)},
		{HeldPermits: holding("a", db), Since: time.Unix(2, 0), Index: 1},
		{HeldPermits: holding("b", db), Since: time.Unix(2, 0), Index: 1},
	}
	last := "first"
	f.expectGranted(request(last, db))
	for _, i := range []int{4, 2, 0, 3, 1} {
		f.expectWaiting(queue[i])
	}
	for _, c := range queue {
		f.drop(last)
		f.expectWoken(c.Holder)
		f.expectGranted(c)
		last = c.Holder
	}
}

func TestAWaiterHoldsNothingAndBlocksNobody(t *testing.T) {
	f, a, b := newFixture(t), lock("a", 1), lock("b", 1)
	both := request("both", a, b)
	f.hold("has-b", b)
	f.expect(both, Result{BlockedBy: b})
	f.expectGranted(request("has-a", a))
	f.drop("has-b")
	f.expectWoken()
	f.expect(both, Result{BlockedBy: a})
	f.drop("has-a")
	f.expectWoken("both")
	f.expectWaiting(request("late", b))
}

func TestTheLowestLimitHolds(t *testing.T) {
	f := newFixture(t)
	f.expect(request("closed", lock("db", 0)), Result{BlockedBy: lock("db", 0)})
	f.expectGranted(request("strict", lock("db", 1)))
	f.expect(request("a", lock("db", 3)), Result{BlockedBy: lock("db", 1)})
	f.expect(request("b", lock("db", 3)), Result{BlockedBy: lock("db", 1)})
	f.drop("strict")
	f.expectWoken("a", "b")
	f.expectWaiting(request("strict", lock("db", 1)))
	f.expectGranted(request("closed", lock("db", 3)))
}

func TestSemaphoresAreApart(t *testing.T) {
	f := newFixture(t)
	borrowed := v1alpha1.Permit{Name: "x", Limit: 1, Lender: "run"}
	f.hold("run", lock("x", 1))
	f.expectGranted(request("slot", slot("x", 1)))
	f.expectGranted(request("borrower", borrowed).under("run"))
	f.expectWaiting(request("sibling", borrowed).under("run"))
	if !f.Sync(ObjectRef{"Stage", "other", "run"}, nil, []Request{request("far", lock("x", 1))})["far"].Granted {
		t.Error("a lock of another namespace was in the way")
	}
}

func TestAHolderCountsOnceUntilItsLastObjectReleasesIt(t *testing.T) {
	f, db := newFixture(t), lock("db", 2)
	f.hold("a", db)
	f.Sync(stage("pod"), []v1alpha1.HeldPermits{holding("a", db)}, nil)
	f.expectGranted(request("b", db))
	f.expectWaiting(request("c", db))
	f.drop("a")
	f.expectWoken()
	f.expectGranted(request("a", db))
	f.drop("a")
	f.drop("pod")
	f.expectWoken("c")
}

func TestHeldIsAcceptedPastTheLimit(t *testing.T) {
	f, db := newFixture(t), lock("db", 1)
	f.hold("a", db)
	f.hold("b", db)
	f.expectWaiting(request("c", db))
	f.drop("a")
	f.expectWoken()
	f.drop("b")
	f.expectWoken("c")
}

func TestAGrantStays(t *testing.T) {
	f, db := newFixture(t), lock("db", 1)
	f.expectGranted(request("a", db))
	f.expectWaiting(Request{HeldPermits: holding("urgent", db), Priority: 1})
	f.expectGranted(request("a", lock("db", 0)))
	f.hold("a", db)
	f.expectGranted(request("a", db))
	f.expectWoken()
}

func TestAGrantDoesNotCoverAnotherLock(t *testing.T) {
	f := newFixture(t)
	f.hold("other", lock("b", 1))
	f.expectGranted(request("a", lock("a", 1)))
	f.expectWaiting(request("a", lock("b", 1)))
	f.expectGranted(request("next", lock("a", 1)))
}

func TestTheCallerMayReuseItsSlices(t *testing.T) {
	f, c := newFixture(t), request("a", lock("db", 0))
	f.expectWaiting(c)
	c.Holds[0].Limit = 1
	f.expectGranted(c)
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
	f, c := newFixture(t), request("a", lock("db", 0), lock("other", 0))
	f.expectWaiting(c)
	f.Sync(stage("pod"), []v1alpha1.HeldPermits{holding("a", lock("db", 1))}, nil)
	f.expect(c, Result{BlockedBy: lock("other", 0)})
	f.expectWaiting(request("b", c.Holds...))
	f.drop("pod")
	f.expectWaiting(c)
}

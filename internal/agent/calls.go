package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
)

// errHandOver ends a call between two requests, so that the next agent goes on with it.
var errHandOver = errors.New("the agent is stopping")

// taskID names a task of one TaskSet, and not of a later one with the same name.
type taskID struct {
	set  types.UID
	task string
}

// call is a claimed task, from just before its claim until its result has been stored.
type call struct {
	abort context.CancelFunc
	// latest is what is to be stored, or nil. The call is over if finished is set.
	latest   *v1alpha1.TaskResult
	finished bool
	// onStored, if set, is called once latest has been stored. It may be called again.
	onStored func()
}

// calls is what this process has in hand.
type calls struct {
	pool *pool
	// stopping is closed when the agent begins to drain.
	stopping chan struct{}
	drained  chan struct{}
	// wake asks for a TaskSet to be reconciled.
	wake func(types.NamespacedName)

	mutex sync.Mutex
	bySet map[types.NamespacedName]map[taskID]*call
}

func newCalls() *calls {
	return &calls{pool: newPool(), bySet: map[types.NamespacedName]map[taskID]*call{}, stopping: make(chan struct{}), drained: make(chan struct{}, 1)}
}

// of returns a copy of what is in hand for a TaskSet.
func (c *calls) of(set types.NamespacedName) map[taskID]call {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	snapshot := map[taskID]call{}
	for id, held := range c.bySet[set] {
		snapshot[id] = *held
	}
	return snapshot
}

// ticket is the room for one call. It is for the goroutine that makes it.
type ticket struct {
	*calls
	set types.NamespacedName
	id  taskID
	run string
	// seated is true while it has a slot of the pool.
	seated bool
}

// reserve makes room for a call, and returns the context that aborts it. Without room it returns no
// ticket, and the TaskSet is woken when there is some.
func (c *calls) reserve(ctx context.Context, set types.NamespacedName, id taskID, run string) (context.Context, *ticket) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.isDraining() || !c.pool.take(run, waiter{name: set.Name, wake: func() { c.wake(set) }}) {
		return ctx, nil
	}
	if c.bySet[set] == nil {
		c.bySet[set] = map[taskID]*call{}
	}
	ctx, abort := context.WithCancel(ctx)
	c.bySet[set][id] = &call{abort: abort}
	return ctx, &ticket{calls: c, set: set, id: id, run: run, seated: true}
}

func (t *ticket) leave() {
	if t.seated {
		t.seated = false
		t.pool.give(t.run)
	}
}

// pause waits between two requests, and takes no room meanwhile.
func (t *ticket) pause(ctx context.Context, length time.Duration) error {
	t.leave()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.stopping:
		return errHandOver
	case <-time.After(length):
	}
	err := t.pool.await(ctx, t.run, string(t.id.set)+"/"+t.id.task)
	t.seated = err == nil
	return err
}

// report keeps the state of a call until it has been stored.
func (t *ticket) report(result v1alpha1.TaskResult, finished bool) {
	if finished {
		t.leave()
	}
	t.offer(result, finished, nil)
}

// store reports the state of a call that is under way, and waits until that has been stored.
func (t *ticket) store(ctx context.Context, result v1alpha1.TaskResult) error {
	waiting, stored := context.WithCancel(ctx)
	defer stored()
	t.offer(result, false, stored)
	<-waiting.Done()
	return ctx.Err()
}

func (t *ticket) offer(result v1alpha1.TaskResult, finished bool, onStored func()) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if held := t.bySet[t.set][t.id]; held != nil {
		held.latest, held.finished, held.onStored = &result, finished, onStored
		t.wake(t.set)
	}
}

// drop aborts a call if it is in flight, and forgets it.
func (c *calls) drop(set types.NamespacedName, id taskID) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bySet[set][id].abort()
	if delete(c.bySet[set], id); len(c.bySet[set]) == 0 {
		delete(c.bySet, set)
	}
	c.signalDrained()
}

// drain refuses new calls, and waits until those in hand are stored or handed over.
func (c *calls) drain(limit time.Duration) {
	c.mutex.Lock()
	close(c.stopping)
	c.signalDrained()
	c.mutex.Unlock()
	select {
	case <-c.drained:
	case <-time.After(limit):
	}
}

func (c *calls) isDraining() bool {
	select {
	case <-c.stopping:
		return true
	default:
		return false
	}
}

// signalDrained sends at most once, since nothing is reserved while draining.
func (c *calls) signalDrained() {
	if c.isDraining() && len(c.bySet) == 0 {
		c.drained <- struct{}{}
	}
}

package agent

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxCalls bounds the calls in flight.
const maxCalls = 256

// taskID names a task of one TaskSet, and not of a later one with the same name.
type taskID struct {
	set  types.UID
	task string
}

// call is a claimed task, from just before its claim until its result has been stored.
type call struct {
	abort context.CancelFunc
	// result is nil while the call is in flight.
	result *v1alpha1.TaskResult
}

// calls is what this process has in hand.
type calls struct {
	mutex sync.Mutex
	bySet map[types.NamespacedName]map[taskID]*call
	count int
	// waiting holds, oldest first, the TaskSets that found no room.
	waiting  []types.NamespacedName
	draining bool
	drained  chan struct{}
	// wake asks for a TaskSet to be reconciled.
	wake func(types.NamespacedName)
}

func newCalls() *calls {
	return &calls{bySet: map[types.NamespacedName]map[taskID]*call{}, drained: make(chan struct{}, 1)}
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

// reserve makes room for a call, and returns the context that aborts it. Without room it returns
// nil, and the TaskSet is woken when there is some.
func (c *calls) reserve(ctx context.Context, set types.NamespacedName, id taskID) context.Context {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.draining {
		return nil
	}
	if c.count == maxCalls {
		if len(c.waiting) == 0 || c.waiting[len(c.waiting)-1] != set {
			c.waiting = append(c.waiting, set)
		}
		return nil
	}
	if c.bySet[set] == nil {
		c.bySet[set] = map[taskID]*call{}
	}
	ctx, abort := context.WithCancel(ctx)
	c.bySet[set][id] = &call{abort: abort}
	c.count++
	return ctx
}

// finish keeps a call's result until it has been stored.
func (c *calls) finish(set types.NamespacedName, id taskID, result v1alpha1.TaskResult) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if held := c.bySet[set][id]; held != nil {
		held.result = &result
		c.wake(set)
	}
}

// drop aborts a call if it is in flight, and frees its room.
func (c *calls) drop(set types.NamespacedName, id taskID) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bySet[set][id].abort()
	if delete(c.bySet[set], id); len(c.bySet[set]) == 0 {
		delete(c.bySet, set)
	}
	c.count--
	c.signalDrained()
}

// offerRoom wakes the longest-waiting TaskSet if there is room. Each reconcile ends with it, so the
// offer passes on from one that no longer wants it.
func (c *calls) offerRoom() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.waiting) > 0 && c.count < maxCalls {
		c.wake(c.waiting[0])
		c.waiting = c.waiting[1:]
	}
}

// drain refuses new calls, and waits until those in hand are stored.
func (c *calls) drain(limit time.Duration) {
	c.mutex.Lock()
	c.draining = true
	c.signalDrained()
	c.mutex.Unlock()
	select {
	case <-c.drained:
	case <-time.After(limit):
	}
}

func (c *calls) isDraining() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.draining
}

// signalDrained sends at most once, since nothing is reserved while draining.
func (c *calls) signalDrained() {
	if c.draining && c.count == 0 {
		c.drained <- struct{}{}
	}
}

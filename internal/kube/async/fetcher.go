// Package async lets a reconciler use a slow service without blocking a worker.
//
// The reconciler calls Fetcher.Fetch, which starts the call in the background and returns at once. The reconciler then
// returns too. When the call ends, the Fetcher requeues the object, and the same Fetch in the next reconcile returns
// the result. The manager reaches the gateway, image registries and the clusters of remote pods in this way.
package async

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Options configures a Fetcher.
type Options struct {
	// Waker requeues the objects that wait for a call. It must be a source of their controller.
	Waker *Waker
	// MaxConcurrent is how many calls may run at once. The others wait for a free slot.
	MaxConcurrent int64
	// MaxResults, if it is set, is how many results are kept. The least recently used one is dropped first.
	// Without it, results stay until the caller forgets them.
	MaxResults int
	// Clock gives the times in results. It is the real clock by default.
	Clock clock.PassiveClock
}

// Request describes one call.
type Request[K comparable, V any] struct {
	// Key identifies the call. Requests with the same key share one call and its result.
	Key K
	// Waiter is the object to requeue when the call ends.
	Waiter client.ObjectKey
	// Call does the slow work.
	Call func(context.Context) (V, error)
	// ShouldRepeat reports whether a call that has ended should be made again. If it is nil, a call is repeated only
	// if it failed. It must not use the Fetcher.
	ShouldRepeat func(last Result[V]) bool
	// RetryDelay, if it is set, returns how long to wait before repeating a call that failed.
	// It must not use the Fetcher.
	RetryDelay func(last Result[V]) time.Duration
	// Timeout, if it is set, limits the wait for a slot and the call together.
	Timeout time.Duration
	// Group, if it is set, lets IsGroupRunning find the call.
	Group string
}

// Result is the state of the calls for one key. The zero Result means that no call has been made.
// While a call is being repeated, the Result still has the outcome of the previous one.
type Result[V any] struct {
	// Running is true from the Fetch that starts a call until that call ends.
	Running bool
	// StartedAt is when the latest call was requested. EndedAt is when a call last ended, or zero if none has.
	StartedAt, EndedAt time.Time
	// Value and Err are what the last call that ended returned. Value is shared, and must not be changed.
	Value V
	Err   error

	// Failures counts the calls in a row that have failed.
	Failures int
	// FirstErr is the error of the first of those calls, and FailingSince is when it ended.
	FirstErr     error
	FailingSince time.Time
}

// Succeeded reports whether the latest call has ended without an error.
func (r Result[V]) Succeeded() bool {
	return !r.Running && !r.EndedAt.IsZero() && r.Err == nil
}

// Fetcher makes calls in the background and keeps their results. It is safe for concurrent use.
type Fetcher[K comparable, V any] struct {
	waker *Waker
	clock clock.PassiveClock
	slots *semaphore.Weighted

	mutex   sync.Mutex
	results map[K]Result[V]
	// waiters has an entry for each running call.
	waiters map[K]sets.Set[client.ObjectKey]
	// runningByGroup counts the running calls of each Request.Group.
	runningByGroup map[string]int
	// recentKeys holds the keys of the calls that have ended, and evicts their results beyond Options.MaxResults.
	recentKeys *lru.Cache
}

// NewFetcher returns a Fetcher without any results.
func NewFetcher[K comparable, V any](options Options) *Fetcher[K, V] {
	f := &Fetcher[K, V]{
		waker:          options.Waker,
		clock:          options.Clock,
		slots:          semaphore.NewWeighted(options.MaxConcurrent),
		results:        map[K]Result[V]{},
		waiters:        map[K]sets.Set[client.ObjectKey]{},
		runningByGroup: map[string]int{},
	}
	if f.clock == nil {
		f.clock = clock.RealClock{}
	}
	// recentKeys is only used with the mutex held, so this function runs with it held too.
	f.recentKeys = lru.NewWithEvictionFunc(options.MaxResults, func(key lru.Key, _ any) {
		if !f.results[key.(K)].Running {
			delete(f.results, key.(K))
		}
	})
	return f
}

// Fetch returns the current result for a request's key, without waiting. It first starts the call if none has been
// made, or if the last one should be repeated. If the result is Running, the waiter is requeued when the call ends.
//
// A failed call is never repeated on its own, only by another Fetch. So retries stop when no object needs the result.
func (f *Fetcher[K, V]) Fetch(request Request[K, V]) Result[V] {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	result, found := f.results[request.Key]
	f.recentKeys.Get(request.Key) // This marks the key as recently used.
	if !found || !result.Running && request.shouldRepeat(result) {
		result = f.start(request, result)
	}
	if result.Running {
		f.waiters[request.Key].Insert(request.Waiter)
	}
	return result
}

func (r Request[K, V]) shouldRepeat(last Result[V]) bool {
	if r.ShouldRepeat == nil {
		return last.Err != nil
	}
	return r.ShouldRepeat(last)
}

// start begins a call in the background, and returns the new result. The mutex must be held.
func (f *Fetcher[K, V]) start(request Request[K, V], result Result[V]) Result[V] {
	var delay time.Duration
	if result.Err != nil && request.RetryDelay != nil {
		delay = request.RetryDelay(result)
	}
	result.Running = true
	result.StartedAt = f.clock.Now()
	f.results[request.Key] = result
	f.waiters[request.Key] = sets.New[client.ObjectKey]()
	f.runningByGroup[request.Group]++

	f.waker.Go(func(ctx context.Context) {
		value, err := f.call(ctx, request, delay)
		for waiter := range f.finish(request, value, err) {
			f.waker.Wake(waiter)
		}
	})
	return result
}

// call waits for the delay and for a slot, and then makes the call.
func (f *Fetcher[K, V]) call(ctx context.Context, request Request[K, V], delay time.Duration) (value V, err error) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	if err := f.slots.Acquire(ctx, 1); err != nil {
		return value, err
	}
	defer f.slots.Release(1)
	return request.Call(ctx)
}

// finish stores the outcome of a call, and returns the objects that wait for it.
func (f *Fetcher[K, V]) finish(request Request[K, V], value V, err error) sets.Set[client.ObjectKey] {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	last := f.results[request.Key]
	result := Result[V]{StartedAt: last.StartedAt, EndedAt: f.clock.Now(), Value: value, Err: err}
	if err != nil {
		result.Failures = last.Failures + 1
		result.FirstErr, result.FailingSince = last.FirstErr, last.FailingSince
		if last.Failures == 0 {
			result.FirstErr, result.FailingSince = err, result.EndedAt
		}
	}
	f.results[request.Key] = result
	f.recentKeys.Add(request.Key, nil)

	f.runningByGroup[request.Group]--
	if f.runningByGroup[request.Group] == 0 {
		delete(f.runningByGroup, request.Group)
	}
	waiters := f.waiters[request.Key]
	delete(f.waiters, request.Key)
	return waiters
}

// Peek returns the current result for a key. It starts nothing.
func (f *Fetcher[K, V]) Peek(key K) Result[V] {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.results[key]
}

// IsGroupRunning reports whether any call with this Request.Group is running.
func (f *Fetcher[K, V]) IsGroupRunning(group string) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.runningByGroup[group] > 0
}

// Forget drops the result for a key, so that the next Fetch makes a new call. It does nothing while a call is running.
func (f *Fetcher[K, V]) Forget(key K) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.recentKeys.Remove(key)
}

// ForgetOlderThan drops the results of the calls that ended more than maxAge ago, unless they are being repeated.
func (f *Fetcher[K, V]) ForgetOlderThan(maxAge time.Duration) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for key, result := range f.results {
		if f.clock.Since(result.EndedAt) > maxAge {
			f.recentKeys.Remove(key)
		}
	}
}

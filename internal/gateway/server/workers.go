package server

import (
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"
)

// workersPerQueue is how many goroutines handle the items of one of the sweeper's queues.
const workersPerQueue = 2

// startWorkers starts goroutines that call handle for each item of a queue, until ctx ends.
func startWorkers[T comparable](
	ctx context.Context, tasks *sync.WaitGroup, queue workqueue.TypedInterface[T], handle func(T),
) {
	context.AfterFunc(ctx, queue.ShutDown)
	for range workersPerQueue {
		tasks.Go(func() {
			for {
				item, isShutDown := queue.Get()
				if isShutDown || ctx.Err() != nil {
					return
				}
				handle(item)
				queue.Done(item)
			}
		})
	}
}

// signal wakes a goroutine. Notifications that arrive while the goroutine is busy are merged into one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

// notify never blocks.
func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// runOnSignal starts a goroutine that calls do whenever the returned signal is notified, until ctx ends.
func runOnSignal(ctx context.Context, tasks *sync.WaitGroup, do func()) signal {
	wake := newSignal()
	tasks.Go(func() {
		for {
			select {
			case <-wake:
				do()
			case <-ctx.Done():
				return
			}
		}
	})
	return wake
}

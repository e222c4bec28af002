package async

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Waker lets background work requeue the objects of a controller. Add it to the controller with WatchesRawSource.
// Several controllers of the same kind may share one. The zero value is ready for use.
type Waker struct {
	// Name describes the Waker in the controller's log.
	Name string

	mutex  sync.RWMutex
	queues []workqueue.TypedInterface[reconcile.Request]
	// spawn starts a goroutine with the controller's context. Start sets it.
	spawn func(func(context.Context))
}

// String returns the name. Without it, the controller would log the Waker's fields.
func (w *Waker) String() string { return cmp.Or(w.Name, "background work") }

// Start implements source.Source. A controller calls it before it reconciles anything.
func (w *Waker) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.queues = append(w.queues, queue)
	w.spawn = func(work func(context.Context)) { go work(ctx) }
	return nil
}

// Wake requeues an object. It does not block. Before Start it does nothing, because a controller that starts
// reconciles every object anyway.
func (w *Waker) Wake(object client.ObjectKey) {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	for _, queue := range w.queues {
		queue.Add(reconcile.Request{NamespacedName: object})
	}
}

// Go runs work in a goroutine, with a context that ends when the controller stops. Call it only after Start.
func (w *Waker) Go(work func(context.Context)) {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	w.spawn(work)
}

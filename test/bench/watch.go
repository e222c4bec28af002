package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// atOnce is how many requests a client of the benchmark has in flight.
const atOnce = 16

func each(ctx context.Context, count int, do func(index int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for index := 0; index < count && ctx.Err() == nil; index++ {
		group.Go(func() error { return do(index) })
	}
	return group.Wait()
}

// changes watches from now on, and resumes when the API server ends a watch.
func (b *bench) changes(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	if err := b.List(ctx, list, append(options, client.Limit(1))...); err != nil {
		return nil, err
	}
	return watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return b.Watch(ctx, list, append(options, &client.ListOptions{Raw: &from})...)
		},
	})
}

// ending tells of objects as they end.
type ending[Object client.Object] struct {
	watch.Interface
	// ended returns an error for an object that has not ended well.
	ended func(Object) (bool, error)
	seen  sets.Set[string]
}

func watchEnds[Object client.Object](ctx context.Context, b *bench, list client.ObjectList, namespace string, ended func(Object) (bool, error)) (*ending[Object], error) {
	changes, err := b.changes(ctx, list, client.InNamespace(namespace))
	return &ending[Object]{Interface: changes, ended: ended, seen: sets.New[string]()}, err
}

// await returns once so many have ended in all.
func (e *ending[Object]) await(count int) error {
	for e.seen.Len() < count {
		event, open := <-e.ResultChan()
		if !open {
			return fmt.Errorf("the watch was closed after %d of %d had ended", e.seen.Len(), count)
		}
		object, ok := event.Object.(Object)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		if ended, err := e.ended(object); err != nil {
			return fmt.Errorf("%s: %w", object.GetName(), err)
		} else if ended {
			e.seen.Insert(object.GetName())
		}
	}
	return nil
}

// time creates objects, several at once, and returns how long it was until all had ended.
func (e *ending[Object]) time(ctx context.Context, count int, create func(index int) error) (time.Duration, error) {
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, e.Stop)()
	start := time.Now()
	group.Go(func() error { return each(ctx, count, create) })
	group.Go(func() error { return e.await(count) })
	err := group.Wait()
	return time.Since(start), err
}

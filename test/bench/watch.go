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

// concurrentRequests is the number of requests that each of the benchmark's clients has in flight.
const concurrentRequests = 16

// runConcurrently calls request for each index below count, and starts no more calls after the first error.
func runConcurrently(ctx context.Context, count int, request func(index int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for index := 0; index < count && ctx.Err() == nil; index++ {
		group.Go(func() error { return request(index) })
	}
	return group.Wait()
}

// watchFromNow watches for changes after this moment, and resumes whenever the API server ends the watch.
func (b *bench) watchFromNow(
	ctx context.Context, list client.ObjectList, options ...client.ListOption,
) (watch.Interface, error) {
	if err := b.List(ctx, list, append(options, client.Limit(1))...); err != nil {
		return nil, fmt.Errorf("reading the resource version to watch from: %w", err)
	}
	return watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return b.Watch(ctx, list, append(options, &client.ListOptions{Raw: &from})...)
		},
	})
}

// completionWatch counts the objects of one kind that have succeeded.
type completionWatch[Object client.Object] struct {
	watch.Interface
	// hasSucceeded returns an error for an object that has failed.
	hasSucceeded   func(Object) (bool, error)
	succeededNames sets.Set[string]
}

func watchCompletions[Object client.Object](
	ctx context.Context, b *bench, list client.ObjectList, namespace string, hasSucceeded func(Object) (bool, error),
) (*completionWatch[Object], error) {
	changes, err := b.watchFromNow(ctx, list, client.InNamespace(namespace))
	if err != nil {
		return nil, err
	}
	return &completionWatch[Object]{
		Interface:      changes,
		hasSucceeded:   hasSucceeded,
		succeededNames: sets.New[string](),
	}, nil
}

// waitFor returns once count objects have succeeded since the watch began, or once one has failed.
func (w *completionWatch[Object]) waitFor(count int) error {
	for w.succeededNames.Len() < count {
		event, open := <-w.ResultChan()
		if !open {
			return fmt.Errorf("the watch was closed after %d of %d had ended", w.succeededNames.Len(), count)
		}
		object, ok := event.Object.(Object)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		succeeded, err := w.hasSucceeded(object)
		if err != nil {
			return fmt.Errorf("%s: %w", object.GetName(), err)
		}
		if succeeded {
			w.succeededNames.Insert(object.GetName())
		}
	}
	return nil
}

// createAndTime creates count objects concurrently, and returns the time until all of them had succeeded.
func (w *completionWatch[Object]) createAndTime(
	ctx context.Context, count int, create func(index int) error,
) (time.Duration, error) {
	group, ctx := errgroup.WithContext(ctx)
	// If a create fails, stopping the watch makes waitFor return.
	unregister := context.AfterFunc(ctx, w.Stop)
	defer unregister()
	start := time.Now()
	group.Go(func() error { return runConcurrently(ctx, count, create) })
	group.Go(func() error { return w.waitFor(count) })
	err := group.Wait()
	return time.Since(start), err
}

package summarycache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/kube/listwatch"
)

// filter shrinks the objects of one kind as they arrive from the API server, so that they are never all in memory, even
// after a restart. An informer's transform cannot do that: it cannot drop an object, and it only sees complete lists.
type filter struct {
	store   *store
	evicted *evictedIndex
	source  toolscache.ListerWatcherWithContext
}

// shrink returns the summary of a finished object, or else the object itself, and whether to evict it. The index
// learns of an eviction before the informer does, so a reader always finds the object in one of the two.
func (f *filter) shrink(object client.Object) (shrunk client.Object, evicted bool) {
	if summary := summarize(object); summary != nil {
		object = summary
	}
	if isEvictable(object) {
		f.evicted.add(object)
		return object, true
	}
	f.evicted.remove(client.ObjectKeyFromObject(object))
	return object, false
}

func (f *filter) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	f.evicted.beginList()
	list, err := listwatch.ListInPages(ctx, f.source.ListWithContext, func(item runtime.Object) runtime.Object {
		shrunk, evicted := f.shrink(item.(client.Object))
		if evicted {
			return nil
		}
		return shrunk
	})
	if err == nil {
		f.evicted.endList()
	}
	return list, err
}

func (f *filter) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	source, err := f.source.WatchWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	w := &filteredWatch{
		filter:     f,
		isListing:  ptr.Deref(options.SendInitialEvents, false),
		relayEnded: make(chan struct{}),
	}
	if w.isListing {
		f.evicted.beginList()
	}
	events := make(chan watch.Event)
	w.ProxyWatcher = watch.NewProxyWatcher(events)
	go func() {
		defer close(w.relayEnded)
		defer close(events)
		defer source.Stop()
		w.relay(source.ResultChan(), events)
	}()
	return w, nil
}

// filteredWatch is the watch that the informer sees.
type filteredWatch struct {
	*watch.ProxyWatcher
	*filter
	// isListing is true while the watch streams the objects that existed when it began.
	isListing  bool
	relayEnded chan struct{}
}

// Stop waits for relay to return, because it must not change the index once the next watch has begun.
func (w *filteredWatch) Stop() {
	w.ProxyWatcher.Stop()
	<-w.relayEnded
}

// relay translates and forwards events until either side stops.
func (w *filteredWatch) relay(from <-chan watch.Event, to chan<- watch.Event) {
	for {
		select {
		case <-w.StopChan():
			return
		case event, open := <-from:
			if !open {
				return
			}
			for _, translated := range w.translate(event) {
				select {
				case <-w.StopChan():
					return
				case to <- translated:
				}
			}
		}
	}
}

// translate returns the events that the informer gets for one event from the API server.
func (w *filteredWatch) translate(event watch.Event) []watch.Event {
	object, isObject := event.Object.(client.Object)
	if !isObject {
		return []watch.Event{event}
	}
	switch event.Type {
	case watch.Added, watch.Modified:
		return w.translateChange(event.Type, object)
	case watch.Bookmark:
		if w.isListing && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
			w.isListing = false
			w.evicted.endList()
		}
	case watch.Deleted:
		w.evicted.remove(client.ObjectKeyFromObject(object))
		w.store.recent.Remove(idOf(object))
	case watch.Error:
	}
	return []watch.Event{event}
}

func (w *filteredWatch) translateChange(eventType watch.EventType, object client.Object) []watch.Event {
	shrunk, evicted := w.shrink(object)
	if IsSummary(shrunk) && !w.isListing {
		w.store.addRecent(object)
	}
	change := watch.Event{Type: eventType, Object: shrunk}
	switch {
	case !evicted:
		return []watch.Event{change}
	case w.isListing:
		return nil
	}
	// Event handlers must see the change before the eviction, because it may be the one that ends the object.
	return []watch.Event{change, {Type: watch.Deleted, Object: shrunk}}
}

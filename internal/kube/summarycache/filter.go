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

// filter shrinks the objects of one kind as they arrive, so that not even a restart has them all in memory.
// An informer's transform could not do that: it cannot drop an object, and it sees a list only once that is whole.
type filter struct {
	store   *store
	evicted *evictedIndex
	source  toolscache.ListerWatcherWithContext
}

// shrink returns an object or its summary, and whether that is evicted. The index learns of an eviction before the
// informer does, so a reader always finds the object in one of the two.
func (f *filter) shrink(object client.Object) (shrunk client.Object, evicted bool) {
	if summary := summarize(object); summary != nil {
		object = summary
	}
	if evictable(object) {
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
	w := &filteredWatch{filter: f, listing: ptr.Deref(options.SendInitialEvents, false), ended: make(chan struct{})}
	if w.listing {
		f.evicted.beginList()
	}
	events := make(chan watch.Event)
	w.ProxyWatcher = watch.NewProxyWatcher(events)
	go func() {
		defer close(w.ended)
		defer close(events)
		defer source.Stop()
		w.relay(source.ResultChan(), events)
	}()
	return w, nil
}

type filteredWatch struct {
	*watch.ProxyWatcher
	*filter
	// listing is true while the watch streams the objects that existed when it began.
	listing bool
	ended   chan struct{}
}

// Stop waits for the relay, which must not change the index once the next watch has begun.
func (w *filteredWatch) Stop() {
	w.ProxyWatcher.Stop()
	<-w.ended
}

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

// translate returns the events that the informer gets for one of the API server's.
func (w *filteredWatch) translate(event watch.Event) []watch.Event {
	object, isObject := event.Object.(client.Object)
	switch {
	case !isObject || event.Type == watch.Error:
	case event.Type == watch.Bookmark:
		if w.listing && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
			w.listing = false
			w.evicted.endList()
		}
	case event.Type == watch.Deleted:
		w.evicted.remove(client.ObjectKeyFromObject(object))
		w.store.recent.Remove(idOf(object))
	default:
		return w.translateChange(event.Type, object)
	}
	return []watch.Event{event}
}

func (w *filteredWatch) translateChange(kind watch.EventType, object client.Object) []watch.Event {
	shrunk, evicted := w.shrink(object)
	if IsSummary(shrunk) && !w.listing {
		w.store.remember(object)
	}
	change := watch.Event{Type: kind, Object: shrunk}
	switch {
	case !evicted:
		return []watch.Event{change}
	case w.listing:
		return nil
	}
	// The handlers still see the change, which may be the very one that ends the object.
	return []watch.Event{change, {Type: watch.Deleted, Object: shrunk}}
}

package model

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// laggingCache is the manager's cache. It receives the API server's changes one at a time, when the simulation delivers
// them. As with real informers, the events of one kind arrive in order, but there is no order between kinds.
type laggingCache struct {
	cache.Cache
	objects objectStore
	// pendingEvents has the events that have not been delivered yet, by kind.
	pendingEvents map[string][]watchEvent
	indexes       map[indexKey]client.IndexerFunc

	// mutex guards handlers while the controllers start, which they do concurrently.
	mutex    sync.Mutex
	handlers map[string][]toolscache.ResourceEventHandler
}

type indexKey struct{ kind, field string }

func newLaggingCache(initial objectStore) *laggingCache {
	return &laggingCache{
		objects:       initial,
		pendingEvents: map[string][]watchEvent{},
		indexes:       map[indexKey]client.IndexerFunc{},
		handlers:      map[string][]toolscache.ResourceEventHandler{},
	}
}

// enqueue keeps an event for deliverNext.
func (c *laggingCache) enqueue(event watchEvent) {
	kind := kindOf(event.object)
	c.pendingEvents[kind] = append(c.pendingEvents[kind], event)
}

// deliverNext applies the oldest pending event of a kind to the cache, and calls the controllers' event handlers.
func (c *laggingCache) deliverNext(kind string) {
	event := c.pendingEvents[kind][0]
	c.pendingEvents[kind] = c.pendingEvents[kind][1:]
	key := keyOf(event.object)
	previous := c.objects[key]
	if event.deleted {
		delete(c.objects, key)
	} else {
		c.objects[key] = event.object
	}
	for _, handler := range c.handlers[kind] {
		switch {
		case event.deleted:
			handler.OnDelete(previous)
		case previous == nil:
			handler.OnAdd(event.object, false)
		default:
			handler.OnUpdate(previous, event.object)
		}
	}
}

// list lists the objects in a store. The only option that it supports is a selector on one indexed field.
func (c *laggingCache) list(store objectStore, into client.ObjectList, options *client.ListOptions) error {
	kind := reflect.ValueOf(into).Elem().FieldByName("Items").Type().Elem().Name()
	var items []runtime.Object
	for _, object := range store.ofKind(kind) {
		if options.FieldSelector != nil {
			requirement := options.FieldSelector.Requirements()[0]
			indexValues := c.indexes[indexKey{kind, requirement.Field}]
			if !slices.Contains(indexValues(object), requirement.Value) {
				continue
			}
		}
		items = append(items, object)
	}
	return meta.SetList(into, items)
}

func (c *laggingCache) IndexField(
	_ context.Context, object client.Object, field string, index client.IndexerFunc,
) error {
	c.indexes[indexKey{kindOf(object), field}] = index
	return nil
}

func (c *laggingCache) WaitForCacheSync(context.Context) bool { return true }

func (c *laggingCache) GetInformer(
	_ context.Context, object client.Object, _ ...cache.InformerGetOption,
) (cache.Informer, error) {
	return informer{cache: c, kind: kindOf(object)}, nil
}

// informer registers a controller's event handler for one kind.
type informer struct {
	cache.Informer
	cache *laggingCache
	kind  string
}

func (i informer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, _ toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	i.cache.mutex.Lock()
	defer i.cache.mutex.Unlock()
	i.cache.handlers[i.kind] = append(i.cache.handlers[i.kind], handler)
	for _, object := range i.cache.objects.ofKind(i.kind) {
		handler.OnAdd(object, true)
	}
	return syncedRegistration{}, nil
}

type syncedRegistration struct {
	toolscache.ResourceEventHandlerRegistration
}

func (syncedRegistration) HasSynced() bool { return true }

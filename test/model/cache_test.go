package model

import (
	"cmp"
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

// laggingCache learns of the server's changes one by one, when the test says so. As with informers,
// they come in order within a kind, and in no order between kinds.
type laggingCache struct {
	cache.Cache
	objects objects
	unseen  map[string][]change
	// indexes is by kind and field.
	indexes map[key]client.IndexerFunc

	mutex    sync.Mutex
	handlers map[string][]toolscache.ResourceEventHandler
}

func newCache(listed objects) *laggingCache {
	return &laggingCache{
		objects: listed, unseen: map[string][]change{},
		indexes: map[key]client.IndexerFunc{}, handlers: map[string][]toolscache.ResourceEventHandler{},
	}
}

// deliver takes in the next change of a kind.
func (c *laggingCache) deliver(kind string) {
	next := c.unseen[kind][0]
	c.unseen[kind] = c.unseen[kind][1:]
	before := c.objects[keyOf(next.object)]
	if c.objects[keyOf(next.object)] = next.object; next.gone {
		delete(c.objects, keyOf(next.object))
	}
	for _, handler := range c.handlers[kind] {
		switch {
		case next.gone:
			handler.OnDelete(before)
		case before == nil:
			handler.OnAdd(next.object, false)
		default:
			handler.OnUpdate(before, next.object)
		}
	}
}

func (o objects) ofKind(kind string) (found []client.Object) {
	for at, object := range o {
		if at.kind == kind {
			found = append(found, object)
		}
	}
	slices.SortFunc(found, func(a, b client.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found
}

func (c *laggingCache) list(from objects, into client.ObjectList, options *client.ListOptions) error {
	kind := reflect.ValueOf(into).Elem().FieldByName("Items").Type().Elem().Name()
	var items []runtime.Object
	for _, object := range from.ofKind(kind) {
		if options.FieldSelector != nil {
			if wanted := options.FieldSelector.Requirements()[0]; !slices.Contains(c.indexes[key{kind, wanted.Field}](object), wanted.Value) {
				continue
			}
		}
		items = append(items, object)
	}
	return meta.SetList(into, items)
}

func (c *laggingCache) IndexField(_ context.Context, object client.Object, field string, index client.IndexerFunc) error {
	c.indexes[key{kindOf(object), field}] = index
	return nil
}

func (c *laggingCache) WaitForCacheSync(context.Context) bool { return true }

func (c *laggingCache) GetInformer(_ context.Context, object client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return informer{cache: c, kind: kindOf(object)}, nil
}

type informer struct {
	cache.Informer
	cache *laggingCache
	kind  string
}

func (i informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	i.cache.mutex.Lock()
	defer i.cache.mutex.Unlock()
	i.cache.handlers[i.kind] = append(i.cache.handlers[i.kind], handler)
	for _, object := range i.cache.objects.ofKind(i.kind) {
		handler.OnAdd(object, true)
	}
	return registration{}, nil
}

type registration struct {
	toolscache.ResourceEventHandlerRegistration
}

func (registration) HasSynced() bool { return true }

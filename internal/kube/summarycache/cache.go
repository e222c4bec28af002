package summarycache

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/sizedlru"
)

// memoryPerJSONByte is roughly how many bytes a decoded object takes for each byte of its JSON.
const memoryPerJSONByte = 4

// store holds what is known about finished objects outside the informers.
type store struct {
	// evicted has an index for each kind that is summarized.
	evicted map[reflect.Type]*evictedIndex
	// recent holds whole objects. Most reads of a finished object come just after it ends, and are served from here.
	recent *sizedlru.Cache[objectID, client.Object]
}

type objectID struct {
	kind reflect.Type
	key  client.ObjectKey
}

func idOf(object client.Object) objectID {
	return objectID{reflect.TypeOf(object), client.ObjectKeyFromObject(object)}
}

func newStore(capacity int64) *store {
	return &store{
		recent: sizedlru.New[objectID, client.Object](capacity),
		evicted: map[reflect.Type]*evictedIndex{
			reflect.TypeFor[*v1alpha1.WorkflowRun](): newEvictedIndex(),
			reflect.TypeFor[*v1alpha1.Stage]():       newEvictedIndex(),
			reflect.TypeFor[*v1alpha1.TaskSet]():     newEvictedIndex(),
		},
	}
}

// Install changes a manager's options so that its cache and client work as the package comment describes. Whole
// finished objects get up to capacity bytes. Install also strips managedFields from every cached object.
// The cache must watch either one namespace or all of them.
func Install(options *manager.Options, capacity int64) {
	s := newStore(capacity)
	options.Cache.NewInformer = s.newInformer
	options.Cache.DefaultTransform = stripManagedFields
	newClient := options.NewClient
	if newClient == nil {
		newClient = client.New
	}
	options.NewClient = func(config *rest.Config, cachedOptions client.Options) (client.Client, error) {
		uncachedOptions := cachedOptions
		uncachedOptions.Cache = nil
		apiReader, err := client.New(config, uncachedOptions)
		if err != nil {
			return nil, fmt.Errorf("creating the client for finished objects: %w", err)
		}
		cachedOptions.Cache.Reader = &reader{store: s, cache: cachedOptions.Cache.Reader, apiReader: apiReader}
		return newClient(config, cachedOptions)
	}
}

// newInformer returns an informer. For the kinds that are summarized, it puts a filter in front of the source.
func (s *store) newInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	if evicted := s.evicted[reflect.TypeOf(kind)]; evicted != nil {
		f := &filter{store: s, evicted: evicted, source: toolscache.ToListerWatcherWithContext(source)}
		source = &toolscache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	}
	return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
}

func stripManagedFields(cached any) (any, error) {
	// A relist can pass an object that readers already share, so an object that is already stripped is not written to.
	if object, ok := cached.(client.Object); ok && object.GetManagedFields() != nil && !IsSummary(object) {
		object.SetManagedFields(nil)
	}
	return cached, nil
}

// addRecent puts a whole object in the cache of recent objects. The caller must not change the object afterwards.
func (s *store) addRecent(object client.Object) {
	object.SetManagedFields(nil)
	encoded, _ := json.Marshal(object) // This cannot fail, because the object was decoded from JSON.
	s.recent.Add(idOf(object), object, int64(len(encoded))*memoryPerJSONByte)
}

// Package summarycache keeps finished work out of the memory of the manager and the agent. It sits between the API server
// and the informers of runs, Stages and TaskSets, and writes nothing.
//
// An object that has finished is cached as a summary, without the fields that can be large. A finished part of a run
// whose finalizers are off is evicted: only its name and version are kept, and event handlers see it deleted.
//
// List and event handlers see the summaries, and no evicted object. Get hides both, and returns the whole object,
// from a small cache of recent ones or else from the API server. So Get can fail for a finished object, and a caller
// must not take that failure for its absence.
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

// decodedSize is about how many bytes an object takes in memory for each byte of its JSON.
const decodedSize = 4

// store is what is known of finished objects outside the informers.
type store struct {
	// evicted has an index for each kind that is summarized.
	evicted map[reflect.Type]*evictedIndex
	// recent has whole objects. Most reads of a finished object come just after its end, and are answered from here.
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

// Install sets up a manager's cache and client, with up to capacity bytes for whole finished objects.
// It also strips managedFields from all that is cached. The cache must watch one namespace, or all of them.
func Install(options *manager.Options, capacity int64) {
	s := newStore(capacity)
	options.Cache.NewInformer = s.newInformer
	options.Cache.DefaultTransform = stripManagedFields
	newClient := options.NewClient
	if newClient == nil {
		newClient = client.New
	}
	options.NewClient = func(config *rest.Config, cached client.Options) (client.Client, error) {
		uncached := cached
		uncached.Cache = nil
		live, err := client.New(config, uncached)
		if err != nil {
			return nil, fmt.Errorf("making the client for finished objects: %w", err)
		}
		cached.Cache.Reader = &reader{store: s, cache: cached.Cache.Reader, live: live}
		return newClient(config, cached)
	}
}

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
	// A relist can bring an object that readers already share, so one that is stripped must not be written to again.
	if object, ok := cached.(client.Object); ok && object.GetManagedFields() != nil && !IsSummary(object) {
		object.SetManagedFields(nil)
	}
	return cached, nil
}

// remember takes over a whole object.
func (s *store) remember(object client.Object) {
	object.SetManagedFields(nil)
	encoded, _ := json.Marshal(object) // it was decoded from JSON
	s.recent.Add(idOf(object), object, int64(len(encoded))*decodedSize)
}

package summarycache

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// evictedIndex knows which objects of one kind exist although the informer does not hold them.
type evictedIndex struct {
	mutex   sync.RWMutex
	entries map[client.ObjectKey]evictedEntry
	// byOwner has the names of the evicted Stages of each run or loop.
	byOwner map[types.UID][]string
	// listing counts the informer's lists. An entry that the latest list has not shown is of a deleted object.
	listing int
}

type evictedEntry struct {
	resourceVersion string
	// owner is empty unless the object is a Stage.
	owner   types.UID
	listing int
}

func newEvictedIndex() *evictedIndex {
	return &evictedIndex{entries: map[client.ObjectKey]evictedEntry{}, byOwner: map[types.UID][]string{}}
}

func (x *evictedIndex) add(object client.Object) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	key := client.ObjectKeyFromObject(object)
	x.removeLocked(key)
	entry := evictedEntry{resourceVersion: object.GetResourceVersion(), listing: x.listing}
	if stage, isStage := object.(*v1alpha1.Stage); isStage {
		owner := metav1.GetControllerOfNoCopy(stage) // a Stage without one is not evicted
		entry.owner = owner.UID
		x.byOwner[owner.UID] = append(x.byOwner[owner.UID], key.Name)
	}
	x.entries[key] = entry
}

func (x *evictedIndex) remove(key client.ObjectKey) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.removeLocked(key)
}

func (x *evictedIndex) removeLocked(key client.ObjectKey) {
	owner := x.entries[key].owner
	delete(x.entries, key)
	if owner == "" {
		return
	}
	names := x.byOwner[owner]
	at := slices.Index(names, key.Name)
	x.byOwner[owner] = slices.Delete(names, at, at+1)
	if len(names) == 1 {
		delete(x.byOwner, owner)
	}
}

func (x *evictedIndex) beginList() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.listing++
}

// endList forgets the objects that were deleted while there was no watch.
func (x *evictedIndex) endList() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for key, entry := range x.entries {
		if entry.listing != x.listing {
			x.removeLocked(key)
		}
	}
}

func (x *evictedIndex) version(key client.ObjectKey) (resourceVersion string, found bool) {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	entry, found := x.entries[key]
	return entry.resourceVersion, found
}

func (x *evictedIndex) namesOf(owner types.UID) []string {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	return slices.Clone(x.byOwner[owner])
}

package summarycache

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// evictedIndex records the objects of one kind that exist, although the informer does not hold them.
type evictedIndex struct {
	mutex   sync.RWMutex
	entries map[client.ObjectKey]evictedEntry
	// byOwner has the names of the evicted Stages of each run or loop.
	byOwner map[types.UID][]string
	// listNumber counts the informer's lists. An entry that the latest list did not include has been deleted.
	listNumber int
}

type evictedEntry struct {
	resourceVersion string
	// owner is empty unless the object is a Stage.
	owner types.UID
	// listNumber is the index's listNumber when the object was last seen.
	listNumber int
}

func newEvictedIndex() *evictedIndex {
	return &evictedIndex{entries: map[client.ObjectKey]evictedEntry{}, byOwner: map[types.UID][]string{}}
}

func (x *evictedIndex) add(object client.Object) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	key := client.ObjectKeyFromObject(object)
	x.removeLocked(key)
	entry := evictedEntry{resourceVersion: object.GetResourceVersion(), listNumber: x.listNumber}
	if stage, isStage := object.(*v1alpha1.Stage); isStage {
		owner := metav1.GetControllerOfNoCopy(stage) // A Stage without a controller is never evicted.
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
	i := slices.Index(names, key.Name)
	x.byOwner[owner] = slices.Delete(names, i, i+1)
	if len(names) == 1 {
		delete(x.byOwner, owner)
	}
}

// beginList is called before the informer lists all objects.
func (x *evictedIndex) beginList() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.listNumber++
}

// endList drops the entries that the list did not include. Their objects were deleted while there was no watch.
func (x *evictedIndex) endList() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for key, entry := range x.entries {
		if entry.listNumber != x.listNumber {
			x.removeLocked(key)
		}
	}
}

func (x *evictedIndex) resourceVersionOf(key client.ObjectKey) (resourceVersion string, found bool) {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	entry, found := x.entries[key]
	return entry.resourceVersion, found
}

// namesOf returns the names of the evicted Stages of a run or a loop.
func (x *evictedIndex) namesOf(owner types.UID) []string {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	return slices.Clone(x.byOwner[owner])
}

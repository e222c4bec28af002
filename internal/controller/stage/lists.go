package stage

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/loop"
)

const (
	// smallListBytes is the size up to which a list takes no more memory than its Stage does. Such a list does not
	// count against the capacity, and never waits.
	smallListBytes = 256 << 10
	// stalledAfter is how long a loop keeps its memory to itself while no item begins or ends. Its items may be
	// waiting for a queued loop, through a lock or a nested run, so after that its list makes room for others.
	stalledAfter = 30 * time.Second
)

// loopLists keeps the evaluated lists of running loops in memory, up to a capacity in bytes, so that they need not be
// evaluated in every reconcile. It is safe for concurrent use.
//
// A loop whose list does not fit is queued before it begins. A loop that has begun never waits. If its list has been
// dropped, it is evaluated again, and other lists are dropped to make room.
type loopLists struct {
	capacity int64

	mutex   sync.Mutex
	entries map[client.ObjectKey]*listEntry
}

type listEntry struct {
	key client.ObjectKey
	uid types.UID
	// plan is nil while the loop is queued, and after its list has been dropped. The size is known even then.
	plan *loopPlan
	size int64
	// queued is true until the loop may begin.
	queued bool
	// reserved is true while memory is set aside for the list.
	reserved bool

	// priority and startedAt give the order of the queue.
	priority  int32
	startedAt time.Time
	// progress is the highest result of progressOf so far, and progressAt is when it was reached.
	progress   int32
	progressAt time.Time
}

func newLoopLists(capacity int64) *loopLists {
	return &loopLists{capacity: capacity, entries: map[client.ObjectKey]*listEntry{}}
}

// get returns a loop's plan. If there is none and the loop is not queued, the caller must evaluate it and call put.
func (l *loopLists) get(stage *v1alpha1.Stage, now time.Time) (plan *loopPlan, queued bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	entry := l.entries[client.ObjectKeyFromObject(stage)]
	if entry == nil || entry.uid != stage.UID {
		return nil, false
	}
	if progress := progressOf(stage.Status.Loop); progress > entry.progress {
		entry.progress = progress
		entry.progressAt = now
	}
	if entry.queued && (!canBeQueued(stage) || l.fits(entry, now)) {
		l.reserve(entry, now)
	}
	return entry.plan, entry.queued
}

// put keeps a loop's plan, or else reports that the loop is queued.
func (l *loopLists) put(stage *v1alpha1.Stage, plan *loopPlan, size int64, now time.Time) (queued bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	key := client.ObjectKeyFromObject(stage)
	entry := l.entries[key]
	if entry == nil || entry.uid != stage.UID {
		entry = &listEntry{
			key:       key,
			uid:       stage.UID,
			size:      size,
			priority:  stage.Spec.Origin.Priority,
			startedAt: stage.Status.StartedAt.Time,
		}
		l.entries[key] = entry
		entry.queued = canBeQueued(stage) && !l.fits(entry, now)
	}
	if !entry.queued {
		entry.plan = plan
		l.reserve(entry, now)
	}
	return entry.queued
}

// forget drops what is kept for a Stage that has ended or is gone.
func (l *loopLists) forget(key client.ObjectKey) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.entries, key)
}

// progressOf returns a number that grows by one when an item begins, and by one more when it ends.
func progressOf(counts *v1alpha1.LoopStatus) int32 {
	if counts == nil {
		return 0
	}
	return counts.Active + 2*loop.CountEnded(counts)
}

// canBeQueued reports whether a loop has yet to begin. One that is cancelled needs its list at once, in order to end.
func canBeQueued(stage *v1alpha1.Stage) bool {
	return stage.Status.Loop == nil && stage.Spec.Cancel == "" && stage.DeletionTimestamp == nil
}

// fits reports whether a loop may begin. The mutex must be held.
//
// A namespace that already has a large list in memory can fill only half of the capacity, so that the other half is
// left for the first large list of each other namespace. A list of any size fits if it is the only one.
func (l *loopLists) fits(entry *listEntry, now time.Time) bool {
	if entry.size <= smallListBytes {
		return true
	}
	used, limit := int64(0), l.capacity
	for _, other := range l.entries {
		sameNamespace := other.key.Namespace == entry.key.Namespace
		if sameNamespace && other.queued && compareQueueOrder(other, entry) < 0 {
			return false
		}
		isStalled := now.Sub(other.progressAt) >= stalledAfter
		if other.usesCapacity() && !isStalled {
			used += other.size
			if sameNamespace {
				limit = l.capacity / 2
			}
		}
	}
	return used == 0 || used+entry.size <= limit
}

func (e *listEntry) usesCapacity() bool {
	return e.reserved && e.size > smallListBytes
}

// compareQueueOrder puts the higher priority first, and then the older loop.
func compareQueueOrder(a, b *listEntry) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), a.startedAt.Compare(b.startedAt), cmp.Compare(a.uid, b.uid))
}

// reserve sets memory aside for a list. To make room, it drops the lists of the loops that have made no progress for
// the longest time. The mutex must be held.
func (l *loopLists) reserve(entry *listEntry, now time.Time) {
	if entry.progressAt.IsZero() {
		entry.progressAt = now
	}
	entry.queued = false
	entry.reserved = true
	if !entry.usesCapacity() {
		return
	}

	var others []*listEntry
	for _, other := range l.entries {
		if other != entry && other.usesCapacity() {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(a, b *listEntry) int { return b.progressAt.Compare(a.progressAt) })
	used := entry.size
	for _, other := range others {
		used += other.size
		if used > l.capacity {
			other.plan = nil
			other.reserved = false
		}
	}
}

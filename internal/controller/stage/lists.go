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
	// smallList is the size up to which a list counts for no more than its Stage does. It never waits for room.
	smallList = 256 << 10
	// stalledAfter is how long a loop keeps its claim to memory while no further item begins or ends. Its items may be
	// waiting for a queued loop, through a lock or a nested run, so from then on its list makes room for others.
	stalledAfter = 30 * time.Second
)

// loopLists keeps the evaluated lists of running loops within a capacity. A loop whose list does not fit waits before
// it begins. A loop that has begun never waits: if its list was dropped, it is evaluated again and others make room.
type loopLists struct {
	capacity int64

	mutex   sync.Mutex
	entries map[client.ObjectKey]*listEntry
}

type listEntry struct {
	key client.ObjectKey
	uid types.UID
	// size is that of the list, which is known even while planned is nil.
	size    int64
	planned *plannedLoop
	// queued is true until the loop may begin. reserved is true while its size counts against the capacity.
	queued, reserved bool

	priority  int32
	startedAt time.Time
	// progress is the highest value of progressOf so far, which was reached at progressAt.
	progress   int32
	progressAt time.Time
}

func newLoopLists(capacity int64) *loopLists {
	return &loopLists{capacity: capacity, entries: map[client.ObjectKey]*listEntry{}}
}

// get returns a loop's plan. Without one, the loop is either queued, or is to be evaluated and given to put.
func (l *loopLists) get(stage *v1alpha1.Stage, now time.Time) (planned *plannedLoop, queued bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	entry := l.entries[client.ObjectKeyFromObject(stage)]
	if entry == nil || entry.uid != stage.UID {
		return nil, false
	}
	if progress := progressOf(stage.Status.Loop); progress > entry.progress {
		entry.progress, entry.progressAt = progress, now
	}
	if entry.queued && (!mayWait(stage) || l.fits(entry, now)) {
		l.reserve(entry, now)
	}
	return entry.planned, entry.queued
}

// put keeps a loop's plan, or else reports that the loop is queued.
func (l *loopLists) put(stage *v1alpha1.Stage, planned *plannedLoop, size int64, now time.Time) (queued bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	key := client.ObjectKeyFromObject(stage)
	entry := l.entries[key]
	if entry == nil || entry.uid != stage.UID {
		entry = &listEntry{
			key: key, uid: stage.UID, size: size,
			priority: stage.Spec.Origin.Priority, startedAt: stage.Status.StartedAt.Time,
		}
		l.entries[key] = entry
		entry.queued = mayWait(stage) && !l.fits(entry, now)
	}
	if !entry.queued {
		entry.planned = planned
		l.reserve(entry, now)
	}
	return entry.queued
}

// forget drops all that is kept for a Stage that has ended or is gone.
func (l *loopLists) forget(key client.ObjectKey) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.entries, key)
}

// progressOf counts one for each item that has begun, and one more for each that has ended.
func progressOf(tally *v1alpha1.LoopStatus) int32 {
	if tally == nil {
		return 0
	}
	return tally.Active + 2*loop.CountEnded(tally)
}

// mayWait reports whether a loop has yet to begin. One that is cancelled needs its list at once, in order to end.
func mayWait(stage *v1alpha1.Stage) bool {
	return stage.Status.Loop == nil && stage.Spec.Cancel == "" && stage.DeletionTimestamp == nil
}

// fits reports whether a loop may begin. Half of the capacity is kept for the first large list of each namespace.
func (l *loopLists) fits(entry *listEntry, now time.Time) bool {
	if entry.size <= smallList {
		return true
	}
	used, limit := int64(0), l.capacity
	for _, other := range l.entries {
		neighbour := other.key.Namespace == entry.key.Namespace
		if neighbour && other.queued && queueOrder(other, entry) < 0 {
			return false
		}
		if other.counts() && now.Sub(other.progressAt) < stalledAfter {
			used += other.size
			if neighbour {
				limit = l.capacity / 2
			}
		}
	}
	return used == 0 || used+entry.size <= limit
}

func (e *listEntry) counts() bool { return e.reserved && e.size > smallList }

func queueOrder(a, b *listEntry) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), a.startedAt.Compare(b.startedAt), cmp.Compare(a.uid, b.uid))
}

// reserve makes room for a list, by dropping those of the loops that have stood still for longest.
func (l *loopLists) reserve(entry *listEntry, now time.Time) {
	if entry.progressAt.IsZero() {
		entry.progressAt = now
	}
	entry.queued, entry.reserved = false, true
	if !entry.counts() {
		return
	}
	var others []*listEntry
	for _, other := range l.entries {
		if other != entry && other.counts() {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(a, b *listEntry) int { return b.progressAt.Compare(a.progressAt) })
	used := entry.size
	for _, other := range others {
		used += other.size
		if used > l.capacity {
			other.planned, other.reserved = nil, false
		}
	}
}

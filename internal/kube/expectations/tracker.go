// Package expectations decides whether an object from the cache may be acted on. The cache can lag, and
// work launched from an out-of-date object could run twice.
package expectations

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/internal/kube/summarycache"
)

// remembered is how many objects' last writes are kept. Forgetting one costs a refused write at most.
const remembered = 8192

// Tracker reads and writes the objects of one kind. Whenever it answers false without an
// error, a watch event for the object is on its way, so the caller need not requeue.
type Tracker struct {
	client client.Client
	live   client.Reader
	// writes maps a UID to its last write, and births a key to its *birth.
	writes, births *lru.Cache
}

type write struct {
	replaced string
	at       time.Time
}

// New returns a guard that reads through cached, and checks against live.
func New(cached client.Client, live client.Reader) *Tracker {
	return &Tracker{client: cached, live: live, writes: lru.New(remembered), births: lru.New(remembered)}
}

// GetCurrent reads an object from the cache. It answers false if there is none, or if the cache still
// holds the version that the last WriteStatus replaced.
func (g *Tracker) GetCurrent(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) (bool, error) {
	if err := g.client.Get(ctx, key, object, options...); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return g.lastWrite(object).replaced != object.GetResourceVersion(), nil
}

// IsLatest asks the API server whether the object is its latest version.
func (g *Tracker) IsLatest(ctx context.Context, object client.Object) (bool, error) {
	if g.justMade(object) {
		return true, nil
	}
	kind, err := g.client.GroupVersionKindFor(object)
	if err != nil {
		return false, err
	}
	var latest metav1.PartialObjectMetadata
	latest.SetGroupVersionKind(kind)
	err = g.live.Get(ctx, client.ObjectKeyFromObject(object), &latest)
	return err == nil && latest.ResourceVersion == object.GetResourceVersion(), client.IgnoreNotFound(err)
}

// WriteStatus stores the object's status, unless the object has changed since it was read.
func (g *Tracker) WriteStatus(ctx context.Context, object client.Object) (bool, error) {
	if summarycache.IsSummary(object) {
		return false, fmt.Errorf("writing the status of %s: it is only a summary of the stored one", object.GetName())
	}
	replaced := object.GetResourceVersion()
	err := g.client.Status().Update(ctx, object)
	if apierrors.IsConflict(err) {
		return false, nil
	}
	if err == nil && object.GetResourceVersion() != replaced {
		g.writes.Add(object.GetUID(), write{replaced: replaced, at: time.Now()})
	}
	return err == nil, client.IgnoreNotFound(err)
}

// LastWriteTime returns when this process last wrote the object's status, or the zero time.
func (g *Tracker) LastWriteTime(object client.Object) time.Time { return g.lastWrite(object).at }

func (g *Tracker) lastWrite(object client.Object) write {
	value, _ := g.writes.Get(object.GetUID())
	last, _ := value.(write)
	return last
}

// RequeueAt asks for another reconcile at the earliest of the times. Zero times do not count.
func RequeueAt(times ...time.Time) reconcile.Result {
	var result reconcile.Result
	for _, at := range times {
		if wait := max(time.Until(at), time.Millisecond); !at.IsZero() && (result.RequeueAfter == 0 || wait < result.RequeueAfter) {
			result.RequeueAfter = wait
		}
	}
	return result
}

// Package expectations keeps a reconciler from acting on a stale object. The cache can lag behind the API server, and
// work that is started from an old version of an object could run twice.
//
// Like the expectations of Kubernetes' own controllers, a Tracker remembers the writes that the cache has yet to show.
// The manager's reconcilers and the agent read and write through one.
package expectations

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/kube/summarycache"
)

// maxTracked is how many objects' writes are remembered. At worst, forgetting one costs a write that conflicts.
const maxTracked = 8192

// Tracker reads and writes the objects of one kind. When one of its methods returns false without an error, a watch
// event for the object is on its way, so the caller does not need to requeue.
type Tracker struct {
	client    client.Client
	apiReader client.Reader
	clock     clock.PassiveClock
	// statusWrites maps an object's UID to its last statusWrite.
	statusWrites *lru.Cache
	// creates maps an object's key to its *pendingCreate.
	creates *lru.Cache
}

type statusWrite struct {
	// replacedVersion is the resourceVersion that the object had before the write.
	replacedVersion string
	writtenAt       time.Time
}

// New returns a Tracker that reads and writes through cachedClient, and checks versions with apiReader.
func New(cachedClient client.Client, apiReader client.Reader) *Tracker {
	return &Tracker{
		client:       cachedClient,
		apiReader:    apiReader,
		clock:        clock.RealClock{},
		statusWrites: lru.New(maxTracked),
		creates:      lru.New(maxTracked),
	}
}

// WithClock replaces the real clock in a new Tracker, and returns the Tracker.
func (t *Tracker) WithClock(clk clock.PassiveClock) *Tracker {
	t.clock = clk
	return t
}

// GetCurrent reads an object from the cache. It returns false if the object does not exist, or if the cache still
// holds the version that the last WriteStatus replaced.
func (t *Tracker) GetCurrent(
	ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption,
) (bool, error) {
	err := t.client.Get(ctx, key, object, options...)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading %s: %w", key.Name, err)
	}
	return t.lastWrite(object).replacedVersion != object.GetResourceVersion(), nil
}

// IsLatest asks the API server whether the object is the latest version. Call it before starting any work.
func (t *Tracker) IsLatest(ctx context.Context, object client.Object) (bool, error) {
	if t.useCreateResponse(object) {
		return true, nil
	}
	kind, err := t.client.GroupVersionKindFor(object)
	if err != nil {
		return false, err
	}
	var latest metav1.PartialObjectMetadata
	latest.SetGroupVersionKind(kind)
	err = t.apiReader.Get(ctx, client.ObjectKeyFromObject(object), &latest)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("checking the version of %s %s: %w", kind.Kind, object.GetName(), err)
	}
	return latest.ResourceVersion == object.GetResourceVersion(), nil
}

// WriteStatus stores the object's status. It returns false if the object has changed or gone since it was read.
func (t *Tracker) WriteStatus(ctx context.Context, object client.Object) (bool, error) {
	if summarycache.IsSummary(object) {
		return false, fmt.Errorf("writing the status of %s: it is only a summary of the stored one", object.GetName())
	}
	replacedVersion := object.GetResourceVersion()
	err := t.client.Status().Update(ctx, object)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("writing the status of %s: %w", object.GetName(), err)
	}
	// A write that changes nothing keeps the version, and causes no watch event.
	if object.GetResourceVersion() != replacedVersion {
		t.statusWrites.Add(object.GetUID(), statusWrite{replacedVersion: replacedVersion, writtenAt: t.clock.Now()})
	}
	return true, nil
}

// LastWriteTime returns when this Tracker last wrote the object's status, or the zero time.
func (t *Tracker) LastWriteTime(object client.Object) time.Time { return t.lastWrite(object).writtenAt }

func (t *Tracker) lastWrite(object client.Object) statusWrite {
	value, _ := t.statusWrites.Get(object.GetUID())
	write, _ := value.(statusWrite)
	return write
}

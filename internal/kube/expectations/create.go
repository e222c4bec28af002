package expectations

import (
	"context"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// createValidity is how long the response to a create counts as proof that an object is the latest version. It is far
// shorter than a change of leader takes, so no other manager can have acted on the object in the meantime.
const createValidity = time.Second

// pendingCreate is a create request that is in flight, or has just returned.
type pendingCreate struct {
	sentAt time.Time
	// returned is closed when the request returns.
	returned chan struct{}
	// version is the new object's resourceVersion. It is empty if the create failed.
	version string
	// isUsed is true once the response has replaced a request by IsLatest.
	isUsed atomic.Bool
}

// Create creates an object of the Tracker's kind, and returns the API server's error as it is.
// The response saves a request in the first IsLatest for that object.
func (t *Tracker) Create(ctx context.Context, object client.Object) error {
	create := &pendingCreate{sentAt: t.clock.Now(), returned: make(chan struct{})}
	defer close(create.returned)
	t.creates.Add(client.ObjectKeyFromObject(object), create)
	if err := t.client.Create(ctx, object); err != nil {
		return err
	}
	create.version = object.GetResourceVersion()
	return nil
}

// ExpectedUntil returns the time by which an object that Create has just made should be in the cache. Creating it
// again before then would only fail. It returns the zero time if there is no such object.
func (t *Tracker) ExpectedUntil(key client.ObjectKey) time.Time {
	if create := t.recentCreate(key); create != nil {
		return create.sentAt.Add(createValidity)
	}
	return time.Time{}
}

// useCreateResponse reports whether the object is the version that Create has just returned.
// It returns true only once for each create.
func (t *Tracker) useCreateResponse(object client.Object) bool {
	create := t.recentCreate(client.ObjectKeyFromObject(object))
	if create == nil || create.version != object.GetResourceVersion() {
		return false
	}
	wasUsed := create.isUsed.Swap(true)
	return !wasUsed
}

// recentCreate returns the object's create if it succeeded and was sent within createValidity, or nil.
// It waits for a request that is still in flight, because the watch event can arrive before the response.
func (t *Tracker) recentCreate(key client.ObjectKey) *pendingCreate {
	value, found := t.creates.Get(key)
	if !found {
		return nil
	}
	create := value.(*pendingCreate)
	select {
	case <-create.returned:
		if create.version != "" && t.clock.Since(create.sentAt) < createValidity {
			return create
		}
	case <-time.After(createValidity - t.clock.Since(create.sentAt)):
	}
	return nil
}

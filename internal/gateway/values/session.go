package values

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"time"

	"cel.dev/cel-go/common/types/ref"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/spec/expr"
)

// How long an outage is waited out.
const (
	forever = time.Duration(math.MaxInt64)
	// A stage can do without its cache entry, by running.
	cachePatience = 15 * time.Second
)

// ErrPending is the answer while a request is under way.
var ErrPending = errors.New("waiting for the gateway")

// Session is an expr.ValueStore for one decision. Whatever has been decided while Waiting is not nil rests on
// a value that has not come, and must be thrown away. It is for one goroutine at a time.
type Session struct {
	keeper *AsyncStore
	waiter reconcile.Request
	place  protocol.Scope
	// FailOnOutage has an outage fail a request, for work that is being cancelled.
	FailOnOutage bool

	waiting *v1alpha1.State
	// has lists the keys of the large values that have come.
	has []string
}

// NewSession returns a shelf on behalf of an object, which is reconciled when there is news.
func (k *AsyncStore) NewSession(waiter client.Object, shelf v1alpha1.StorageScope) *Session {
	return &Session{keeper: k, waiter: reconcile.Request{NamespacedName: client.ObjectKeyFromObject(waiter)}, place: ResolveScope(waiter.GetNamespace(), shelf)}
}

// Waiting returns nil unless something has been asked for that has not come. The state has a message
// only if the gateway is down.
func (v *Session) Waiting() *v1alpha1.State { return v.waiting }

func (v *Session) get(key string, patience time.Duration, try ask) answer {
	r := v.keeper.get(v.key(key), v.waiter, retryPause, try)
	switch {
	case r.done:
		return r.answer
	case r.outage != nil && (v.FailOnOutage || time.Since(r.since) > patience):
		return answer{err: r.outage}
	case r.outage != nil:
		v.waiting = &v1alpha1.State{Reason: v1alpha1.ReasonGateway, Message: "waiting, since " + r.outage.Error()}
	case v.waiting == nil:
		v.waiting = &v1alpha1.State{}
	}
	return answer{err: ErrPending}
}

func (v *Session) key(request string) string { return fmt.Sprint(v.place, request) }

// getLarge is get for a request that has a value of so many bytes in memory.
func (v *Session) getLarge(key string, size int64, try ask) answer {
	// The size in a reference cannot be trusted. One that is over the limit is refused before anything is read.
	if !v.keeper.reserve(v.key(key), min(max(size, 0), expr.MaxValueSize), v.waiter, v.has) {
		v.waiting = new(memory.WaitState)
		return answer{err: ErrPending}
	}
	got := v.get(key, forever, try)
	if got.err == nil {
		v.has = append(v.has, v.key(key))
	}
	return got
}

// Limiter implements expr.ValueStore.
func (v *Session) Limiter() *expr.Limiter { return v.keeper.limiter }

// Load implements expr.ValueStore.
func (v *Session) Load(stored v1alpha1.ValueRef) (ref.Val, error) {
	got := v.getLarge(fmt.Sprint("load ", stored), stored.Size, func(ctx context.Context, c *gatewayclient.Client) (got answer) {
		got.value, got.err = load(ctx, c, v.place, stored, v.Limiter())
		return got
	})
	return got.value, got.err
}

// Save implements expr.ValueStore.
func (v *Session) Save(data []byte) (v1alpha1.Blob, error) {
	key := fmt.Sprintf("save %x", sha256.Sum256(data))
	got := v.getLarge(key, int64(len(data)), func(ctx context.Context, c *gatewayclient.Client) (got answer) {
		got.blob, got.err = c.PutBytes(ctx, v.place, data)
		return got
	})
	return v1alpha1.Blob(got.blob), got.err
}

// GetCacheEntry returns the cache entry that a launch can use, or nil.
func (v *Session) GetCacheEntry(launch, hash string, maxAge time.Duration) (*protocol.CacheEntry, error) {
	got := v.get("recall "+launch, cachePatience, func(ctx context.Context, c *gatewayclient.Client) (got answer) {
		got.entry, got.err = c.LookupCacheEntry(ctx, v.place, hash, maxAge)
		return got
	})
	return got.entry, got.err
}

// PutCacheEntry stores the cache entry of a launch.
func (v *Session) PutCacheEntry(launch, hash string, entry protocol.CacheEntry) error {
	return v.get("remember "+launch, cachePatience, func(ctx context.Context, c *gatewayclient.Client) answer {
		return answer{err: c.PutCacheEntry(ctx, v.place, hash, entry)}
	}).err
}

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

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/spec/expr"
)

// How long a request waits for an outage of the gateway to end, before it fails.
const (
	// forever is for values, because the work cannot go on without them.
	forever = time.Duration(math.MaxInt64)
	// cacheOutageTimeout is for cache entries. A stage can do without its entry, by running.
	cacheOutageTimeout = 15 * time.Second
)

// ErrPending is what a Session's requests return while they are in progress.
var ErrPending = errors.New("waiting for the gateway")

// PendingError says that a decision needs something that has not arrived. The AsyncStore requeues the object when
// there is news.
type PendingError struct {
	// State has the reason and the message to show in the object's status, if the gateway is down or the manager is
	// short of memory. It is empty for an ordinary transfer, which is too short to be worth a status write.
	v1alpha1.State
}

func (e *PendingError) Error() string { return ErrPending.Error() }

func (e *PendingError) Unwrap() error { return ErrPending }

// Session is an expr.ValueStore for one decision of a reconciler. It never blocks, and is not safe for concurrent use.
//
// A value that has not arrived makes the expression that reads it fail, and the code in between may turn that into a
// failed stage or a default value. So, as with bufio.Scanner, the caller must check Err afterwards. If Err is not
// nil, it must discard what it has worked out. It works that out again in the next reconcile, with a new Session.
type Session struct {
	// FailOnOutage makes requests fail while the gateway is down, instead of waiting. It is for work that is being
	// cancelled.
	FailOnOutage bool

	store *AsyncStore
	// waiter is the object to requeue.
	waiter client.ObjectKey
	scope  protocol.Scope

	pending *PendingError
	// receivedKeys lists the keys of the large values that have arrived.
	receivedKeys []string
}

// NewSession returns a Session that saves values in a scope, and requeues waiter when one of its requests has ended.
func (s *AsyncStore) NewSession(waiter client.Object, scope v1alpha1.StorageScope) *Session {
	return &Session{
		store:  s,
		waiter: client.ObjectKeyFromObject(waiter),
		scope:  ResolveScope(waiter.GetNamespace(), scope),
	}
}

// Err returns a *PendingError if any request of this Session has returned ErrPending, and otherwise nil.
func (s *Session) Err() error {
	if s.pending == nil {
		return nil
	}
	return s.pending
}

// Limiter implements expr.ValueStore.
func (s *Session) Limiter() *expr.Limiter { return s.store.limiter }

// Load implements expr.ValueStore.
func (s *Session) Load(stored v1alpha1.ValueRef) (ref.Val, error) {
	load := func(ctx context.Context, gateway *gatewayclient.Client) response {
		value, err := NewBlockingStore(ctx, gateway, s.scope).WithLimiter(s.Limiter()).Load(stored)
		return response{value: value, err: err}
	}
	loaded := s.fetchLarge(fmt.Sprint("load ", stored), stored.Size, load)
	return loaded.value, loaded.err
}

// Save implements expr.ValueStore.
func (s *Session) Save(data []byte) (v1alpha1.Blob, error) {
	save := func(ctx context.Context, gateway *gatewayclient.Client) response {
		blob, err := gateway.PutBytes(ctx, s.scope, data)
		return response{blob: blob, err: err}
	}
	saved := s.fetchLarge(fmt.Sprintf("save %x", sha256.Sum256(data)), int64(len(data)), save)
	return v1alpha1.Blob(saved.blob), saved.err
}

// GetCacheEntry returns the cache entry for a hash, or nil if there is none that is newer than maxAge. The answer is
// kept for one launch, which requestID names, so that a later launch looks again.
func (s *Session) GetCacheEntry(requestID, hash string, maxAge time.Duration) (*protocol.CacheEntry, error) {
	lookUp := func(ctx context.Context, gateway *gatewayclient.Client) response {
		entry, err := gateway.LookupCacheEntry(ctx, s.scope, hash, maxAge)
		return response{entry: entry, err: err}
	}
	found := s.fetch("get entry "+requestID, cacheOutageTimeout, lookUp)
	return found.entry, found.err
}

// PutCacheEntry stores the cache entry for a hash. requestID names the launch that the entry comes from.
func (s *Session) PutCacheEntry(requestID, hash string, entry protocol.CacheEntry) error {
	put := func(ctx context.Context, gateway *gatewayclient.Client) response {
		return response{err: gateway.PutCacheEntry(ctx, s.scope, hash, entry)}
	}
	return s.fetch("put entry "+requestID, cacheOutageTimeout, put).err
}

// fetch returns the response to a request, or ErrPending. The name identifies the request within the scope.
func (s *Session) fetch(name string, outageTimeout time.Duration, call gatewayCall) response {
	result := s.store.fetch(s.keyOf(name), s.waiter, minRetryDelay, call)
	outage := result.FirstErr
	switch {
	case result.Succeeded():
		return result.Value
	case outage != nil && (s.FailOnOutage || time.Since(result.FailingSince) > outageTimeout):
		return response{err: outage}
	case outage != nil:
		s.pending = &PendingError{State: v1alpha1.State{
			Reason:  v1alpha1.ReasonGateway,
			Message: "waiting, since " + outage.Error(),
		}}
	case s.pending == nil:
		s.pending = &PendingError{}
	}
	return response{err: ErrPending}
}

// fetchLarge is fetch for a request that keeps a value of the given size in memory.
func (s *Session) fetchLarge(name string, size int64, call gatewayCall) response {
	key := s.keyOf(name)
	// The size in a reference cannot be trusted. A value that is over the limit is refused before it is read.
	size = min(max(size, 0), expr.MaxValueSize)
	if !s.store.reserve(key, size, s.waiter, s.receivedKeys) {
		s.pending = &PendingError{State: memory.WaitState}
		return response{err: ErrPending}
	}
	fetched := s.fetch(name, forever, call)
	if fetched.err == nil {
		s.receivedKeys = append(s.receivedKeys, key)
	}
	return fetched
}

// keyOf returns a request's key in the AsyncStore. It includes the scope, so that no namespace gets another's answer.
func (s *Session) keyOf(name string) string {
	return fmt.Sprint(s.scope, name)
}

package values

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/async"
	"windlass.dev/windlass/internal/spec/expr"
)

const (
	maxConcurrentRequests = 16
	requestTimeout        = 2 * time.Minute
	// minRetryDelay is the shortest delay before a request that met an outage is made again.
	minRetryDelay = time.Second
)

// These constants bound the memory for responses. Sizes are those of the values' text.
const (
	// idleTimeout is how long a response stays in memory after a reconciler last asked for it.
	idleTimeout = 30 * time.Second
	// Above softLimitBytes, a large value that has been read is dropped after only shortIdleTimeout.
	softLimitBytes   = 64 << 20
	shortIdleTimeout = 2 * time.Second
	// Above hardLimitBytes, a Session must wait before it can ask for its first large value.
	hardLimitBytes = 96 << 20
)

var errNoGateway = errors.New("no gateway is configured")

// AsyncStore makes one controller's requests to the gateway in the background, and keeps the responses for a while.
// Add it to that controller with WatchesRawSource, so that it can requeue the objects that wait for a response.
type AsyncStore struct {
	endpoint gatewayclient.Endpoint
	limiter  *expr.Limiter
	waker    *async.Waker
	// fetcher makes the requests. Its errors are the outages. Any other error is final, and is part of the response.
	fetcher *async.Fetcher[string, response]
	// lastRecordAnswer is when the gateway last confirmed a record or reported a backlog, in Unix nanoseconds.
	lastRecordAnswer atomic.Int64

	mutex sync.Mutex
	// usage has an entry for each key in the fetcher, so that responses can be dropped when they are no longer used.
	usage map[string]*responseUsage
	// usedBytes is the sum of the sizes in usage.
	usedBytes int64
	// waitingForMemory holds the objects to requeue once usedBytes is under the hard limit.
	waitingForMemory sets.Set[client.ObjectKey]
	// client is the gateway client that trusts caBundle.
	client   *gatewayclient.Client
	caBundle []byte
}

// gatewayCall makes one request to the gateway.
type gatewayCall func(context.Context, *gatewayclient.Client) response

// response has the one field that its request asked for, or an error.
type response struct {
	value    ref.Val
	blob     protocol.Blob
	entry    *protocol.CacheEntry
	outcomes *history.Outcomes
	err      error
}

// responseUsage says how much memory a response takes, and whether it is still in use.
type responseUsage struct {
	// size is that of the value that is loaded or saved. It is zero for other requests.
	size int64
	// wasRead is true once a reconciler has received the response.
	wasRead bool
	// lastRequested is when a reconciler last asked for the response.
	lastRequested time.Time
}

// NewAsyncStore returns an AsyncStore for a gateway.
func NewAsyncStore(endpoint gatewayclient.Endpoint) *AsyncStore {
	waker := &async.Waker{}
	options := async.Options{Waker: waker, MaxConcurrent: maxConcurrentRequests}
	return &AsyncStore{
		endpoint:         endpoint,
		waker:            waker,
		fetcher:          async.NewFetcher[string, response](options),
		usage:            map[string]*responseUsage{},
		waitingForMemory: sets.New[client.ObjectKey](),
	}
}

// WithLimiter makes the store, and the expressions that use its sessions, wait for limiter. It returns the store.
func (s *AsyncStore) WithLimiter(limiter *expr.Limiter) *AsyncStore {
	s.limiter = limiter
	return s
}

// String names the source in the controller's log, which would otherwise print its fields.
func (s *AsyncStore) String() string { return "responses from the gateway" }

// Start implements source.Source. A controller calls it before it reconciles anything.
func (s *AsyncStore) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go wait.UntilWithContext(ctx, func(context.Context) {
		for waiter := range s.dropIdleResponses() {
			queue.Add(reconcile.Request{NamespacedName: waiter})
		}
	}, shortIdleTimeout/2)
	return s.waker.Start(ctx, queue)
}

// Client returns a client for the gateway. It makes a new one when the gateway's CA bundle has changed.
func (s *AsyncStore) Client() (*gatewayclient.Client, error) {
	if s.endpoint.Address == "" {
		return nil, errNoGateway
	}
	caBundle, err := s.endpoint.CABundle()
	if err != nil {
		return nil, &gatewayclient.UnavailableError{Cause: err}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.client == nil || !bytes.Equal(caBundle, s.caBundle) {
		s.client = gatewayclient.New(s.endpoint.Address, caBundle, s.endpoint.Token)
		s.caBundle = caBundle
	}
	return s.client, nil
}

// fetch returns the state of the request with a key, without waiting. Unless the result has succeeded, the call is in
// progress, and the waiter is requeued when it ends.
//
// A call that meets an outage is repeated by the next fetch, so only for as long as an object needs it. The delay
// before that grows with the length of the outage, up to maxRetryDelay.
func (s *AsyncStore) fetch(
	key string, waiter client.ObjectKey, maxRetryDelay time.Duration, call gatewayCall,
) async.Result[response] {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	result := s.fetcher.Fetch(async.Request[string, response]{
		Key:    key,
		Waiter: waiter,
		Call: func(ctx context.Context) (response, error) {
			received := s.callGateway(ctx, call)
			if gatewayclient.IsUnavailable(received.err) {
				return response{}, received.err
			}
			return received, nil
		},
		RetryDelay: func(last async.Result[response]) time.Duration {
			return min(max(minRetryDelay, time.Since(last.FailingSince)/4), maxRetryDelay)
		},
	})

	usage := s.usage[key]
	if usage == nil {
		usage = &responseUsage{}
		s.usage[key] = usage
	}
	usage.wasRead = result.Succeeded()
	// Asking again does not keep a refusal in memory, because its cause may have been fixed in the meantime.
	if result.Value.err == nil {
		usage.lastRequested = time.Now()
	}
	return result
}

func (s *AsyncStore) callGateway(ctx context.Context, call gatewayCall) response {
	gateway, err := s.Client()
	if err != nil {
		return response{err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return call(ctx, gateway)
}

// reserve reports whether there is memory for a large value. If there is not, the waiter is requeued when there may be.
//
// receivedKeys lists the large values that the same Session already has. Such a Session always gets the rest, and the
// values that it has are kept until then. Otherwise several Sessions could each hold memory that the others wait for.
func (s *AsyncStore) reserve(key string, size int64, waiter client.ObjectKey, receivedKeys []string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.usage[key] == nil {
		if len(receivedKeys) == 0 && s.usedBytes > hardLimitBytes {
			s.waitingForMemory.Insert(waiter)
			return false
		}
		s.usage[key] = &responseUsage{size: size, lastRequested: time.Now()}
		s.usedBytes += size
	}
	if s.fetcher.Peek(key).Succeeded() {
		return true
	}
	// The Session's decision will be made again, and will need the other values again.
	for _, receivedKey := range receivedKeys {
		if usage := s.usage[receivedKey]; usage != nil {
			usage.wasRead = false
		}
	}
	return true
}

// dropIdleResponses frees the responses that no reconciler asks for. It returns the objects that were waiting for
// memory, if there is some now.
func (s *AsyncStore) dropIdleResponses() sets.Set[client.ObjectKey] {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	isOverSoftLimit := s.usedBytes > softLimitBytes
	for key, usage := range s.usage {
		timeout := idleTimeout
		if isOverSoftLimit && usage.size > 0 && usage.wasRead {
			timeout = shortIdleTimeout
		}
		result := s.fetcher.Peek(key)
		idle := min(time.Since(usage.lastRequested), time.Since(result.EndedAt))
		if !result.Running && idle > timeout {
			s.usedBytes -= usage.size
			delete(s.usage, key)
			s.fetcher.Forget(key)
		}
	}

	if s.usedBytes > hardLimitBytes {
		return nil
	}
	waiters := s.waitingForMemory
	s.waitingForMemory = sets.New[client.ObjectKey]()
	return waiters
}

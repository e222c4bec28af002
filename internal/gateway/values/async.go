package values

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/async"
	"windlass.dev/windlass/internal/spec/expr"
)

const (
	maxRequests = 16
	// keepIdle is how long an answer that nobody asks for stays in memory.
	keepIdle = 30 * time.Second
	// While the values in memory have more than roomy bytes of text, that is only keepCrowded.
	roomy, keepCrowded = 64 << 20, 2 * time.Second
	// While they have more than full bytes, a decision that has no large value yet must wait to get one.
	full = 96 << 20
	// retryPause is the least pause before a request that met an outage is made again.
	retryPause  = time.Second
	requestTime = 2 * time.Minute
)

var errNoGateway = errors.New("no gateway is configured")

// AsyncStore makes one controller's requests to the gateway in the background. It is a source of that
// controller.
type AsyncStore struct {
	endpoint gatewayclient.Endpoint
	waker    *async.Waker
	limiter  *expr.Limiter
	// fetcher makes the requests. Its errors are the outages; any other error is final, and is part of the answer.
	fetcher *async.Fetcher[string, answer]

	mutex sync.Mutex
	// requests has an entry for each key that is in use, so that answers can be dropped when they are not.
	requests map[string]*usage
	// held is the sum of the requests' sizes, and crowdedOut those who wait for it to shrink.
	held       int64
	crowdedOut sets.Set[reconcile.Request]
	// client trusts authority.
	client    *gatewayclient.Client
	authority []byte
}

// ask is one try at a request.
type ask func(context.Context, *gatewayclient.Client) answer

// answer has the field that its request asked for, or an error.
type answer struct {
	value    ref.Val
	blob     protocol.Blob
	entry    *protocol.CacheEntry
	outcomes *history.Outcomes
	err      error
}

// request is the state of one request to the gateway.
type request struct {
	// answer is set if done is true.
	answer
	done bool
	// outage is the first error of an ongoing outage, since is when that was, and latest is its most recent error.
	outage error
	since  time.Time
	latest error
}

// usage says how much memory an answer takes, and whether it is still in use.
type usage struct {
	// size is the length of the text of the value that is loaded or saved.
	size int64
	// read is true once a reconciler has received the answer.
	read bool
	// lastAsked is when a reconciler last asked for the answer.
	lastAsked time.Time
}

// NewAsyncStore returns an AsyncStore for a gateway.
func NewAsyncStore(endpoint gatewayclient.Endpoint) *AsyncStore {
	waker := &async.Waker{}
	return &AsyncStore{
		endpoint:   endpoint,
		waker:      waker,
		fetcher:    async.NewFetcher[string, answer](async.Options{Waker: waker, MaxConcurrent: maxRequests}),
		requests:   map[string]*usage{},
		crowdedOut: sets.New[reconcile.Request](),
	}
}

// WithLimiter makes the store, and the expressions that use its sessions, wait for limiter. It returns the store.
func (k *AsyncStore) WithLimiter(limiter *expr.Limiter) *AsyncStore {
	k.limiter = limiter
	return k
}

// String names the source in the controller's log, which would otherwise print its fields.
func (k *AsyncStore) String() string { return "the gateway's answers" }

// Start implements source.Source. A controller calls it before it reconciles anything.
func (k *AsyncStore) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go wait.UntilWithContext(ctx, func(context.Context) {
		for waiter := range k.forget() {
			queue.Add(waiter)
		}
	}, keepCrowded/2)
	return k.waker.Start(ctx, queue)
}

// forget drops the answers that are no longer asked for, and returns those who waited for the room.
func (k *AsyncStore) forget() (woken sets.Set[reconcile.Request]) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	crowded := k.held > roomy
	for key, r := range k.requests {
		result := k.fetcher.Peek(key)
		idle := min(time.Since(r.lastAsked), time.Since(result.EndedAt))
		if !result.Running && (idle > keepIdle || crowded && r.size > 0 && r.read && idle > keepCrowded) {
			k.held -= r.size
			delete(k.requests, key)
			k.fetcher.Forget(key)
		}
	}
	if k.held <= full {
		woken, k.crowdedOut = k.crowdedOut, sets.New[reconcile.Request]()
	}
	return woken
}

// reserve reports whether there is room for a large value. If not, the waiter is reconciled when there may be.
// has lists the large values that the same decision has got. A decision that has some gets the rest in any case, and
// those that it has are kept meanwhile. Otherwise several decisions could each hold what the others wait for.
func (k *AsyncStore) reserve(key string, size int64, waiter reconcile.Request, has []string) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	r := k.requests[key]
	if r == nil && has == nil && k.held > full {
		k.crowdedOut.Insert(waiter)
		return false
	}
	if r == nil {
		k.requests[key] = &usage{size: size, lastAsked: time.Now()}
		k.held += size
	}
	if k.fetcher.Peek(key).Succeeded() {
		return true
	}
	for _, otherKey := range has {
		if needed := k.requests[otherKey]; needed != nil {
			needed.read = false
		}
	}
	return true
}

func (k *AsyncStore) try(ctx context.Context, try ask) answer {
	client, err := k.Client()
	if err != nil {
		return answer{err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	return try(ctx, client)
}

// Client returns a client for the gateway, which trusts its current authority.
func (k *AsyncStore) Client() (*gatewayclient.Client, error) {
	if k.endpoint.Address == "" {
		return nil, errNoGateway
	}
	authority, err := k.endpoint.CABundle()
	if err != nil {
		return nil, &gatewayclient.UnavailableError{Cause: err}
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.client == nil || !bytes.Equal(authority, k.authority) {
		k.client, k.authority = gatewayclient.New(k.endpoint.Address, authority, k.endpoint.Token), authority
	}
	return k.client, nil
}

// get returns a copy of where a request stands. Unless it is done, a try is under way, at whose end
// the waiter is reconciled. So a request is tried again only for as long as someone asks for it, after
// a pause that grows with the outage, up to maxPause.
func (k *AsyncStore) get(key string, waiter reconcile.Request, maxPause time.Duration, try ask) request {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	result := k.fetcher.Fetch(async.Request[string, answer]{
		Key:    key,
		Waiter: waiter.NamespacedName,
		Call: func(ctx context.Context) (answer, error) {
			got := k.try(ctx, try)
			if gatewayclient.IsUnavailable(got.err) {
				return answer{}, got.err
			}
			return got, nil
		},
		RetryDelay: func(last async.Result[answer]) time.Duration {
			return min(max(retryPause, time.Since(last.FailingSince)/4), maxPause)
		},
	})

	if k.requests[key] == nil {
		k.requests[key] = &usage{}
	}
	k.requests[key].read = result.Succeeded()
	// Asking does not keep a refusal in memory, because its cause may be fixed in the meantime.
	if result.Value.err == nil {
		k.requests[key].lastAsked = time.Now()
	}
	return request{
		answer: result.Value,
		done:   result.Succeeded(),
		outage: result.FirstErr,
		since:  result.FailingSince,
		latest: result.Err,
	}
}

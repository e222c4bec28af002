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
	slots    chan struct{}

	mutex    sync.Mutex
	requests map[string]*request
	// held is the sum of the requests' sizes, and crowdedOut those who wait for it to shrink.
	held       int64
	crowdedOut sets.Set[reconcile.Request]
	// client trusts authority.
	client    *gatewayclient.Client
	authority []byte
	// launch is set by Start.
	launch func(*request, time.Duration, ask)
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

type request struct {
	answer
	// size is that of the text of the value that is loaded or saved.
	size int64
	// read says that someone has had the answer.
	done, read bool
	// outage is the first failure of those that may clear, and since is when that was.
	outage error
	since  time.Time
	// latest is the error of the last try.
	latest error
	asked  time.Time
	// waiters is nil unless a try is under way.
	waiters sets.Set[reconcile.Request]
}

// NewAsyncStore returns the Keeper of a gateway.
func NewAsyncStore(endpoint gatewayclient.Endpoint) *AsyncStore {
	return &AsyncStore{
		endpoint: endpoint, slots: make(chan struct{}, maxRequests),
		requests: map[string]*request{}, crowdedOut: sets.New[reconcile.Request](),
	}
}

// String names the source in the controller's log, which would otherwise print its fields.
func (k *AsyncStore) String() string { return "the gateway's answers" }

// Start implements source.Source. A controller calls it before it reconciles anything.
func (k *AsyncStore) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.launch = func(r *request, pause time.Duration, try ask) {
		time.Sleep(pause)
		for waiter := range k.finish(r, k.try(ctx, try)) {
			queue.Add(waiter)
		}
	}
	go wait.UntilWithContext(ctx, func(context.Context) {
		for waiter := range k.forget() {
			queue.Add(waiter)
		}
	}, keepCrowded/2)
	return nil
}

// forget drops the answers that are no longer asked for, and returns those who waited for the room.
func (k *AsyncStore) forget() (woken sets.Set[reconcile.Request]) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	crowded := k.held > roomy
	for key, r := range k.requests {
		idle := time.Since(r.asked)
		if r.waiters == nil && (idle > keepIdle || crowded && r.size > 0 && r.read && idle > keepCrowded) {
			k.held -= r.size
			delete(k.requests, key)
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
		r = &request{size: size, asked: time.Now()}
		k.requests[key] = r
		k.held += size
	}
	for i := 0; i < len(has) && !r.done; i++ {
		if needed := k.requests[has[i]]; needed != nil {
			needed.read = false
		}
	}
	return true
}

func (k *AsyncStore) try(ctx context.Context, try ask) answer {
	k.slots <- struct{}{}
	defer func() { <-k.slots }()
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

// finish stores the answer to a try, and returns those who wait for it.
func (k *AsyncStore) finish(r *request, got answer) (waiters sets.Set[reconcile.Request]) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	waiters, r.waiters, r.asked = r.waiters, nil, time.Now()
	if r.latest = got.err; !gatewayclient.IsUnavailable(got.err) {
		r.answer, r.done = got, true
	} else if r.outage == nil {
		r.outage, r.since = got.err, time.Now()
	}
	return waiters
}

// get returns a copy of where a request stands. Unless it is done, a try is under way, at whose end
// the waiter is reconciled. So a request is tried again only for as long as someone asks for it, after
// a pause that grows with the outage, up to maxPause.
func (k *AsyncStore) get(key string, waiter reconcile.Request, maxPause time.Duration, try ask) request {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	r := k.requests[key]
	if r == nil {
		r = &request{}
		k.requests[key] = r
	}
	// A refusal is not kept fresh, since its cause may be mended.
	if r.err == nil {
		r.asked = time.Now()
	}
	if r.read = r.done; r.done {
		return *r
	}
	if r.waiters == nil {
		var pause time.Duration
		if r.waiters = sets.New[reconcile.Request](); r.outage != nil {
			pause = min(max(retryPause, time.Since(r.since)/4), maxPause)
		}
		go k.launch(r, pause, try)
	}
	r.waiters.Insert(waiter)
	return *r
}

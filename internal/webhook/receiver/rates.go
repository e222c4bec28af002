package receiver

import (
	"net/http"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// A trigger accepts up to burst deliveries at once, and after that perSecond.
const (
	burst     = 60
	perSecond = 1
)

var errTooFast = protocol.Errorf(http.StatusTooManyRequests,
	"the trigger is over its limit of %d deliveries at once and then %d a second: send this one again later",
	burst, perSecond)

// rateLimits limits the deliveries to each trigger, within one replica.
type rateLimits struct {
	mutex sync.Mutex
	// limiters maps a triggerKey to its *rate.Limiter.
	limiters *lru.Cache
}

func newRateLimits() *rateLimits { return &rateLimits{limiters: lru.New(maxTriggers)} }

// allow reports whether the trigger may have another delivery, and if so counts it.
func (r *rateLimits) allow(in trigger.Input) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	limiter, found := r.limiters.Get(triggerKeyOf(in))
	if !found {
		limiter = rate.NewLimiter(perSecond, burst)
		r.limiters.Add(triggerKeyOf(in), limiter)
	}
	return limiter.(*rate.Limiter).AllowN(in.Now, 1)
}

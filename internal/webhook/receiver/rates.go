package receiver

import (
	"net/http"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// A trigger takes burst deliveries at once, and then perSecond.
const (
	burst     = 60
	perSecond = 1
)

var errTooFast = protocol.Errorf(http.StatusTooManyRequests,
	"the trigger is over its limit of %d deliveries at once and then %d a second: send this one again later", burst, perSecond)

// rates holds a *rate.Limiter for each triggerKey.
type rates struct {
	mutex    sync.Mutex
	limiters *lru.Cache
}

func newRates() *rates { return &rates{limiters: lru.New(maxTriggers)} }

// allow counts a delivery, if its trigger may have another.
func (r *rates) allow(in trigger.Input) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	limiter, found := r.limiters.Get(keyOf(in))
	if !found {
		limiter = rate.NewLimiter(perSecond, burst)
		r.limiters.Add(keyOf(in), limiter)
	}
	return limiter.(*rate.Limiter).AllowN(in.Now, 1)
}

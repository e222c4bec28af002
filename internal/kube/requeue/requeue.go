// Package requeue has the errors with which a step of a reconciler says "not now", and the function that turns them
// into a reconcile.Result. All of the manager's reconcilers use it.
//
// A step that cannot go on returns one of three kinds of error, and its callers pass that up like any other:
//
//   - ErrStale: the cache showed an old version of an object. A watch event is on its way, so nothing is requeued.
//   - A *WaitError: the object waits for something. It is reconciled again at a given time, or on the next event.
//   - Any other error is a transient failure, which controller-runtime logs and retries with backoff.
//
// A permanent failure, such as an invalid spec, is not returned to controller-runtime. It goes into the status.
package requeue

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// logLevel is above the level at which decisions are logged, because stale reads and short waits are frequent and
// change nothing.
const logLevel = 4

// ErrStale says that an object from the cache is not the latest version. The watch event for the newer version
// triggers the next reconcile.
var ErrStale = errors.New("the cache is behind the API server")

// WaitError says that a reconcile has stopped early because the object waits for something.
type WaitError struct {
	// For names what the object waits for, such as "its logs to be archived".
	For string
	// Until is when to reconcile the object again. It is zero if a watch event or another source will do that.
	Until time.Time
}

func (w *WaitError) Error() string { return "waiting for " + w.For }

// At returns a wait after which the object is reconciled again at the given time, unless an event comes first.
func At(until time.Time, waitingFor string) error {
	return &WaitError{For: waitingFor, Until: until}
}

// OnEvent returns a wait that needs no timer, because an event will requeue the object.
func OnEvent(waitingFor string) error {
	return &WaitError{For: waitingFor}
}

// StaleUnless turns the results of a call that reports whether an object was the latest version into one error:
//
//	err := requeue.StaleUnless(tracker.WriteStatus(ctx, run))
func StaleUnless(latest bool, err error) error {
	if err == nil && !latest {
		return ErrStale
	}
	return err
}

// Result returns what Reconcile should return, given the error with which its steps ended.
//
// wakeTimes are the times at which the object needs another reconcile even if no event comes, such as its deadlines.
// The earliest one is used, and zero times are ignored. They are dropped after a stale read or a failure, because
// another reconcile follows in any case.
func Result(ctx context.Context, clk clock.PassiveClock, err error, wakeTimes ...time.Time) (reconcile.Result, error) {
	var earliest time.Time
	if wait, ok := errors.AsType[*WaitError](err); ok {
		if logger := log.FromContext(ctx).V(logLevel); logger.Enabled() {
			logger.Info("Reconcile stopped to wait", "for", wait.For)
		}
		earliest = wait.Until
	} else if errors.Is(err, ErrStale) {
		log.FromContext(ctx).V(logLevel).Info("Reconcile stopped at a stale read")
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}

	for _, at := range wakeTimes {
		if !at.IsZero() && (earliest.IsZero() || at.Before(earliest)) {
			earliest = at
		}
	}
	if earliest.IsZero() {
		return reconcile.Result{}, nil
	}
	// A RequeueAfter of zero means "do not requeue", so a time that has passed becomes the shortest delay.
	return reconcile.Result{RequeueAfter: max(earliest.Sub(clk.Now()), time.Millisecond)}, nil
}

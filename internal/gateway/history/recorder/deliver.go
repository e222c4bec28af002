package recorder

import (
	"context"
	"errors"
	"io"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// ExpiryInterval is the time between two deletions of the records that are past their retention.
	ExpiryInterval = 10 * time.Minute

	outagePause = time.Second
)

var errUnopened = errors.New("it has not been opened")

// deliver is the database's one writer. It calls tried once it knows whether the database can be used.
func (r *Recorder) deliver(ctx context.Context, tried func()) {
	defer tried()
	ticker := r.clock.NewTicker(ExpiryInterval)
	defer ticker.Stop()
	for forget := true; ctx.Err() == nil; {
		err := r.open(ctx)
		if tried(); err == nil {
			err = r.spool.drain(r.log, func(run *v1alpha1.WorkflowRun, record io.Reader) error {
				ctx, cancel := context.WithTimeout(ctx, transferTimeout)
				defer cancel()
				namespace, err := r.namespaces.ForObject(ctx, run)
				if err != nil {
					return err
				}
				return r.database.Put(ctx, namespace.UID, run, record)
			})
		}
		// Forgetting is tried after a failure too, since it may make the room that was lacking.
		if forget && r.retention > 0 && r.outage.Load() == nil {
			failure := r.forget(ctx)
			forget, err = failure != nil, errors.Join(err, failure)
		}
		if ctx.Err() != nil {
			return
		}
		wake, retry := r.spool.wake, (<-chan time.Time)(nil)
		if err != nil {
			r.complain(err)
			wake, retry = nil, time.After(outagePause)
		} else if r.trouble.Swap(nil) != nil {
			r.log.Info("Runs are being recorded again")
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-retry:
		case <-ticker.C():
			forget = true
		}
	}
}

// open ends an outage, if the database answers. It may be another one by now, with no tables.
func (r *Recorder) open(ctx context.Context) error {
	if r.outage.Load() == nil && r.trouble.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	err := r.spool.prepare()
	if err == nil {
		err = r.prepareDatabase(ctx)
	}
	if err != nil {
		r.outage.Store(&err)
		return err
	}
	r.outage.Store(nil)
	return nil
}

func (r *Recorder) forget(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	return r.database.DeleteExpired(ctx, r.clock.Now().Add(-r.retention))
}

// fail begins an outage, which deliver is to end.
func (r *Recorder) fail(err error) {
	r.outage.Store(&err)
	r.spool.nudge()
}

// complain logs each new reason why records do not reach the database.
func (r *Recorder) complain(err error) {
	if last := r.trouble.Swap(&err); last == nil || (*last).Error() != err.Error() {
		r.log.Error(err, "Records cannot be stored, and wait for the database")
	}
}

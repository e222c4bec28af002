package recorder

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

const (
	// ExpiryInterval is how often the records that are past their retention are deleted.
	ExpiryInterval = 10 * time.Minute

	// retryDelay is the pause after a failure of the database. It is measured in real time, because the injected clock
	// stands for the age of records, and a test that has stopped that clock still expects the database to recover.
	retryDelay = time.Second
)

// runFlusher moves records from the spool to the database and deletes expired ones, until ctx ends. It is the only
// goroutine that adds records.
func (r *Recorder) runFlusher(ctx context.Context) {
	signalFirstOpen := sync.OnceFunc(func() { close(r.firstOpenDone) })
	defer signalFirstOpen()
	expiryTicker := r.clock.NewTicker(ExpiryInterval)
	defer expiryTicker.Stop()

	isExpiryDue := true
	for ctx.Err() == nil {
		err := r.reopenAfterFailure(ctx)
		signalFirstOpen()
		if err == nil {
			err = r.flushSpool(ctx)
		}
		// Expired records are deleted even if storing has just failed, because that may free the space it needed.
		if isExpiryDue && r.retention > 0 && r.readErr.Load() == nil {
			expiryErr := r.deleteExpired(ctx)
			isExpiryDue = expiryErr != nil
			err = errors.Join(err, expiryErr)
		}
		if ctx.Err() != nil {
			return
		}
		r.setWriteError(err)

		// After a failure, new records do not wake the loop. Otherwise each of them would cause another attempt.
		var retryTimer <-chan time.Time
		newRecords := r.spool.changed
		if err != nil {
			retryTimer = time.After(retryDelay)
			newRecords = nil
		}
		select {
		case <-ctx.Done():
		case <-newRecords:
		case <-retryTimer:
		case <-expiryTicker.C():
			isExpiryDue = true
		}
	}
}

// reopenAfterFailure prepares the spool and the database, at the start and after any failure. It migrates the tables
// each time, because a database that comes back may be a new, empty one.
func (r *Recorder) reopenAfterFailure(ctx context.Context) error {
	if r.readErr.Load() == nil && r.writeErr.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	err := r.spool.createDir()
	if err == nil {
		err = r.prepareDatabase(ctx)
	}
	if err != nil {
		r.readErr.Store(&err)
		return err
	}
	r.readErr.Store(nil)
	r.log.V(2).Info("Opened the database")
	return nil
}

// flushSpool moves the records that are in the spool to the database. It asks the API server for each namespace only
// once, because a busy API server would otherwise limit how many runs can be recorded. The answer holds for all of
// these records, since they were captured before it was asked.
func (r *Recorder) flushSpool(ctx context.Context) error {
	known := map[string]namespaces.Identity{}
	return r.spool.drain(func(run *v1alpha1.WorkflowRun, record io.Reader) (err error) {
		ctx, cancel := context.WithTimeout(ctx, transferTimeout)
		defer cancel()
		namespace := known[run.Namespace]
		if !namespace.Exists || run.CreationTimestamp.Time.Before(namespace.Created) {
			if namespace, err = r.namespaces.ForObject(ctx, run); err != nil {
				return err
			}
			known[run.Namespace] = namespace
		}
		return r.storeRecord(ctx, namespace, run, record)
	})
}

func (r *Recorder) storeRecord(
	ctx context.Context, namespace namespaces.Identity, run *v1alpha1.WorkflowRun, record io.Reader,
) error {
	if err := r.db.Put(ctx, namespace.UID, run, record); err != nil {
		return err
	}
	r.lastStored.Store(time.Now().UnixNano())
	r.log.V(2).Info("Moved a record from the spool to the database",
		"run", client.ObjectKeyFromObject(run), "round", run.Status.Round.Number, "namespaceUID", namespace.UID)
	return nil
}

func (r *Recorder) deleteExpired(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	cutoff := r.clock.Now().Add(-r.retention)
	r.log.V(2).Info("Deleting expired records", "finishedBefore", cutoff)
	return r.db.DeleteExpired(ctx, cutoff)
}

// markUnreadable notes that a query has failed, and wakes the flusher so that it reopens the database.
func (r *Recorder) markUnreadable(err error) {
	r.readErr.Store(&err)
	r.spool.notify()
}

// setWriteError stores the result of the flusher's latest attempt. It logs only when the result changes, so that a long
// outage does not fill the log.
func (r *Recorder) setWriteError(err error) {
	if err == nil {
		if previous := r.writeErr.Swap(nil); previous != nil {
			r.log.Info("Runs are being recorded again")
		}
		return
	}
	previous := r.writeErr.Swap(&err)
	if previous == nil || (*previous).Error() != err.Error() {
		r.log.Error(err, "Records cannot be stored, and wait for the database")
	}
}

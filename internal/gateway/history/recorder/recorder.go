// Package recorder decides when a finished run is recorded, and for how long. A record goes to a
// folder first and from there to the database, so that an outage of the database only delays it.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// DefaultRetention is how long after its end a run stays recorded.
const DefaultRetention = 30 * 24 * time.Hour

const (
	// lookupTimeout bounds a question to the database, and transferTimeout the reading or the storing of a whole run.
	lookupTimeout   = 10 * time.Second
	transferTimeout = 10 * time.Minute
	// Confirm waits confirmWait for a record that is on its way, and looks for it every confirmPoll.
	confirmWait, confirmPoll = time.Second, 25 * time.Millisecond
)

// Settings say where history is kept, and for how long.
type Settings struct {
	// Dir has the records that are on their way, and the SQLite database.
	Dir string
	// URL, if set, is that of a PostgreSQL database to use instead.
	URL string
	// Retention is zero to keep records for ever.
	Retention time.Duration
}

// Recorder records the runs of one namespace, or of all.
type Recorder struct {
	cluster    client.WithWatch
	namespace  string
	namespaces *namespaces.Resolver
	retention  time.Duration
	clock      clock.WithTicker
	log        logr.Logger

	database *database.Database
	// replacedSQLite is where a SQLite database would lie, if database is PostgreSQL.
	replacedSQLite string
	// outage is why the database cannot be read, and trouble why records do not reach it. Either may be nil.
	outage, trouble atomic.Pointer[error]
	// tried is closed once outage says whether the database could be opened.
	tried chan struct{}
	spool *spool
	queue workqueue.TypedRateLimitingInterface[subject]
}

// subject is a run that may be due to be recorded.
type subject struct {
	types.NamespacedName
	uid string
}

// New returns a recorder, which does nothing until it is started.
func New(
	settings Settings, cluster client.WithWatch, directory *namespaces.Resolver, clock clock.WithTicker, log logr.Logger,
) (r *Recorder, err error) {
	r = &Recorder{
		cluster: cluster, namespace: directory.WatchNamespace(), namespaces: directory,
		retention: settings.Retention, clock: clock, log: log,
		spool: newSpool(filepath.Join(settings.Dir, "spool")), tried: make(chan struct{}),
	}
	r.outage.Store(&errUnopened)
	file := filepath.Join(settings.Dir, "history.db")
	if settings.URL == "" {
		r.database, err = database.OpenSQLite(file)
	} else {
		r.replacedSQLite = file
		r.database, err = database.OpenPostgreSQL(settings.URL)
	}
	return r, err
}

// Start records until ctx ends.
func (r *Recorder) Start(ctx context.Context, tasks *sync.WaitGroup) {
	r.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[subject](100*time.Millisecond, time.Minute))
	context.AfterFunc(ctx, r.queue.ShutDown)
	r.spool.discardUnfinished()
	tasks.Go(func() {
		defer r.database.Close()
		r.deliver(ctx, sync.OnceFunc(func() { close(r.tried) }))
	})
	tasks.Go(func() { r.watch(ctx) })
}

// Database returns the database, or why it cannot be used now.
func (r *Recorder) Database() (*database.Database, error) {
	<-r.tried
	if outage := r.outage.Load(); outage != nil {
		return nil, WrapDatabaseError(*outage)
	}
	return r.database, nil
}

// WrapDatabaseError explains an error of the database's, unless it is the caller's.
func WrapDatabaseError(err error) error {
	if err == nil || protocol.StatusOf(err) != http.StatusServiceUnavailable {
		return err
	}
	return fmt.Errorf("history's database cannot be used: %w", err)
}

// Stat returns what the database knows of a run, or nil.
func (r *Recorder) Stat(ctx context.Context, uid string) (*database.RecordInfo, error) {
	database, err := r.Database()
	if err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	entry, err := database.Stat(bounded, uid)
	if err != nil && ctx.Err() == nil {
		r.fail(err)
	}
	return entry, WrapDatabaseError(err)
}

// recorded reports whether the database needs nothing more of a round.
func (r *Recorder) recorded(ctx context.Context, namespace, uid string, round protocol.FinishedRound) (bool, error) {
	if r.retention > 0 && r.clock.Since(round.Finished) > r.retention {
		return true, nil
	}
	entry, err := r.Stat(ctx, uid)
	if err != nil {
		return false, err
	}
	return entry != nil && entry.Round >= round.Number || r.IsErased(ctx, namespace, uid), nil
}

// IsErased reports whether someone has deleted a run's history. It reports false while the database cannot say.
func (r *Recorder) IsErased(ctx context.Context, namespace, uid string) bool {
	database, err := r.Database()
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	erased, err := database.IsErased(ctx, namespace, uid)
	return err == nil && erased
}

// Confirm returns nil if a run may be deleted, since a round of it is in the database or is not to be.
func (r *Recorder) Confirm(ctx context.Context, run types.NamespacedName, uid string, round protocol.FinishedRound) error {
	if recorded, err := r.recorded(ctx, run.Namespace, uid, round); recorded || err != nil {
		return err
	}
	if trouble := r.trouble.Load(); trouble != nil {
		return WrapDatabaseError(*trouble)
	}
	if r.spool.full.Load() {
		return errors.New("the gateway's volume is full: enlarge the claim windlass-gateway, or delete runs that have artifacts")
	}
	r.queue.Add(subject{run, uid}) // the database may have lost it
	// The manager asks as soon as a run ends, and someone may be waiting for the run's deletion.
	err := wait.PollUntilContextTimeout(ctx, confirmPoll, confirmWait, false, func(context.Context) (bool, error) {
		return r.recorded(ctx, run.Namespace, uid, round)
	})
	if wait.Interrupted(err) {
		return errors.New("the run is not recorded yet")
	}
	return err
}

package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// DefaultRetention is how long a record is kept after its run has ended.
const DefaultRetention = 30 * 24 * time.Hour

const (
	// lookupTimeout limits a query for one row.
	lookupTimeout = 10 * time.Second
	// transferTimeout limits the slow operations, such as reading or storing a whole run.
	transferTimeout = 10 * time.Minute

	// Confirm waits up to confirmTimeout for a record that is being written, and checks every confirmInterval.
	confirmTimeout  = time.Second
	confirmInterval = 25 * time.Millisecond

	// stallTimeout is how long the recorder may store nothing before its backlog counts as a failure.
	stallTimeout = 30 * time.Second
)

// ErrBacklog is Confirm's error for a run that only has to wait until others have been recorded.
var ErrBacklog = errors.New("the run is not recorded yet, because others are ahead of it")

var errNotOpenedYet = errors.New("it has not been opened")

// Settings say where history is kept, and for how long.
type Settings struct {
	// Dir holds the spool and the SQLite database.
	Dir string
	// URL, if set, is the address of a PostgreSQL database to use instead of SQLite.
	URL string
	// Retention is how long a record is kept after its run has ended. Zero means for ever.
	Retention time.Duration
}

// Recorder records the runs of the namespaces that the gateway serves.
type Recorder struct {
	// CheckRoom returns an error while a namespace may have no more records. Its finished runs then stay in the
	// cluster, and are recorded later. It may be replaced before Start.
	CheckRoom func(ctx context.Context, namespace string) error

	cluster    client.WithWatch
	namespaces *namespaces.Resolver
	retention  time.Duration
	clock      clock.WithTicker
	log        logr.Logger

	// queue has the runs that may need to be captured.
	queue workqueue.TypedRateLimitingInterface[runKey]
	// promptCaptures limits the runs that are captured as soon as they end.
	promptCaptures *rate.Limiter
	spool          *spool
	db             *database.Database
	// oldSQLiteFile is set if db is PostgreSQL. It is where a SQLite database from before the switch would be.
	oldSQLiteFile string

	// readErr says why the database cannot be read, and writeErr why records are not reaching it. Each is nil while
	// all is well. They differ when, for example, the database's disk is full.
	readErr  atomic.Pointer[error]
	writeErr atomic.Pointer[error]
	// lastStored is when a record last reached the database, or else when the Recorder started. It is in real time, as
	// Unix nanoseconds.
	lastStored atomic.Int64
	// firstOpenDone is closed after the first attempt to open the database, whether or not it succeeded.
	firstOpenDone chan struct{}
}

// runKey identifies a run in the queue.
type runKey struct {
	types.NamespacedName
	uid string
}

// New returns a Recorder, which does nothing until Start is called.
func New(
	settings Settings, cluster client.WithWatch, resolver *namespaces.Resolver, clk clock.WithTicker, log logr.Logger,
) (*Recorder, error) {
	r := &Recorder{
		CheckRoom:      func(context.Context, string) error { return nil },
		cluster:        cluster,
		namespaces:     resolver,
		retention:      settings.Retention,
		clock:          clk,
		log:            log,
		spool:          newSpool(filepath.Join(settings.Dir, "spool"), log),
		firstOpenDone:  make(chan struct{}),
		promptCaptures: rate.NewLimiter(promptCaptureRate, promptCaptureBurst),
	}
	r.readErr.Store(&errNotOpenedYet)

	var err error
	sqliteFile := filepath.Join(settings.Dir, "history.db")
	if settings.URL == "" {
		r.db, err = database.OpenSQLite(sqliteFile)
	} else {
		r.oldSQLiteFile = sqliteFile
		r.db, err = database.OpenPostgreSQL(settings.URL)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Start starts the recorder's goroutines and adds them to tasks. They run until ctx ends.
func (r *Recorder) Start(ctx context.Context, tasks *sync.WaitGroup) {
	r.queue = newQueue()
	r.lastStored.Store(time.Now().UnixNano())
	context.AfterFunc(ctx, r.queue.ShutDown)
	r.spool.removeTempFiles()
	tasks.Go(func() {
		defer r.db.Close()
		r.runFlusher(ctx)
	})
	tasks.Go(func() { r.watchRuns(ctx) })
}

func newQueue() workqueue.TypedRateLimitingInterface[runKey] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[runKey](100*time.Millisecond, time.Minute)
	return workqueue.NewTypedRateLimitingQueue(backoff)
}

// Database returns the database, or an error that says why it cannot be read at the moment. Just after Start, it waits
// for the first attempt to open the database.
func (r *Recorder) Database() (*database.Database, error) {
	<-r.firstOpenDone
	if readErr := r.readErr.Load(); readErr != nil {
		return nil, WrapDatabaseError(*readErr)
	}
	return r.db, nil
}

// Check returns an error if the latest attempt to read or to write the database failed. It never waits.
func (r *Recorder) Check() error {
	if err := cmp.Or(r.readErr.Load(), r.writeErr.Load()); err != nil {
		return *err
	}
	return nil
}

// WrapDatabaseError tells the client that an error came from history's database. It leaves an error unchanged if it is
// nil or has an HTTP status of its own, as the error for a malformed query does.
func WrapDatabaseError(err error) error {
	if err == nil || protocol.StatusOf(err) != http.StatusServiceUnavailable {
		return err
	}
	return fmt.Errorf("history's database cannot be used: %w", err)
}

// Stat returns what the database knows about a run's record, or nil if the run has none.
func (r *Recorder) Stat(ctx context.Context, uid string) (*database.RecordInfo, error) {
	db, err := r.Database()
	if err != nil {
		return nil, err
	}
	lookupCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	info, err := db.Stat(lookupCtx, uid)
	if err != nil && ctx.Err() == nil {
		r.markUnreadable(err)
	}
	return info, WrapDatabaseError(err)
}

// IsErased reports whether a user has deleted a run's history. It returns false while the database cannot be read.
func (r *Recorder) IsErased(ctx context.Context, namespace, uid string) bool {
	db, err := r.Database()
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	isErased, err := db.IsErased(ctx, namespace, uid)
	return err == nil && isErased
}

// isRecorded reports whether a round is in the database, or does not belong there because it has expired or because
// the run's history was erased.
func (r *Recorder) isRecorded(ctx context.Context, namespace, uid string, round protocol.FinishedRound) (bool, error) {
	if r.retention > 0 && r.clock.Since(round.Finished) > r.retention {
		return true, nil
	}
	info, err := r.Stat(ctx, uid)
	if err != nil {
		return false, err
	}
	if info != nil && info.Round >= round.Number {
		return true, nil
	}
	return r.IsErased(ctx, namespace, uid), nil
}

// Confirm returns nil if a run can be deleted without any loss to history. Otherwise its error says what the run is
// waiting for, and the manager asks again later.
func (r *Recorder) Confirm(
	ctx context.Context, run types.NamespacedName, uid string, round protocol.FinishedRound,
) error {
	isRecorded, err := r.isRecorded(ctx, run.Namespace, uid, round)
	if err != nil || isRecorded {
		return err
	}
	if writeErr := r.writeErr.Load(); writeErr != nil {
		return WrapDatabaseError(*writeErr)
	}
	if r.spool.isFull.Load() {
		return errors.New("the gateway's volume is full: " +
			"enlarge the claim windlass-gateway, or delete runs that have artifacts")
	}

	// The run is queued again in case it was captured once, but the database has lost the record since.
	r.log.V(2).Info("Waiting for a record before confirming it", "run", run, "round", round.Number)
	key := runKey{NamespacedName: run, uid: uid}
	r.queue.Add(key)

	// The manager asks as soon as a run ends, so the record is usually moments away. Waiting for it here is quicker
	// than the manager's next retry, and a user may be waiting for the run to be deleted.
	check := func(context.Context) (bool, error) { return r.isRecorded(ctx, run.Namespace, uid, round) }
	err = wait.PollUntilContextTimeout(ctx, confirmInterval, confirmTimeout, false, check)
	if wait.Interrupted(err) {
		return cmp.Or(r.CheckRoom(ctx, run.Namespace), r.explainDelay(key, round.Number))
	}
	return err
}

// explainDelay returns the error for a round that has no record although nothing is known to be wrong.
func (r *Recorder) explainDelay(key runKey, round int32) error {
	isInLine := r.spool.hasRound(key.uid, round) || r.queue.Len() > 0 && r.queue.NumRequeues(key) == 0
	if isInLine && time.Since(time.Unix(0, r.lastStored.Load())) < stallTimeout {
		return ErrBacklog
	}
	return errors.New("the run is not recorded yet")
}

// Package retention decides how long things are kept. A blob goes with its owner, unless a hold keeps
// it: a cache entry's until the entry expires, or a use's while the using owner exists. Holds lie in
// the folder of the blobs that they keep, so sweeping one owner reads nothing else. A run's logs
// also stay for as long as history keeps records.
//
// Deleting needs evidence. An owner that is merely missing may be on its way back from a backup, or
// may be another installation's, so its files get a long grace period.
package retention

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/repository"
	"windlass.dev/windlass/internal/gateway/store"
)

// version is that of the JSON which is stored.
const version = 1

// rememberedDeletions take about 10 MiB.
const rememberedDeletions = 25_000

var errDamaged = errors.New("it is damaged")

// Owners says which runs and Stages exist.
type Owners interface {
	// IsInCache reports whether an owner existed a moment ago. It does not wait.
	IsInCache(owner keys.Owner) bool
	// IsGone asks the API server whether an owner has been deleted.
	IsGone(ctx context.Context, owner keys.Owner) (bool, error)
	// HasCRDSince reports whether the CRD of a kind of owner has existed since a time, and is not being deleted.
	HasCRDSince(kind string, at time.Time) bool
}

// History says which runs are recorded.
type History interface {
	// FindRecord returns what is recorded of a run, or nil.
	FindRecord(ctx context.Context, uid string) (*Record, error)
	// Retention is how long after its end a run stays recorded. Zero is for ever.
	Retention() time.Duration
}

// Record is what a sweep needs of a run's record.
type Record struct {
	NamespaceUID string
	Finished     time.Time
}

// Service keeps the cache, and sweeps. A repository has one at a time.
type Service struct {
	// History, if set, has a run's logs stay for as long as its record.
	History History

	repositories *repository.Set
	namespaces   *namespaces.Resolver
	owners       Owners
	clock        clock.PassiveClock
	// locks keeps a hold from being added to a folder, or an entry replaced, between a sweep's reading and its deleting.
	locks locks
	// deletions has the latest deletions that a watch has seen, for the sweeps that have yet to save or use them.
	deletions *lru.Cache
}

// New returns the Keeper of some repositories.
func New(
	repositories *repository.Set, directory *namespaces.Resolver, owners Owners, clock clock.PassiveClock,
) *Service {
	return &Service{
		repositories: repositories, namespaces: directory, owners: owners, clock: clock,
		locks: locks{held: map[lockKey]chan struct{}{}}, deletions: lru.New(rememberedDeletions),
	}
}

type record interface{ entry | hold | absence }

func write[T record](ctx context.Context, to store.Store, key string, content T) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // outputs come back as they were written
	if err := encoder.Encode(content); err != nil {
		return err
	}
	_, err := to.Put(ctx, key, &data, store.ManagerUploader)
	return err
}

func read[T record](ctx context.Context, from store.Store, key string) (content T, err error) {
	reader, _, err := from.Open(ctx, key, 0)
	if err != nil {
		return content, err
	}
	defer reader.Close()
	data, err := io.ReadAll(reader)
	if err != nil {
		return content, fmt.Errorf("reading %s: %w", key, err)
	}
	if json.Unmarshal(data, &content) != nil {
		return content, fmt.Errorf("reading %s: %w", key, errDamaged)
	}
	return content, nil
}

type lockKey struct{ repository, path string }

type locks struct {
	mutex sync.Mutex
	held  map[lockKey]chan struct{}
}

// with calls do while no other call has the same key.
func (l *locks) with(ctx context.Context, key lockKey, do func() error) error {
	mine := make(chan struct{})
	for theirs := l.take(key, mine); theirs != nil; theirs = l.take(key, mine) {
		select {
		case <-theirs:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.held, key)
		close(mine)
	}()
	return do()
}

// take returns nil if it has taken the lock, and otherwise what to wait for.
func (l *locks) take(key lockKey, mine chan struct{}) (theirs chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if theirs = l.held[key]; theirs == nil {
		l.held[key] = mine
	}
	return theirs
}

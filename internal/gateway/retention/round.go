package retention

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/repository"
)

// SweepHints is what one round over a repository tells the next, which then need not read every entry and hold
// again. Notes can only put a deletion off.
type SweepHints struct {
	expiries map[entryID]time.Time
	folders  map[folderID]remains
}

// entryID names a cache entry, and folderID an owner's folder, among those of all namespaces of one name.
type (
	entryID  struct{ namespaceUID, key string }
	folderID struct {
		namespaceUID string
		owner        keys.Owner
	}
)

// unseenFolder is the folder of an owner that the watch does not show.
type unseenFolder struct {
	namespace namespaces.Identity
	files     int
}

// round is one pass over a repository.
type round struct {
	keeper     *Service
	repository *repository.Repository
	namespaces *namespaces.Snapshot
	exclusive  bool
	last, next SweepHints
	unseen     map[folderID]unseenFolder
	firstErr   error
}

// SweepRepository sweeps the whole of a repository: the folders of owners that are gone, entries that have expired, and what an
// administrator has discarded. It goes on past a failure, and returns the first.
func (k *Service) SweepRepository(ctx context.Context, whole *repository.Repository, last SweepHints) (SweepHints, error) {
	others, err := whole.OtherInstallations(ctx)
	if err != nil {
		return last, err
	}
	if len(others) > 0 {
		logr.FromContextOrDiscard(ctx).Info(
			"Another installation has used this repository, so files whose owner is missing are kept",
			"repository", whole.Name, "installations", others)
	}
	r := &round{
		keeper: k, repository: whole, namespaces: k.namespaces.Snapshot(), exclusive: len(others) == 0,
		last: last, next: SweepHints{expiries: map[entryID]time.Time{}, folders: map[folderID]remains{}},
		unseen: map[folderID]unseenFolder{},
	}
	walkErr := whole.Walk(ctx, func(file repository.File) error {
		key := keys.Parse(file.Key)
		namespace, err := r.namespaces.DataOwner(ctx, key.Namespace, file.NamespaceUID)
		if err != nil {
			return err
		}
		r.firstErr = cmp.Or(r.firstErr, r.visit(ctx, namespace, key, file.Key))
		return ctx.Err()
	})
	for id, found := range r.unseen {
		r.firstErr = cmp.Or(r.firstErr, r.sweep(ctx, id, found))
	}
	return r.next, errors.Join(walkErr, r.firstErr)
}

func (r *round) visit(ctx context.Context, namespace namespaces.Identity, key keys.Key, name string) error {
	switch {
	case !namespace.Exists && !r.exclusive:
		// The namespace may be one of the other installation's cluster.
	case !namespace.Exists && r.keeper.namespaces.Decisions().IsDiscarded(namespace.Name, namespace.UID):
		return r.repository.ForNamespace(namespace).Delete(ctx, name)
	case key.Class == keys.CacheEntry:
		return r.expire(ctx, namespace, name)
	case key.Class == keys.AbsenceMarker && r.keeper.owners.IsInCache(key.Owner):
		return r.forgetAbsence(ctx, namespace, key.Owner)
	case key.Class.IsOwned() && !r.keeper.owners.IsInCache(key.Owner):
		id := folderID{namespace.UID, key.Owner}
		found := unseenFolder{namespace: namespace, files: r.unseen[id].files}
		if key.Class != keys.AbsenceMarker {
			found.files++
		}
		r.unseen[id] = found
	}
	return nil
}

func (r *round) expire(ctx context.Context, namespace namespaces.Identity, key string) (err error) {
	id := entryID{namespace.UID, key}
	expiry := r.last.expiries[id]
	if !r.keeper.clock.Now().Before(expiry) {
		expiry, err = r.keeper.expire(ctx, r.repository.ForNamespace(namespace), r.repository.Name, key)
	}
	r.next.expiries[id] = expiry
	return err
}

// forgetAbsence is for an owner that has been restored. If it goes missing again, its grace period starts anew.
func (r *round) forgetAbsence(ctx context.Context, namespace namespaces.Identity, owner keys.Owner) error {
	return r.keeper.locks.with(ctx, Folder{r.repository.Name, owner}.lockKey(), func() error {
		if !r.keeper.owners.IsInCache(owner) {
			return nil
		}
		return r.repository.ForNamespace(namespace).Delete(ctx, owner.AbsenceMarkerKey())
	})
}

func (r *round) sweep(ctx context.Context, id folderID, found unseenFolder) error {
	left := r.last.folders[id]
	if found.files == 0 || found.files != left.files || !r.keeper.inForce(left) {
		var err error
		left, err = r.keeper.sweep(ctx, folder{
			repository: r.repository.Name, namespace: found.namespace, owner: id.owner,
			files: r.repository.ForNamespace(found.namespace), exclusive: r.exclusive,
		})
		if err != nil {
			return err
		}
	}
	r.next.folders[id] = left
	return nil
}

// inForce reports whether all the terms on which files were left still hold.
func (k *Service) inForce(left remains) bool {
	for _, user := range left.users {
		if !k.owners.IsInCache(user) {
			return false
		}
	}
	return left.until.IsZero() || k.clock.Now().Before(left.until)
}

package retention

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// recheckInterval is how often rounds look for new evidence about an owner that is missing.
const recheckInterval = time.Hour

// Folder is what one owner has in one repository.
type Folder struct {
	Repository string
	Owner      keys.Owner
}

func (f Folder) lockKey() lockKey { return lockKey{f.Repository, f.Owner.Folder()} }

// folder is a Folder that has been opened.
type folder struct {
	repository string
	namespace  namespaces.Identity
	owner      keys.Owner
	files      store.Store
	// exclusive is true if no other installation uses the repository. Otherwise, a missing owner may be the other's,
	// and only a deletion that was seen counts.
	exclusive bool
}

// SweepFolder deletes the files of an owner whose deletion has been noted, but for those that a hold or history keeps.
func (k *Service) SweepFolder(ctx context.Context, namespace namespaces.Identity, f Folder) error {
	files, err := k.repositories.Open(ctx, f.Repository, namespace)
	if err != nil {
		return err
	}
	_, err = k.sweep(ctx, folder{repository: f.Repository, namespace: namespace, owner: f.Owner, files: files})
	return err
}

// remains is what a sweep has left in a folder, and on what terms.
type remains struct {
	// files does not count the absence file.
	files int
	// until is when the first of the terms ends. It is zero if none ends at a set time.
	until time.Time
	// users are the existing owners that have holds there.
	users []keys.Owner
}

func (k *Service) sweep(ctx context.Context, f folder) (remains, error) {
	s := &folderSweep{folder: f, keeper: k, now: k.clock.Now().UTC()}
	empty := true
	err := f.files.Walk(ctx, f.owner.Folder(), func(object protocol.ObjectInfo) error {
		class := keys.Parse(object.Key).Class
		empty = empty && !class.IsOwned()
		if class.IsOwned() && class != keys.AbsenceMarker {
			s.left.files++
		}
		return nil
	})
	// Most owners have nothing in most repositories, and the API server need not be asked about those.
	if empty || err != nil {
		return remains{}, err
	}
	if gone, err := k.owners.IsGone(ctx, f.owner); !gone {
		return remains{}, err
	}
	err = k.locks.with(ctx, Folder{f.repository, f.owner}.lockKey(), func() error { return s.run(ctx) })
	return s.left, err
}

// folderSweep is one sweep of a folder whose owner is gone.
type folderSweep struct {
	folder
	keeper *Service
	now    time.Time
	// saved is what the folder's absence file says, and gone what it is to say.
	saved, gone absence
	left        remains
}

func (s *folderSweep) run(ctx context.Context) error {
	var err error
	s.saved, err = readAbsence(ctx, s.folder)
	if err != nil {
		return err
	}
	// While history cannot be read, the logs stay, and the rest goes if the deletion was seen.
	record, historyErr := s.keeper.recordOf(ctx, s.owner)
	s.learn(record)
	if !s.gone.Deleted && s.left.files > 0 && s.inGracePeriod(s.gone.Since) {
		if !s.exclusive {
			return historyErr
		}
		return errors.Join(historyErr, s.save(ctx))
	}
	kept, err := s.readHolds(ctx)
	if err != nil {
		s.gone.MissingUsers = s.saved.MissingUsers
		return errors.Join(err, s.save(ctx))
	}
	// The evidence is saved first, in case the gateway is stopped. A repository that is too full to take it must still
	// be swept, so a failure counts only the second time.
	_ = s.save(ctx)
	s.left.files = 0
	err = DeleteAll(ctx, s.files, s.owner.Folder(), func(key string) bool {
		class := keys.Parse(key).Class
		if !class.IsOwned() || class == keys.AbsenceMarker {
			return false
		}
		stays := kept.Has(key) || class == keys.Log && (historyErr != nil || s.logsStay())
		if stays {
			s.left.files++
		}
		return !stays
	})
	if err != nil || s.left.files > 0 {
		return errors.Join(err, historyErr, s.save(ctx))
	}
	return s.files.Delete(ctx, s.owner.AbsenceMarkerKey())
}

// learn adds what this sweep has found out about the owner to what earlier ones have saved.
func (s *folderSweep) learn(record *Record) {
	s.gone = absence{Version: version, Deleted: s.saved.Deleted, Since: s.saved.Since, Finished: s.saved.Finished}
	if !s.gone.Deleted && s.keeper.wasDeleted(s.folder, s.owner, record) {
		s.gone.Deleted = true
		s.gone.Since = s.now
	}
	if s.gone.Since.IsZero() {
		s.gone.Since = s.now
	}
	if record != nil {
		s.gone.Finished = record.Finished.UTC()
	}
}

func (s *folderSweep) save(ctx context.Context) error {
	if s.gone.equal(s.saved) {
		return nil
	}
	err := write(ctx, s.files, s.owner.AbsenceMarkerKey(), s.gone)
	if err == nil {
		s.saved = s.gone
	}
	return err
}

// staysUntil reports whether a time is still to come, and if so has the folder swept again by then.
func (s *folderSweep) staysUntil(end time.Time) bool {
	if !s.keeper.clock.Now().Before(end) {
		return false
	}
	if s.left.until.IsZero() || end.Before(s.left.until) {
		s.left.until = end
	}
	return true
}

// inGracePeriod reports whether the files of an owner that has been missing since a time still stay.
func (s *folderSweep) inGracePeriod(since time.Time) bool {
	if s.exclusive && !s.staysUntil(since.Add(GracePeriod)) {
		return false
	}
	return s.staysUntil(s.now.Add(recheckInterval))
}

func (s *folderSweep) logsStay() bool {
	expiry, expires := s.keeper.logsExpiry(s.owner, s.gone)
	return !expires || s.staysUntil(expiry)
}

// DeleteAll deletes the objects of a folder that choose picks.
func DeleteAll(ctx context.Context, from store.Store, folder string, choose func(key string) bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	walked := from.Walk(ctx, folder, func(object protocol.ObjectInfo) error {
		if choose(object.Key) {
			group.Go(func() error { return from.Delete(ctx, object.Key) })
		}
		return ctx.Err()
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return walked
}

// expire deletes a cache entry if its time has come, and otherwise returns when that is.
func (k *Service) expire(ctx context.Context, from store.Store, repository, key string) (expiry time.Time, err error) {
	err = k.locks.with(ctx, lockKey{repository, key}, func() error {
		stored, err := read[entry](ctx, from, key)
		switch {
		case protocol.IsNotFound(err) || err == nil && stored.Version > version:
			return nil
		case err != nil && !errors.Is(err, errDamaged):
			return err
		case err == nil && k.clock.Now().Before(stored.expiry()):
			expiry = stored.expiry()
			return nil
		}
		return from.Delete(ctx, key)
	})
	return expiry, err
}

package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/internal/gateway/layout"
	"windlass.dev/windlass/internal/gateway/problem"
	"windlass.dev/windlass/internal/gateway/store"
	"windlass.dev/windlass/internal/gateway/wire"
)

// Folder is what one owner has in one repository.
type Folder struct {
	Repository string
	Owner      layout.Owner
}

func (f Folder) lockKey() lockKey { return lockKey{f.Repository, f.Owner.Folder()} }

// Sweep deletes what no hold keeps in a folder, if its owner is gone.
func (k *Keeper) Sweep(ctx context.Context, folder Folder) error {
	from, err := k.repositories.Open(ctx, folder.Repository, folder.Owner.Namespace)
	if err == nil {
		_, err = k.sweep(ctx, from, folder)
	}
	return err
}

// remains is what a sweep has left in a folder, and on what terms.
type remains struct {
	objects int
	// until is when the first of the timed holds ends, or the record that keeps the logs.
	until time.Time
	users map[layout.Owner]bool
}

func (r *remains) endBy(at time.Time) {
	if r.until.IsZero() || at.Before(r.until) {
		r.until = at
	}
}

func (k *Keeper) sweep(ctx context.Context, from store.Store, folder Folder) (left remains, err error) {
	// Most owners have nothing in most repositories, and the API server need not be asked about those.
	errSome := errors.New("there is something")
	if err := from.Walk(ctx, folder.Owner.Folder(), func(wire.Stored) error { return errSome }); !errors.Is(err, errSome) {
		return left, err
	}
	if gone, err := k.owners.Gone(ctx, folder.Owner); !gone {
		return left, err
	}
	err = k.locks.with(ctx, folder.lockKey(), func() error {
		var kept map[string]bool
		if kept, left, err = k.readHolds(ctx, from, folder.Owner); err != nil {
			return err
		}
		// History is asked only if there is a log. While it cannot tell, the logs stay and the rest goes.
		var unknown error
		logsStay := sync.OnceValue(func() (recorded bool) {
			recorded, unknown = k.recorded(ctx, folder.Owner, &left)
			return recorded || unknown != nil
		})
		err = DeleteAll(ctx, from, folder.Owner.Folder(), func(key string) bool {
			class := layout.Parse(key).Class
			stays := class.Owned() && (kept[key] || class == layout.Log && logsStay())
			if stays {
				left.objects++
			}
			return class.Owned() && !stays
		})
		return errors.Join(err, unknown)
	})
	return left, err
}

// recorded reports whether history has an owner, and notes when that may end.
func (k *Keeper) recorded(ctx context.Context, owner layout.Owner, left *remains) (bool, error) {
	if k.History == nil || owner.Kind != wire.Runs {
		return false, nil
	}
	kept, until, err := k.History.Keeps(ctx, owner.UID)
	if kept && !until.IsZero() {
		left.endBy(until)
	}
	return kept, err
}

// readHolds returns the keys of the holds that are in force, and of the blobs that they keep. A hold
// that cannot be read might keep anything, so it is an error.
func (k *Keeper) readHolds(ctx context.Context, from store.Store, owner layout.Owner) (kept map[string]bool, left remains, err error) {
	kept, left.users = map[string]bool{}, map[layout.Owner]bool{}
	departed := map[layout.Owner]bool{}
	err = from.Walk(ctx, owner.HoldKey(""), func(object wire.Stored) error {
		if layout.Parse(object.Key).Class != layout.Hold {
			return nil
		}
		found, err := read[hold](ctx, from, object.Key)
		if err != nil {
			return err
		}
		switch user, err := layout.ParseOwner(owner.Namespace, found.User); {
		case found.Version != version:
			return fmt.Errorf("%s has version %d, which this gateway does not know", object.Key, found.Version)
		case found.User == "":
			if !k.clock.Now().Before(found.Until) {
				return nil
			}
			left.endBy(found.Until)
		case err != nil || departed[user]:
			return err
		case !left.users[user]:
			if departed[user], err = k.owners.Gone(ctx, user); err != nil || departed[user] {
				return err
			}
			left.users[user] = true
		}
		for _, key := range slices.Concat(found.Keys, []string{object.Key}) {
			kept[key] = true
		}
		return nil
	})
	return kept, left, err
}

// DeleteAll deletes the objects of a folder that choose picks.
func DeleteAll(ctx context.Context, from store.Store, folder string, choose func(key string) bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	walked := from.Walk(ctx, folder, func(object wire.Stored) error {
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
func (k *Keeper) expire(ctx context.Context, from store.Store, repository, key string) (expiry time.Time, err error) {
	err = k.locks.with(ctx, lockKey{repository, key}, func() error {
		stored, err := read[entry](ctx, from, key)
		switch {
		case problem.IsNotFound(err) || err == nil && stored.Version > version:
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

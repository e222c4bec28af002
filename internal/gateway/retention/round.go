package retention

import (
	"context"
	"errors"
	"time"

	"windlass.dev/windlass/internal/gateway/layout"
	"windlass.dev/windlass/internal/gateway/store"
	"windlass.dev/windlass/internal/gateway/wire"
)

// Notes is what one round over a store tells the next, which then need not read every entry and hold
// again. Notes can only put a deletion off.
type Notes struct {
	expiries map[string]time.Time
	folders  map[layout.Owner]remains
}

// Round sweeps the whole of a repository's store: the folders of owners that are gone, and entries
// that have expired. It goes on past a failure, and returns the first.
func (k *Keeper) Round(ctx context.Context, repository string, from store.Store, last Notes) (Notes, error) {
	next := Notes{expiries: map[string]time.Time{}, folders: map[layout.Owner]remains{}}
	var first error
	note := func(err error) {
		if first == nil {
			first = err
		}
	}
	unseen := map[layout.Owner]int{}
	walked := from.Walk(ctx, "", func(object wire.Stored) error {
		switch key := layout.Parse(object.Key); {
		case key.Class.Owned() && !k.owners.Seen(key.Owner):
			unseen[key.Owner]++
		case key.Class == layout.Entry:
			expiry := last.expiries[object.Key]
			if !k.clock.Now().Before(expiry) {
				var err error
				expiry, err = k.expire(ctx, from, repository, object.Key)
				note(err)
			}
			next.expiries[object.Key] = expiry
		}
		return ctx.Err()
	})
	for owner, objects := range unseen {
		left := last.folders[owner]
		if left.objects != objects || !k.inForce(left) {
			var err error
			if left, err = k.sweep(ctx, from, Folder{repository, owner}); err != nil {
				note(err)
				continue
			}
		}
		next.folders[owner] = left
	}
	return next, errors.Join(walked, first)
}

// inForce reports whether all the holds that were found still are.
func (k *Keeper) inForce(left remains) bool {
	for user := range left.users {
		if !k.owners.Seen(user) {
			return false
		}
	}
	return left.until.IsZero() || k.clock.Now().Before(left.until)
}

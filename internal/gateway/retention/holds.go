package retention

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// readHolds returns the keys of the holds that are in force, and of the blobs that they keep. A hold
// that cannot be read might keep anything, so it is an error.
func (s *folderSweep) readHolds(ctx context.Context) (sets.Set[string], error) {
	kept := sets.New[string]()
	usersStay := map[string]bool{}
	err := s.files.Walk(ctx, s.owner.HoldKey(""), func(object protocol.ObjectInfo) error {
		if keys.Parse(object.Key).Class != keys.Hold {
			return nil
		}
		found, err := read[hold](ctx, s.files, object.Key)
		if err != nil {
			return err
		}
		if found.Version != version {
			return fmt.Errorf("%s has version %d, which this gateway does not know", object.Key, found.Version)
		}
		inForce, known := usersStay[found.User]
		switch {
		case found.User == "":
			inForce = s.staysUntil(found.Until)
		case !known:
			inForce, err = s.userStays(ctx, found.User)
			usersStay[found.User] = inForce
		}
		if inForce {
			kept.Insert(found.Keys...).Insert(object.Key)
		}
		return err
	})
	return kept, err
}

// userStays reports whether the holds of an owner that has used a cache entry are still in force.
// Like an owner's own files, they end when it was deleted, or has been missing for the grace period.
func (s *folderSweep) userStays(ctx context.Context, name string) (bool, error) {
	user, err := keys.ParseOwner(s.owner.Namespace, name)
	if err != nil {
		return false, err
	}
	gone, err := s.keeper.owners.IsGone(ctx, user)
	if err != nil {
		return false, err
	}
	if !gone {
		s.left.users = append(s.left.users, user)
		return true, nil
	}
	record, err := s.keeper.recordOf(ctx, user)
	if s.keeper.wasDeleted(s.folder, user, record) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	since, known := s.saved.MissingUsers[name]
	if !known {
		since = s.now
	}
	if !s.inGracePeriod(since) {
		return false, nil
	}
	if s.gone.MissingUsers == nil {
		s.gone.MissingUsers = map[string]time.Time{}
	}
	s.gone.MissingUsers[name] = since
	return true, nil
}

package retention

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// hold is the JSON file that keeps some blobs of one owner after that owner is gone. Either Until or User is set.
type hold struct {
	Version int `json:"version"`
	// Keys lists the blobs that are kept.
	Keys []string `json:"keys"`
	// Until is set in the hold of a cache entry. It is when the entry expires.
	Until time.Time `json:"until,omitzero"`
	// User is the run or the Stage that got these blobs from a cache hit, written KIND/NAME/UID. The hold lasts as
	// long as that object does. In this package a "user" is always such an object, never a person. The word is part
	// of the stored format.
	User string `json:"user,omitempty"`
}

// writeHolds writes a copy of template into each folder that has some of the blobs. The file's name is derived from
// holder and the blobs, so repeating a call replaces its holds instead of adding more.
func (s *Service) writeHolds(
	ctx context.Context, namespace namespaces.Identity, blobs []protocol.Blob, holder string, template hold,
) error {
	keysByFolder := map[Folder][]string{}
	for _, blob := range blobs {
		// A retained blob needs no hold, and an owner needs none on its own blobs.
		if key := keys.Parse(blob.Key); key.Class.IsOwned() && key.Owner.String() != template.User {
			folder := Folder{Repository: blob.Repository, Owner: key.Owner}
			keysByFolder[folder] = append(keysByFolder[folder], blob.Key)
		}
	}
	for folder, blobKeys := range keysByFolder {
		files, err := s.repositories.Open(ctx, folder.Repository, namespace)
		if err != nil {
			return err
		}
		content := hold{Version: formatVersion, Keys: blobKeys, Until: template.Until, User: template.User}
		digest := sha256.Sum256([]byte(holder + " " + strings.Join(blobKeys, " ")))
		holdKey := folder.Owner.HoldKey(hex.EncodeToString(digest[:]))
		err = s.locks.withLock(ctx, folder.lockKey(), func() error { return writeJSON(ctx, files, holdKey, content) })
		if err != nil {
			return err
		}
	}
	return nil
}

// findHeldKeys returns the keys of the folder's holds that are still active, and of the blobs that those holds keep.
// A hold that cannot be read might keep any blob, so it is an error.
func (s *folderSweep) findHeldKeys(ctx context.Context) (sets.Set[string], error) {
	heldKeys := sets.New[string]()
	// One user can have many holds in a folder, and checking a user costs a request to the API server.
	activeUsers := map[string]bool{}
	err := s.files.Walk(ctx, s.Owner.HoldsFolder(), func(object protocol.ObjectInfo) error {
		if keys.Parse(object.Key).Class != keys.Hold {
			return nil
		}
		content, err := readJSON[hold](ctx, s.files, object.Key)
		if err != nil {
			return err
		}
		if content.Version != formatVersion {
			return unknownVersionError(object.Key, content.Version)
		}
		isActive, isChecked := activeUsers[content.User]
		if content.User == "" {
			isActive = s.keepUntil(content.Until)
		} else if !isChecked {
			isActive, err = s.keepForUser(ctx, content.User)
			if err != nil {
				return err
			}
			activeUsers[content.User] = isActive
		}
		if isActive {
			heldKeys.Insert(object.Key)
			heldKeys.Insert(content.Keys...)
		}
		return nil
	})
	return heldKeys, err
}

// keepForUser reports whether the holds of an owner that has used a cache entry are still active, and notes why. As
// with an owner's own files, they end when the user is known to be deleted, or has been missing for the grace period.
func (s *folderSweep) keepForUser(ctx context.Context, name string) (bool, error) {
	user, err := keys.ParseOwner(s.Owner.Namespace, name)
	if err != nil {
		return false, err
	}
	isGone, err := s.service.owners.IsGone(ctx, user)
	if err != nil {
		return false, err
	}
	if !isGone {
		s.remaining.users = append(s.remaining.users, user)
		return true, nil
	}

	// A deletion that the watch has seen is evidence even while history cannot be read.
	record, historyErr := s.service.findRecord(ctx, user)
	if s.service.hasDeletionEvidence(s.openFolder, user, record) {
		return false, nil
	}
	if historyErr != nil {
		return false, historyErr
	}

	missingSince, wasMissing := s.savedMarker.MissingUsers[name]
	if !wasMissing {
		missingSince = s.now
	}
	if !s.keepForGracePeriod(missingSince) {
		return false, nil
	}
	if s.marker.MissingUsers == nil {
		s.marker.MissingUsers = map[string]time.Time{}
	}
	s.marker.MissingUsers[name] = missingSince
	return true, nil
}

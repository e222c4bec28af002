package retention

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// atOnce is how many small requests one task has under way in a store.
const atOnce = 8

var errMiss = errors.New("a blob is gone")

type entry struct {
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	protocol.CacheEntry
}

func (e entry) expiry() time.Time { return e.Created.Add(e.MaxAge) }

// hold keeps some blobs of one owner. It has Until or User.
type hold struct {
	Version int       `json:"version"`
	Keys    []string  `json:"keys"`
	Until   time.Time `json:"until,omitzero"`
	// User is an owner of the same namespace, as KIND/NAME/UID.
	User string `json:"user,omitempty"`
}

// PutCacheEntry stores a cache entry in the place of any before it, and holds its blobs until it expires.
func (k *Service) PutCacheEntry(
	ctx context.Context, repository string, namespace namespaces.Identity, hash string, success protocol.CacheEntry,
) error {
	key, err := keys.CacheEntryKey(namespace.Name, hash)
	if err != nil {
		return err
	}
	if success.MaxAge <= 0 {
		return protocol.Errorf(http.StatusBadRequest, "maxAge: it must be more than zero")
	}
	for _, blob := range success.Blobs {
		if parsed := keys.Parse(blob.Key); !parsed.Class.IsReadable() || parsed.Namespace != namespace.Name {
			return protocol.Errorf(http.StatusBadRequest,
				"blobs: %.200q is not a blob of namespace %s", blob.Key, namespace.Name)
		}
	}
	entries, err := k.repositories.Open(ctx, repository, namespace)
	if err != nil {
		return err
	}
	stored := entry{Version: version, Created: k.clock.Now().UTC(), CacheEntry: success}
	if err := k.hold(ctx, namespace, success.Blobs, repository+"/"+hash, hold{Until: stored.expiry()}); err != nil {
		return err
	}
	return k.locks.with(ctx, lockKey{repository, key}, func() error { return write(ctx, entries, key, stored) })
}

// LookupCacheEntry returns a cache entry whose blobs it has held for the using owner, or nil.
func (k *Service) LookupCacheEntry(
	ctx context.Context, repository string, namespace namespaces.Identity, hash string, use protocol.CacheLookup,
) (*protocol.CacheEntry, error) {
	key, err := keys.CacheEntryKey(namespace.Name, hash)
	if err != nil {
		return nil, err
	}
	if _, err := keys.ParseOwner(namespace.Name, use.Owner); err != nil {
		return nil, err
	}
	entries, err := k.repositories.Open(ctx, repository, namespace)
	if err != nil {
		return nil, err
	}
	stored, err := read[entry](ctx, entries, key)
	if protocol.IsNotFound(err) || errors.Is(err, errDamaged) {
		return nil, nil
	}
	if err != nil || stored.Version != version || k.clock.Since(stored.Created) >= min(stored.MaxAge, use.MaxAge) {
		return nil, err
	}
	// The blobs are looked for once they are held, so no sweep can take them afterwards.
	if err = k.hold(ctx, namespace, stored.Blobs, use.Owner, hold{User: use.Owner}); err == nil {
		err = k.find(ctx, namespace, stored.Blobs)
	}
	switch status := protocol.StatusOf(err); {
	case err == nil:
		return &stored.CacheEntry, nil
	// The other three are for a blob that is gone, or whose repository is no longer there for the namespace.
	case errors.Is(err, errMiss) || status == http.StatusNotFound || status == http.StatusBadRequest || status == http.StatusForbidden:
		return nil, nil
	}
	return nil, err
}

// hold puts a hold on these terms into each folder that has some of the blobs. Asking again for the
// same holder and blobs replaces it.
func (k *Service) hold(
	ctx context.Context, namespace namespaces.Identity, blobs []protocol.Blob, holder string, terms hold,
) error {
	folders := map[Folder][]string{}
	for _, blob := range blobs {
		if parsed := keys.Parse(blob.Key); parsed.Class.IsOwned() && parsed.Owner.String() != terms.User {
			folder := Folder{blob.Repository, parsed.Owner}
			folders[folder] = append(folders[folder], blob.Key)
		}
	}
	for folder, keys := range folders {
		to, err := k.repositories.Open(ctx, folder.Repository, namespace)
		if err != nil {
			return err
		}
		terms.Version, terms.Keys = version, keys
		digest := sha256.Sum256([]byte(holder + " " + strings.Join(keys, " ")))
		key := folder.Owner.HoldKey(hex.EncodeToString(digest[:]))
		if err := k.locks.with(ctx, folder.lockKey(), func() error { return write(ctx, to, key, terms) }); err != nil {
			return err
		}
	}
	return nil
}

// find checks that each blob is there, with its size.
func (k *Service) find(ctx context.Context, namespace namespaces.Identity, blobs []protocol.Blob) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, blob := range blobs {
		group.Go(func() error {
			from, err := k.repositories.Open(ctx, blob.Repository, namespace)
			if err != nil {
				return err
			}
			size, err := from.Size(ctx, blob.Key)
			if err == nil && size != blob.Size {
				return errMiss
			}
			return err
		})
	}
	return group.Wait()
}

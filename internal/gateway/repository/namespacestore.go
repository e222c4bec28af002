package repository

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// namespaceStore is the store.Store of one namespace in one repository.
//
// It writes to the current location, under the namespace's own UID. It reads from every location, and in each of them
// it looks under the namespace's own UID, under the UIDs that it has inherited, and at the legacy path without a UID.
type namespaceStore struct {
	repo      *Repository
	namespace namespaces.Identity
}

// ForNamespace returns a store that has the files of one namespace, and no others.
func (r *Repository) ForNamespace(namespace namespaces.Identity) store.Store {
	return namespaceStore{repo: r, namespace: namespace}
}

// Put implements store.Store.
func (s namespaceStore) Put(ctx context.Context, key string, body io.Reader, uploader store.Uploader) (int64, error) {
	if !s.repo.current.isRegistered.Load() {
		if err := s.repo.Register(ctx); err != nil {
			return 0, err
		}
	}
	return s.repo.backend.Put(ctx, keys.Path(key, s.namespace.UID), body, uploader)
}

// Open implements store.Store.
func (s namespaceStore) Open(
	ctx context.Context, key string, offset int64,
) (content io.ReadCloser, size int64, err error) {
	err = s.readFirstMatch(ctx, key, func(backend store.Backend, path string) (err error) {
		content, size, err = backend.Open(ctx, path, offset)
		return err
	})
	return content, size, err
}

// Size implements store.Store.
func (s namespaceStore) Size(ctx context.Context, key string) (size int64, err error) {
	err = s.readFirstMatch(ctx, key, func(backend store.Backend, path string) (err error) {
		size, err = backend.Size(ctx, path)
		return err
	})
	return size, err
}

// errStopSearch ends the loops in readFirstMatch early, as fs.SkipAll ends a walk.
var errStopSearch = errors.New("the file has been found")

// readFirstMatch calls read for each path at which a key may be stored, until read succeeds.
func (s namespaceStore) readFirstMatch(
	ctx context.Context, key string, read func(backend store.Backend, path string) error,
) error {
	err := s.repo.forEachBackend(ctx, func(backend store.Backend) error {
		return s.forEachPath(ctx, backend, key, func(path string) error {
			if err := read(backend, path); err != nil {
				return err
			}
			return errStopSearch
		})
	})
	switch {
	case errors.Is(err, errStopSearch):
		return nil
	case err == nil:
		return store.NewNotFoundError(s.repo.Name, key)
	}
	return err
}

// Delete implements store.Store. It deletes from the current location last, so that it does not miss a file which is
// being moved there.
func (s namespaceStore) Delete(ctx context.Context, key string) error {
	deleteFrom := func(backend store.Backend) error {
		return s.forEachPath(ctx, backend, key, func(path string) error { return backend.Delete(ctx, path) })
	}
	if err := s.repo.forEachPreviousBackend(ctx, deleteFrom); err != nil {
		return err
	}
	return deleteFrom(s.repo.backend)
}

// forEachPath calls visit for each path at which a key may be stored in one backend. It stops at the first error that
// is not about a missing file.
func (s namespaceStore) forEachPath(
	ctx context.Context, backend store.Backend, key string, visit func(path string) error,
) error {
	for _, uid := range s.namespace.UIDs() {
		if err := visit(keys.Path(key, uid)); protocol.IgnoreNotFound(err) != nil {
			return err
		}
	}
	legacyFile, err := backend.Stat(ctx, key)
	if err != nil {
		return protocol.IgnoreNotFound(err)
	}
	isOwned, err := s.ownsLegacyFile(ctx, s.repo.newLegacyOwners(backend), legacyFile)
	if err != nil || !isOwned {
		return err
	}
	return protocol.IgnoreNotFound(visit(key))
}

func (s namespaceStore) ownsLegacyFile(
	ctx context.Context, owners *legacyOwners, file protocol.ObjectInfo,
) (bool, error) {
	uid, err := owners.ownerUID(ctx, s.namespace.Name, file.Modified)
	if err != nil {
		return false, err
	}
	return slices.Contains(s.namespace.UIDs(), uid), nil
}

// Walk implements store.Store. It visits each key once, even if the key is stored at several paths.
func (s namespaceStore) Walk(ctx context.Context, folder string, visit func(protocol.ObjectInfo) error) error {
	// In a large folder, the hashes of the keys take far less memory than the keys would.
	seed := maphash.MakeSeed()
	visitedHashes := sets.New[uint64]()
	visitOnce := func(object protocol.ObjectInfo) error {
		object.Key, _ = keys.ParsePath(object.Key)
		keyHash := maphash.String(seed, object.Key)
		if visitedHashes.Has(keyHash) {
			return nil
		}
		visitedHashes.Insert(keyHash)
		return visit(object)
	}
	return s.repo.forEachBackend(ctx, func(backend store.Backend) error {
		for _, uid := range s.namespace.UIDs() {
			if err := backend.Walk(ctx, keys.Path(folder, uid), visitOnce); err != nil {
				return err
			}
		}
		return s.walkLegacyFiles(ctx, backend, folder, visitOnce)
	})
}

func (s namespaceStore) walkLegacyFiles(
	ctx context.Context, backend store.Backend, folder string, visit func(protocol.ObjectInfo) error,
) error {
	owners := s.repo.newLegacyOwners(backend)
	return backend.Walk(ctx, folder, func(object protocol.ObjectInfo) error {
		// A path that has a UID in it is not a valid key, so this also skips the files of the other namespaces that
		// have had this name.
		if keys.Parse(object.Key).Class == keys.Foreign {
			return nil
		}
		isOwned, err := s.ownsLegacyFile(ctx, owners, object)
		if err != nil || !isOwned {
			return err
		}
		return visit(object)
	})
}

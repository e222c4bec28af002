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

// view is the store of one namespace in one repository. It writes to the current site, under the namespace's own UID.
// It reads from every site: under that UID, under those that were handed back, and where version 0.1.0 wrote.
type view struct {
	repository *Repository
	namespace  namespaces.Identity
}

// ForNamespace returns the store that has the files of one namespace, and no others.
func (r *Repository) ForNamespace(namespace namespaces.Identity) store.Store {
	return view{repository: r, namespace: namespace}
}

// Put implements store.Store.
func (v view) Put(ctx context.Context, key string, body io.Reader, lane store.Uploader) (int64, error) {
	if !v.repository.sites[0].registered.Load() {
		if err := v.repository.Register(ctx); err != nil {
			return 0, err
		}
	}
	return v.repository.current.Put(ctx, keys.Path(key, v.namespace.UID), body, lane)
}

// Open implements store.Store.
func (v view) Open(ctx context.Context, key string, offset int64) (content io.ReadCloser, size int64, err error) {
	err = v.find(ctx, key, func(backend store.Backend, path string) (err error) {
		content, size, err = backend.Open(ctx, path, offset)
		return err
	})
	return content, size, err
}

// Size implements store.Store.
func (v view) Size(ctx context.Context, key string) (size int64, err error) {
	err = v.find(ctx, key, func(backend store.Backend, path string) (err error) {
		size, err = backend.Size(ctx, path)
		return err
	})
	return size, err
}

// find calls read for each path at which a key may lie, until it succeeds.
func (v view) find(ctx context.Context, key string, read func(store.Backend, string) error) error {
	err := v.repository.eachSite(ctx, func(backend store.Backend) error {
		return v.eachPath(ctx, backend, key, func(path string) error {
			if err := read(backend, path); err != nil {
				return err
			}
			return errFound
		})
	})
	switch {
	case errors.Is(err, errFound):
		return nil
	case err == nil:
		return store.NewNotFoundError(v.repository.Name, key)
	}
	return err
}

// Delete implements store.Store. It takes the current site last, so that a file which is being moved there is not
// left behind.
func (v view) Delete(ctx context.Context, key string) error {
	deleteFrom := func(backend store.Backend) error {
		return v.eachPath(ctx, backend, key, func(path string) error { return backend.Delete(ctx, path) })
	}
	if err := v.repository.eachEarlierSite(ctx, deleteFrom); err != nil {
		return err
	}
	return deleteFrom(v.repository.current)
}

// eachPath visits the paths at which a key may lie in a site, until visit fails for another reason than a missing file.
func (v view) eachPath(ctx context.Context, backend store.Backend, key string, visit func(path string) error) error {
	for _, uid := range v.namespace.UIDs() {
		if err := ignoreNotFound(visit(keys.Path(key, uid))); err != nil {
			return err
		}
	}
	legacy, err := backend.Stat(ctx, key)
	if err != nil {
		return ignoreNotFound(err)
	}
	owned, err := v.ownsLegacy(ctx, v.repository.legacyOwners(backend), legacy)
	if !owned {
		return err
	}
	return ignoreNotFound(visit(key))
}

func (v view) ownsLegacy(ctx context.Context, owners *legacyOwners, file protocol.ObjectInfo) (bool, error) {
	uid, err := owners.of(ctx, v.namespace.Name, file.Modified)
	return err == nil && slices.Contains(v.namespace.UIDs(), uid), err
}

// Walk implements store.Store. It visits each key once.
func (v view) Walk(ctx context.Context, folder string, visit func(protocol.ObjectInfo) error) error {
	// Hashes take far less memory than the keys of a large folder would.
	seed, visited := maphash.MakeSeed(), sets.New[uint64]()
	visitOnce := func(object protocol.ObjectInfo) error {
		object.Key, _ = keys.ParsePath(object.Key)
		hash := maphash.String(seed, object.Key)
		if visited.Has(hash) {
			return nil
		}
		visited.Insert(hash)
		return visit(object)
	}
	return v.repository.eachSite(ctx, func(backend store.Backend) error {
		for _, uid := range v.namespace.UIDs() {
			if err := backend.Walk(ctx, keys.Path(folder, uid), visitOnce); err != nil {
				return err
			}
		}
		owners := v.repository.legacyOwners(backend)
		return backend.Walk(ctx, folder, func(object protocol.ObjectInfo) error {
			// A path with a UID in it is not a key, so this also leaves out the other namespaces of the name.
			if keys.Parse(object.Key).Class == keys.Foreign {
				return nil
			}
			owned, err := v.ownsLegacy(ctx, owners, object)
			if !owned {
				return err
			}
			return visitOnce(object)
		})
	})
}

func ignoreNotFound(err error) error {
	if protocol.IsNotFound(err) {
		return nil
	}
	return err
}

package repository

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repoconfig"
	"windlass.dev/windlass/internal/gateway/store"
)

// Repository is one repository, with the settings that it had when it was opened. Get a new one from the Set for each
// request or sweep.
type Repository struct {
	Name string

	set *Set
	// current is where new files are written, and backend is that location's open store.
	current *storageLocation
	backend store.Backend
	// previous has the locations that the repository used before. Their files are still read and deleted.
	previous []*storageLocation
}

// File is a file that the gateway has stored for a namespace.
type File struct {
	// ObjectInfo has the file's key, not its path.
	protocol.ObjectInfo
	// NamespaceUID is the UID of the namespace for which the file was stored.
	NamespaceUID string
	// NeedsMove is true if the file is on the volume although the repository has become a bucket.
	NeedsMove bool

	// path is where the file is in its backend.
	path string
}

// forEachBackend calls visit for the current location and then for the previous ones. It stops at the first error.
func (r *Repository) forEachBackend(ctx context.Context, visit func(store.Backend) error) error {
	if err := visit(r.backend); err != nil {
		return err
	}
	return r.forEachPreviousBackend(ctx, visit)
}

// forEachPreviousBackend calls visit for each previous location. It skips a location whose bucket or credentials are
// gone, because administrators are expected to delete those eventually.
func (r *Repository) forEachPreviousBackend(ctx context.Context, visit func(store.Backend) error) error {
	for _, location := range r.previous {
		backend, err := location.open(ctx, r.set.installation)
		if err == nil {
			err = visit(backend)
		}
		status := protocol.StatusOf(err)
		if err == nil || status == protocol.StatusMisconfigured || apierrors.IsForbidden(err) {
			continue
		}
		if status == http.StatusServiceUnavailable && location.bucket != nil {
			return fmt.Errorf(
				"in an earlier bucket (if that is gone for good, remove the key %s from the ConfigMap %s): %w",
				location.key, repoconfig.LocationsConfigMap, err)
		}
		return err
	}
	return nil
}

// Walk calls visit for the files of every namespace that the gateway serves. A file that is in two locations is visited
// twice.
func (r *Repository) Walk(ctx context.Context, visit func(File) error) error {
	return r.forEachBackend(ctx, func(backend store.Backend) error { return r.walkBackend(ctx, backend, visit) })
}

func (r *Repository) walkBackend(ctx context.Context, backend store.Backend, visit func(File) error) error {
	legacyOwners := r.newLegacyOwners(backend)
	needsMove := backend != r.backend && backend == store.Backend(r.set.Volume)
	return backend.Walk(ctx, "", func(object protocol.ObjectInfo) error {
		file := File{ObjectInfo: object, NeedsMove: needsMove, path: object.Key}
		file.Key, file.NamespaceUID = keys.ParsePath(object.Key)
		key := keys.Parse(file.Key)
		if key.Class == keys.Foreign || !r.set.namespaces.Serves(key.Namespace) {
			return nil
		}
		if file.NamespaceUID == "" {
			uid, err := legacyOwners.ownerUID(ctx, key.Namespace, object.Modified)
			if err != nil {
				return err
			}
			file.NamespaceUID = uid
		}
		return visit(file)
	})
}

// Register writes this installation's marker file to the current location, so that another installation can see that
// it shares the repository. It then saves the location in repoconfig.LocationsConfigMap, so that the files can still be
// found after the list has changed. Because the write comes first, a misspelt location is never saved.
func (r *Repository) Register(ctx context.Context) error {
	if err := r.writeInstallationMarker(ctx); err != nil {
		return err
	}
	// For the volume, both sides are nil.
	isSaved := reflect.DeepEqual(r.set.getSavedLocations()[r.current.key], r.current.bucket)
	if !isSaved {
		if err := r.set.installation.SaveLocation(ctx, r.current.key, r.current.bucket); err != nil {
			return err
		}
	}
	r.current.isRegistered.Store(true)
	return nil
}

func (r *Repository) writeInstallationMarker(ctx context.Context) error {
	id, err := r.set.installation.ID(ctx)
	if err != nil {
		return err
	}
	marker := keys.InstallationsFolder + id
	// This lists the folder because, unlike a request for one file, a listing tells a missing bucket from a missing
	// marker.
	hasMarker := false
	err = r.backend.Walk(ctx, keys.InstallationsFolder, func(object protocol.ObjectInfo) error {
		if object.Key == marker {
			hasMarker = true
		}
		return nil
	})
	if err != nil || hasMarker {
		return err
	}
	_, err = r.backend.Put(ctx, marker, http.NoBody, store.ManagerUploader)
	return err
}

// OtherInstallations returns the IDs of the other installations that have registered with the repository, except for
// those that an administrator has taken over.
func (r *Repository) OtherInstallations(ctx context.Context) ([]string, error) {
	ownID, err := r.set.installation.ID(ctx)
	if err != nil {
		return nil, err
	}
	otherIDs := sets.New[string]()
	err = r.forEachBackend(ctx, func(backend store.Backend) error {
		return backend.Walk(ctx, keys.InstallationsFolder, func(marker protocol.ObjectInfo) error {
			id := strings.TrimPrefix(marker.Key, keys.InstallationsFolder)
			if keys.IsNamespaceUID(id) && id != ownID && !r.set.namespaces.Decisions().IsTakenOver(id) {
				otherIDs.Insert(id)
			}
			return nil
		})
	})
	return sets.List(otherIDs), err
}

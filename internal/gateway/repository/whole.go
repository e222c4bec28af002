package repository

import (
	"context"
	"errors"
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

// Repository is one repository, with the settings that it had when it was opened.
// New files go to its current site. The sites that it had before are still read and swept.
type Repository struct {
	Name string

	set *Set
	// sites begins with the current one, whose backend is current.
	sites   []*site
	current store.Backend
}

// File is a file that the gateway has stored for a namespace.
type File struct {
	// Stored has the file's key, and not its path.
	protocol.ObjectInfo
	// NamespaceUID is that of the namespace for which it was stored.
	NamespaceUID string
	// NeedsMove is true if it lies on the volume, though the repository is a bucket.
	NeedsMove bool

	path string
}

// errFound ends eachSite early.
var errFound = errors.New("the file has been found")

// eachSite visits the current site, and then the earlier ones, until visit fails.
func (r *Repository) eachSite(ctx context.Context, visit func(store.Backend) error) error {
	if err := visit(r.current); err != nil {
		return err
	}
	return r.eachEarlierSite(ctx, visit)
}

// eachEarlierSite passes over a site whose bucket or credentials are gone, since administrators delete those in time.
func (r *Repository) eachEarlierSite(ctx context.Context, visit func(store.Backend) error) error {
	for _, earlier := range r.sites[1:] {
		backend, err := earlier.open(ctx, r.set.installation)
		if err == nil {
			err = visit(backend)
		}
		status := protocol.StatusOf(err)
		switch {
		case err == nil || status == protocol.StatusMisconfigured || apierrors.IsForbidden(err):
		case status == http.StatusServiceUnavailable && earlier.location != nil:
			return fmt.Errorf(
				"in an earlier bucket (if that is gone for good, remove the key %s from the ConfigMap %s): %w",
				earlier.key, repoconfig.LocationsConfigMap, err)
		default:
			return err
		}
	}
	return nil
}

// Walk visits the files of every namespace that the gateway serves. A file that lies in two sites is visited twice.
func (r *Repository) Walk(ctx context.Context, visit func(File) error) error {
	return r.eachSite(ctx, func(backend store.Backend) error { return r.walkSite(ctx, backend, visit) })
}

func (r *Repository) walkSite(ctx context.Context, backend store.Backend, visit func(File) error) error {
	legacy := r.legacyOwners(backend)
	toMove := backend != r.current && backend == store.Backend(r.set.Volume)
	return backend.Walk(ctx, "", func(object protocol.ObjectInfo) error {
		file := File{ObjectInfo: object, NeedsMove: toMove, path: object.Key}
		file.Key, file.NamespaceUID = keys.ParsePath(object.Key)
		key := keys.Parse(file.Key)
		if key.Class == keys.Foreign || !r.set.namespaces.Serves(key.Namespace) {
			return nil
		}
		if file.NamespaceUID == "" {
			var err error
			file.NamespaceUID, err = legacy.of(ctx, key.Namespace, object.Modified)
			if err != nil {
				return err
			}
		}
		return visit(file)
	})
}

// Register marks the current site as used by this installation, and saves its location so that it can be read after
// the list has changed. A location is saved only once it has been written to, so a misspelt one is never saved.
func (r *Repository) Register(ctx context.Context) error {
	id, err := r.set.installation.ID(ctx)
	if err != nil {
		return err
	}
	mark, marked := keys.InstallationsFolder+id, false
	// A listing, unlike a look at one file, tells a missing bucket from a missing mark.
	err = r.current.Walk(ctx, keys.InstallationsFolder, func(object protocol.ObjectInfo) error {
		marked = marked || object.Key == mark
		return nil
	})
	if err == nil && !marked {
		_, err = r.current.Put(ctx, mark, http.NoBody, store.ManagerUploader)
	}
	if err != nil {
		return err
	}
	current := r.sites[0]
	if !reflect.DeepEqual(r.set.savedLocations()[current.key], current.location) {
		if err := r.set.installation.SaveLocation(ctx, current.key, current.location); err != nil {
			return err
		}
	}
	current.registered.Store(true)
	return nil
}

// OtherInstallations returns the IDs of the other installations that have marked the repository, but for those
// that an administrator has taken over.
func (r *Repository) OtherInstallations(ctx context.Context) ([]string, error) {
	own, err := r.set.installation.ID(ctx)
	if err != nil {
		return nil, err
	}
	others := sets.New[string]()
	err = r.eachSite(ctx, func(backend store.Backend) error {
		return backend.Walk(ctx, keys.InstallationsFolder, func(object protocol.ObjectInfo) error {
			id := strings.TrimPrefix(object.Key, keys.InstallationsFolder)
			if keys.IsNamespaceUID(id) && id != own && !r.set.namespaces.Decisions().IsTakenOver(id) {
				others.Insert(id)
			}
			return nil
		})
	})
	return sets.List(others), err
}

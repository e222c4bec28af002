// Package repository decides which stores there are, and which namespace may use which. It follows
// the ConfigMap and the Secrets as they change, and keeps a mistake in one repository from the others.
// It also finds a namespace's files wherever a repository has kept them.
package repository

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repoconfig"
	"windlass.dev/windlass/internal/gateway/store"
)

// Installation is what repositories need from the gateway's own namespace.
type Installation interface {
	// ID tells this installation from any other that uses the same bucket.
	ID(ctx context.Context) (string, error)
	// Secret returns a Secret with a bucket's credentials.
	Secret(ctx context.Context, name string) (*corev1.Secret, error)
	// SaveLocation adds an entry to repolist.LocationsConfigMap.
	SaveLocation(ctx context.Context, key string, location *v1alpha1.Location) error
}

// Set is the repositories of one gateway.
type Set struct {
	// Volume is the repository `default`, unless another has that name.
	Volume *store.Volume
	// NoVolume keeps Volume from being used.
	NoVolume bool

	installation Installation
	namespaces   *namespaces.Resolver
	log          logr.Logger
	volume       *site

	mutex      sync.Mutex
	configured map[string]repoconfig.Repository
	// unreadable is why the ConfigMap as a whole was not taken.
	unreadable error
	// saved has the locations that repositories have or have had, and sites those that are in use. Both are by
	// repolist.LocationKey.
	saved map[string]*v1alpha1.Location
	sites map[string]*site
}

// NewSet returns a set that has only the volume.
func NewSet(volume *store.Volume, installation Installation, directory *namespaces.Resolver, log logr.Logger) *Set {
	return &Set{
		Volume: volume, installation: installation, namespaces: directory, log: log,
		volume: &site{repository: protocol.DefaultRepository, backend: volume}, sites: map[string]*site{},
	}
}

// Configure takes the ConfigMap's data, which is nil if there is none. If the list cannot be read at
// all, the repositories stay as they were.
func (s *Set) Configure(data map[string]string) {
	all, err := repoconfig.Parse(data)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.unreadable = err
	if err != nil {
		s.log.Error(err, "The list of repositories cannot be read", "configMap", repoconfig.ConfigMap)
		// The list may be meant to keep files off the volume, or some namespaces out of `default`.
		mayReplaceVolume := slices.ContainsFunc(slices.Collect(maps.Values(data)), func(text string) bool {
			return strings.Contains(text, protocol.DefaultRepository)
		})
		if s.configured != nil || !mayReplaceVolume {
			return
		}
		all = map[string]repoconfig.Repository{protocol.DefaultRepository: {Name: protocol.DefaultRepository, Err: err}}
	}
	for name, item := range all {
		if item.Err != nil {
			s.log.Error(item.Err, "A repository cannot be used", "repository", name)
		}
	}
	s.configured = all
}

// SetLocations takes the data of repolist.LocationsConfigMap.
func (s *Set) SetLocations(data map[string]string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.saved = repoconfig.ParseLocations(data)
}

// snapshot returns what Configure replaces, and never changes.
func (s *Set) snapshot() (configured map[string]repoconfig.Repository, unreadable error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.configured, s.unreadable
}

// Open returns the files that a namespace has in a repository, if it may use that repository.
func (s *Set) Open(ctx context.Context, name string, namespace namespaces.Identity) (store.Store, error) {
	configured, unreadable := s.snapshot()
	item, listed := configured[name]
	switch {
	case !listed && name == protocol.DefaultRepository && !s.NoVolume:
	case !listed && unreadable != nil:
		return nil, misconfigured(name, unreadable)
	case !listed:
		return nil, protocol.Errorf(http.StatusBadRequest,
			"there is no repository %.63q; %s", name, s.choice(namespace.Name))
	case item.Err == nil && !item.Allows(namespace.Name):
		return nil, protocol.Errorf(http.StatusForbidden,
			"repository %s is not allowed here; %s", name, s.choice(namespace.Name))
	}
	repository, err := s.open(ctx, name, configured)
	if err != nil {
		return nil, err
	}
	return repository.ForNamespace(namespace), nil
}

// Get returns the whole of a repository, with the files of every namespace.
func (s *Set) Get(ctx context.Context, name string) (*Repository, error) {
	configured, _ := s.snapshot()
	return s.open(ctx, name, configured)
}

func (s *Set) open(ctx context.Context, name string, configured map[string]repoconfig.Repository) (*Repository, error) {
	repository := &Repository{Name: name, set: s}
	item, listed := configured[name]
	if item.Err != nil {
		return nil, misconfigured(name, item.Err)
	}
	if listed {
		repository.sites = append(repository.sites, s.bucketSite(name, item.Location()))
	}
	if name == protocol.DefaultRepository && !s.NoVolume {
		repository.sites = append(repository.sites, s.volume)
	}
	if len(repository.sites) == 0 {
		return nil, protocol.Errorf(http.StatusBadRequest, "there is no repository %.63q", name)
	}
	saved := s.savedLocations()
	for _, key := range slices.Sorted(maps.Keys(saved)) {
		isCurrent := repoconfig.LocationKey(name, saved[key]) == repository.sites[0].key
		if strings.HasPrefix(key, name+".") && !isCurrent {
			repository.sites = append(repository.sites, s.bucketSite(name, saved[key]))
		}
	}
	var err error
	repository.current, err = repository.sites[0].open(ctx, s.installation)
	if err != nil {
		return nil, err
	}
	return repository, nil
}

func (s *Set) savedLocations() map[string]*v1alpha1.Location {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.saved
}

// bucketSite returns the same site for as long as the location stays the same, so that its bucket is opened once.
func (s *Set) bucketSite(repository string, location *v1alpha1.Location) *site {
	key := repoconfig.LocationKey(repository, location)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if known := s.sites[key]; known == nil || !reflect.DeepEqual(known.location, location) {
		s.sites[key] = &site{repository: repository, key: key, location: location}
	}
	return s.sites[key]
}

func (s *Set) choice(namespace string) string {
	names := s.AllowedNames(namespace)
	if len(names) == 0 {
		return fmt.Sprintf("namespace %s may use none, until an administrator allows it one in the ConfigMap %s",
			namespace, repoconfig.ConfigMap)
	}
	return fmt.Sprintf("namespace %s may use: %s", namespace, strings.Join(names, ", "))
}

// Names returns the names of all repositories, in order.
func (s *Set) Names() []string {
	return s.names(func(repoconfig.Repository) bool { return true })
}

// AllowedNames returns the names of the repositories that a namespace may use, in order.
func (s *Set) AllowedNames(namespace string) []string {
	return s.names(func(item repoconfig.Repository) bool { return item.Err == nil && item.Allows(namespace) })
}

func (s *Set) names(chosen func(repoconfig.Repository) bool) (names []string) {
	configured, _ := s.snapshot()
	if _, listed := configured[protocol.DefaultRepository]; !listed && !s.NoVolume {
		names = append(names, protocol.DefaultRepository)
	}
	for name, item := range configured {
		if chosen(item) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func misconfigured(name string, mistake error) error {
	return protocol.Errorf(protocol.StatusMisconfigured,
		"repository %.63s cannot be used until an administrator mends its settings (ConfigMap %s): %s",
		name, repoconfig.ConfigMap, strings.ReplaceAll(mistake.Error(), "\n", "; "))
}

// Package repository decides which stores there are, and which namespace may use which. It follows
// the ConfigMap and the Secrets as they change, and keeps a mistake in one repository from the others.
package repository

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/gateway/problem"
	"windlass.dev/windlass/internal/gateway/store"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/location"
)

const (
	// ConfigMap is the optional ConfigMap, in the gateway's namespace, that lists the repositories.
	ConfigMap = "windlass-repositories"
	// ConfigKey is the key of the list.
	ConfigKey = "repositories.yaml"
)

// Secrets returns a Secret of the gateway's namespace, without waiting.
type Secrets func(name string) (*corev1.Secret, error)

// Set is the repositories of one gateway.
type Set struct {
	// Volume is the repository `default`, unless another has that name.
	Volume *store.Volume
	// NoVolume keeps Volume from being used.
	NoVolume bool

	secrets Secrets
	log     logr.Logger

	mutex      sync.Mutex
	configured map[string]*repository
	// unreadable is why the ConfigMap as a whole was not taken.
	unreadable error
}

type repository struct {
	settings

	mutex sync.Mutex
	store store.Store
	// secretVersion is that of the Secret which store was opened with.
	secretVersion string
}

// NewSet returns a set that has only the volume.
func NewSet(volume *store.Volume, secrets Secrets, log logr.Logger) *Set {
	return &Set{Volume: volume, secrets: secrets, log: log}
}

// Configure takes the ConfigMap's data, which is nil if there is none. If the list cannot be read at
// all, the repositories stay as they were.
func (s *Set) Configure(data map[string]string) {
	all, err := parse(data)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unreadable = err; err != nil {
		s.log.Error(err, "The list of repositories cannot be read", "configMap", ConfigMap)
		// What went to the volume in the place of a bucket would be lost once the list is mended.
		mayReplaceVolume := slices.ContainsFunc(slices.Collect(maps.Values(data)), func(text string) bool {
			return strings.Contains(text, wire.DefaultRepository)
		})
		if s.configured != nil || !mayReplaceVolume {
			return
		}
		all = map[string]settings{wire.DefaultRepository: {Name: wire.DefaultRepository, mistake: err}}
	}
	next := map[string]*repository{}
	for name, item := range all {
		if next[name] = s.configured[name]; next[name] == nil || !reflect.DeepEqual(next[name].settings, item) {
			next[name] = &repository{settings: item}
		}
		if item.mistake != nil {
			s.log.Error(item.mistake, "A repository cannot be used", "repository", name)
		}
	}
	s.configured = next
}

// snapshot returns what Configure replaces, and never changes.
func (s *Set) snapshot() (configured map[string]*repository, unreadable error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.configured, s.unreadable
}

// Open returns the store of a repository, for the use of a namespace.
func (s *Set) Open(ctx context.Context, name, namespace string) (store.Store, error) {
	configured, unreadable := s.snapshot()
	found := configured[name]
	switch {
	case found == nil && name == wire.DefaultRepository && !s.NoVolume:
		return s.Volume, nil
	case found == nil && unreadable != nil:
		return nil, misconfigured(name, unreadable)
	case found == nil:
		return nil, problem.New(http.StatusBadRequest, "there is no repository %.63q; %s", name, s.choice(namespace))
	case found.mistake == nil && !found.allows(namespace):
		return nil, problem.New(http.StatusForbidden, "repository %s is not allowed here; %s", name, s.choice(namespace))
	}
	return found.open(ctx, s.secrets)
}

func (s *Set) choice(namespace string) string {
	names := s.Usable(namespace)
	if len(names) == 0 {
		return fmt.Sprintf("namespace %s may use none, until an administrator allows it one in the ConfigMap %s", namespace, ConfigMap)
	}
	return fmt.Sprintf("namespace %s may use: %s", namespace, strings.Join(names, ", "))
}

// Usable returns the names of the repositories that a namespace may use, in order.
func (s *Set) Usable(namespace string) (names []string) {
	configured, _ := s.snapshot()
	if configured[wire.DefaultRepository] == nil && !s.NoVolume {
		names = append(names, wire.DefaultRepository)
	}
	for name, found := range configured {
		if found.mistake == nil && found.allows(namespace) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Buckets returns, by name, the stores other than the volume. The error is of those that are left out.
func (s *Set) Buckets(ctx context.Context) (stores map[string]store.Store, failures error) {
	configured, _ := s.snapshot()
	stores = map[string]store.Store{}
	for name, found := range configured {
		if opened, err := found.open(ctx, s.secrets); err != nil {
			failures = errors.Join(failures, err)
		} else {
			stores[name] = opened
		}
	}
	return stores, failures
}

// open opens the bucket at its first use, and anew when its Secret has changed. The one before is not
// closed, since transfers may be using it; it holds nothing but idle connections.
func (r *repository) open(ctx context.Context, secrets Secrets) (store.Store, error) {
	if r.mistake != nil {
		return nil, misconfigured(r.Name, r.mistake)
	}
	var (
		secret  *corev1.Secret
		version string
		err     error
	)
	if ref := r.location().Secret(); ref != nil {
		if secret, err = secrets(ref.Name); err != nil {
			return nil, misconfigured(r.Name, fmt.Errorf("secretRef: the gateway's namespace has no Secret %q", ref.Name))
		}
		version = secret.ResourceVersion
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.store != nil && r.secretVersion == version {
		return r.store, nil
	}
	var dir string
	if secret != nil {
		if dir, err = os.MkdirTemp("", "windlass-secret-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		for key, value := range secret.Data {
			if err := os.WriteFile(filepath.Join(dir, key), value, 0o600); err != nil {
				return nil, err
			}
		}
	}
	bucket, err := location.OpenBucket(context.WithoutCancel(ctx), r.location(), dir)
	if err != nil {
		return nil, misconfigured(r.Name, err)
	}
	r.store, r.secretVersion = store.NewBucket(r.Name, bucket, r.prefix()), version
	return r.store, nil
}

func misconfigured(name string, mistake error) error {
	return problem.New(problem.Misconfigured, "repository %.63s cannot be used until an administrator mends its settings (ConfigMap %s): %s",
		name, ConfigMap, strings.ReplaceAll(mistake.Error(), "\n", "; "))
}

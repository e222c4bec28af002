package repository

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/repoconfig"
	"windlass.dev/windlass/internal/gateway/store"
	"windlass.dev/windlass/internal/storage/external"
)

// site is a place where a repository keeps files, or has kept them: the volume, or a prefix of a bucket.
type site struct {
	repository string
	// key and location are empty for the volume.
	key      string
	location *v1alpha1.Location
	// registered is true once Repository.Register has succeeded for the site.
	registered atomic.Bool

	mutex   sync.Mutex
	backend store.Backend
	// secretVersion is that of the Secret which backend was opened with.
	secretVersion string
}

// open opens the bucket at its first use, and anew when its Secret has changed. The one before is not
// closed, since transfers may be using it; it holds nothing but idle connections.
func (s *site) open(ctx context.Context, installation Installation) (store.Backend, error) {
	secret, err := s.secret(ctx, installation)
	if err != nil {
		return nil, err
	}
	var dir, version string
	if secret != nil {
		version = secret.ResourceVersion
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.backend != nil && s.secretVersion == version {
		return s.backend, nil
	}
	if secret != nil {
		dir, err = os.MkdirTemp("", "windlass-secret-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		for key, value := range secret.Data {
			if err := os.WriteFile(filepath.Join(dir, key), value, 0o600); err != nil {
				return nil, err
			}
		}
	}
	bucket, err := external.OpenBucket(context.WithoutCancel(ctx), s.location, dir)
	if err != nil {
		return nil, misconfigured(s.repository, err)
	}
	s.backend = store.NewBucket(s.repository, bucket, repoconfig.Prefix(s.location))
	s.secretVersion = version
	return s.backend, nil
}

// secret returns the site's credentials, or nil if it names none.
func (s *site) secret(ctx context.Context, installation Installation) (*corev1.Secret, error) {
	if s.location == nil || s.location.Secret() == nil {
		return nil, nil
	}
	name := s.location.Secret().Name
	secret, err := installation.Secret(ctx, name)
	switch {
	case name == "" || apierrors.IsNotFound(err):
		return nil, misconfigured(s.repository, fmt.Errorf("secretRef: the gateway's namespace has no Secret %q", name))
	case apierrors.IsForbidden(err):
		// This is an outage, which clients wait out, since the manager grants the Secret within moments.
		return nil, fmt.Errorf("the manager has not yet allowed the gateway to read the Secret of repository %s: %w",
			s.repository, err)
	case err != nil:
		return nil, fmt.Errorf("reading the Secret of repository %s: %w", s.repository, err)
	}
	return secret, nil
}

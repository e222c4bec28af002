package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// secretLife is how long a Secret is not read again, so that a batch does not read it for each call.
	secretLife    = 2 * time.Second
	secretRecheck = 2 * time.Second
	secretTimeout = 10 * time.Second
	maxSecrets    = 256
)

// missingSecret is a Secret that cannot be read now.
type missingSecret struct {
	key   v1alpha1.KeyRef
	cause string
}

func (m *missingSecret) Error() string {
	return fmt.Sprintf("waiting for key %s of Secret %s: %s", m.key.Key, m.key.Name, m.cause)
}

type secrets struct {
	live      client.Reader
	namespace string
	known     *utilcache.LRUExpireCache
	reads     singleflight.Group
}

// reading is a Secret, with the time at which it was asked for.
type reading struct {
	secret *corev1.Secret
	at     time.Time
}

// get returns a value without the line break that a key made from a file ends with. It is no older than
// notBefore, so a call never sends an older version than the one in its stage's cache key.
func (s *secrets) get(ctx context.Context, key v1alpha1.KeyRef, notBefore time.Time) (string, error) {
	read, err := s.read(ctx, key.Name, notBefore)
	if err == nil && read.at.Before(notBefore) { // it joined a request that was already under way
		read, err = s.read(ctx, key.Name, notBefore)
	}
	if err != nil {
		return "", &missingSecret{key, err.Error()}
	}
	value, found := read.secret.Data[key.Key]
	if !found {
		return "", &missingSecret{key, "it has no such key"}
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}

func (s *secrets) read(ctx context.Context, name string, notBefore time.Time) (reading, error) {
	shared, err, _ := s.reads.Do(name, func() (any, error) {
		if known, found := s.known.Get(name); found && !known.(reading).at.Before(notBefore) {
			return known, nil
		}
		// Others wait for the same answer, so it does not end with this call.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), secretTimeout)
		defer cancel()
		read := reading{secret: &corev1.Secret{}, at: time.Now()}
		err := s.live.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, read.secret)
		if err == nil {
			s.known.Add(name, read, secretLife)
		}
		return read, err
	})
	return shared.(reading), err
}

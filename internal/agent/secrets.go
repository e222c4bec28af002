package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// secretCacheTTL is how long a Secret is cached, so that the calls of one TaskSet do not each read it.
	secretCacheTTL = 2 * time.Second
	// secretRecheckInterval is how often a call looks for a Secret that is missing.
	secretRecheckInterval = 2 * time.Second
	secretReadTimeout     = 10 * time.Second
	maxCachedSecrets      = 256
)

// missingSecretError says that a key of a Secret cannot be read at the moment. The call waits for it.
type missingSecretError struct {
	key   v1alpha1.KeyRef
	cause string
}

func (e *missingSecretError) Error() string {
	return fmt.Sprintf("waiting for key %s of Secret %s: %s", e.key.Key, e.key.Name, e.cause)
}

// secretCache reads the Secrets of one namespace from the API server, and keeps each for a short time.
type secretCache struct {
	apiReader client.Reader
	namespace string
	clock     clock.PassiveClock
	// entries maps a Secret's name to a cachedSecret.
	entries *cache.LRUExpireCache
	// reads merges concurrent reads of the same Secret.
	reads singleflight.Group
}

type cachedSecret struct {
	secret *corev1.Secret
	// requestedAt is when the request for the Secret began.
	requestedAt time.Time
}

func newSecretCache(apiReader client.Reader, namespace string, clk clock.PassiveClock) *secretCache {
	return &secretCache{
		apiReader: apiReader,
		namespace: namespace,
		clock:     clk,
		entries:   cache.NewLRUExpireCacheWithClock(maxCachedSecrets, clk),
	}
}

// get returns the value of a key, without the trailing newline that a value made from a file usually has.
//
// The value was read no earlier than notBefore. A call passes its start time, so it never sends an older version of
// the Secret than the one that went into its stage's cache key.
func (c *secretCache) get(ctx context.Context, key v1alpha1.KeyRef, notBefore time.Time) (string, error) {
	entry, err := c.read(ctx, key.Name, notBefore)
	if err == nil && entry.requestedAt.Before(notBefore) {
		// The read joined another call's request, which had begun too early.
		entry, err = c.read(ctx, key.Name, notBefore)
	}
	if err != nil {
		return "", &missingSecretError{key: key, cause: err.Error()}
	}
	value, found := entry.secret.Data[key.Key]
	if !found {
		return "", &missingSecretError{key: key, cause: "it has no such key"}
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}

func (c *secretCache) read(ctx context.Context, name string, notBefore time.Time) (cachedSecret, error) {
	result, err, _ := c.reads.Do(name, func() (any, error) {
		if entry, found := c.entries.Get(name); found && !entry.(cachedSecret).requestedAt.Before(notBefore) {
			return entry, nil
		}
		// Other calls may be waiting for the same response, so aborting this call must not cancel the request.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), secretReadTimeout)
		defer cancel()
		entry := cachedSecret{secret: &corev1.Secret{}, requestedAt: c.clock.Now()}
		err := c.apiReader.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, entry.secret)
		if err == nil {
			c.entries.Add(name, entry, secretCacheTTL)
		}
		return entry, err
	})
	return result.(cachedSecret), err
}

package receiver

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
)

const (
	// secretTTL is how long the result of reading a Secret is reused, even if the read failed.
	secretTTL = 5 * time.Second
	// maxTriggers is how many triggers' secrets and rate limiters are kept in memory.
	maxTriggers = 16384
)

type triggerKey struct {
	workflow types.UID
	trigger  string
}

func triggerKeyOf(in trigger.Input) triggerKey {
	return triggerKey{workflow: in.Workflow.UID, trigger: in.Trigger.Name}
}

type secretKey struct {
	triggerKey
	ref v1alpha1.KeyRef
}

// secretCache reads the triggers' Secrets. That is the only request to the API server that an unauthenticated sender
// can cause, so any number of deliveries share one read.
type secretCache struct {
	apiReader client.Reader
	// onError is called when a Secret cannot be used.
	onError func(trigger.Input, error)

	mutex sync.Mutex
	// reads maps a secretKey to a func() []byte, which reads the Secret the first time that it is called.
	reads *utilcache.LRUExpireCache
}

func newSecretCache(apiReader client.Reader, clk clock.PassiveClock, onError func(trigger.Input, error)) *secretCache {
	return &secretCache{
		apiReader: apiReader,
		onError:   onError,
		reads:     utilcache.NewLRUExpireCacheWithClock(maxTriggers, clk),
	}
}

// get returns a trigger's secret, or nil if it has none that can be used.
func (c *secretCache) get(ctx context.Context, in trigger.Input) []byte {
	key := secretKey{triggerKey: triggerKeyOf(in), ref: in.Trigger.Webhook.SecretKeyRef}
	c.mutex.Lock()
	readOnce, found := c.reads.Get(key)
	if !found {
		readOnce = sync.OnceValue(func() []byte {
			secret, err := c.read(ctx, in.Workflow.Namespace, key.ref)
			if err != nil {
				c.onError(in, fmt.Errorf("every delivery is refused: %w", err))
			}
			return secret
		})
		c.reads.Add(key, readOnce, secretTTL)
	}
	c.mutex.Unlock()
	return readOnce.(func() []byte)()
}

func (c *secretCache) read(ctx context.Context, namespace string, ref v1alpha1.KeyRef) ([]byte, error) {
	var secret corev1.Secret
	err := c.apiReader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Secret %s: create it, with the key %s", ref.Name, ref.Key)
	}
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", ref.Name, err)
	}
	// A value that was made from a file ends with a newline, which no header can carry.
	value := bytes.TrimSpace(secret.Data[ref.Key])
	if len(value) == 0 {
		return nil, fmt.Errorf("the key %s of Secret %s is missing or empty: give it a value", ref.Key, ref.Name)
	}
	return value, nil
}

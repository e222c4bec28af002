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
	// secretLife is how long a Secret is not read again, whether or not it could be.
	secretLife = 5 * time.Second
	// maxTriggers is how many triggers' secrets and rates are kept.
	maxTriggers = 16384
)

type triggerKey struct {
	workflow types.UID
	trigger  string
}

type secretKey struct {
	triggerKey
	ref v1alpha1.KeyRef
}

func keyOf(in trigger.Input) triggerKey {
	return triggerKey{workflow: in.Workflow.UID, trigger: in.Trigger.Name}
}

// secrets reads triggers' Secrets. That is the one request to the API server that a stranger can cause,
// so any number of deliveries share it.
type secrets struct {
	live     client.Reader
	complain func(trigger.Input, error)

	mutex sync.Mutex
	// reads holds a func() []byte for each secretKey.
	reads *utilcache.LRUExpireCache
}

func newSecrets(live client.Reader, clock clock.PassiveClock, complain func(trigger.Input, error)) *secrets {
	return &secrets{live: live, complain: complain, reads: utilcache.NewLRUExpireCacheWithClock(maxTriggers, clock)}
}

// of returns a trigger's secret, or nothing if it has none that can be used.
func (s *secrets) of(ctx context.Context, in trigger.Input) []byte {
	key := secretKey{triggerKey: keyOf(in), ref: in.Trigger.Webhook.SecretKeyRef}
	s.mutex.Lock()
	read, found := s.reads.Get(key)
	if !found {
		read = sync.OnceValue(func() []byte {
			secret, err := s.read(ctx, in.Workflow.Namespace, key.ref)
			if err != nil {
				s.complain(in, fmt.Errorf("every delivery is refused: %w", err))
			}
			return secret
		})
		s.reads.Add(key, read, secretLife)
	}
	s.mutex.Unlock()
	return read.(func() []byte)()
}

func (s *secrets) read(ctx context.Context, namespace string, ref v1alpha1.KeyRef) ([]byte, error) {
	var secret corev1.Secret
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &secret); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Secret %s: create it, with the key %s", ref.Name, ref.Key)
	} else if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", ref.Name, err)
	}
	// A key made from a file ends with a newline, which no header can carry.
	value := bytes.TrimSpace(secret.Data[ref.Key])
	if len(value) == 0 {
		return nil, fmt.Errorf("the key %s of Secret %s is missing or empty: give it a value", ref.Key, ref.Name)
	}
	return value, nil
}

package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repoconfig"
)

// secretLife is how long a bucket's Secret is used before it is read again.
const secretLife = time.Second

// settings follows what the gateway is given in its own namespace. It asks the API server, since a mounted copy
// could be a minute behind, and each new Secret would need a change to the Deployment. It names each object that it
// reads, since it may not list them all. It implements repository.Installation.
type settings struct {
	core      corev1client.CoreV1Interface
	namespace string
	loaded    atomic.Bool

	certificateSecret cache.SharedIndexInformer
	parsed            atomic.Pointer[parsedCertificate]
	bucketSecrets     *utilcache.Expiring
	id                atomic.Pointer[string]
}

type parsedCertificate struct {
	version     string
	certificate tls.Certificate
}

func newSettings(core corev1client.CoreV1Interface, namespace string) *settings {
	s := &settings{core: core, namespace: namespace, bucketSecrets: utilcache.NewExpiring()}
	s.certificateSecret = s.informer("secrets", protocol.CertificateSecret, &corev1.Secret{})
	return s
}

func (s *settings) informer(resource, name string, example runtime.Object) cache.SharedIndexInformer {
	named := fields.OneTermEqualSelector("metadata.name", name)
	source := cache.NewListWatchFromClient(s.core.RESTClient(), resource, s.namespace, named)
	return cache.NewSharedIndexInformer(source, example, 0, nil)
}

// watch gives the data of each named ConfigMap to its function, and nil when it is deleted. It returns once those
// that exist have been given, or ctx has ended.
func (s *settings) watch(
	ctx context.Context, tasks *sync.WaitGroup, configMaps map[string]func(map[string]string),
) error {
	synced := []cache.DoneChecker{s.certificateSecret.HasSyncedChecker()}
	tasks.Go(func() { s.certificateSecret.RunWithContext(ctx) })
	for name, configure := range configMaps {
		informer := s.informer("configmaps", name, &corev1.ConfigMap{})
		handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { configure(object.(*corev1.ConfigMap).Data) },
			UpdateFunc: func(_, object any) { configure(object.(*corev1.ConfigMap).Data) },
			DeleteFunc: func(any) { configure(nil) },
		})
		if err != nil {
			return err
		}
		synced = append(synced, handler.HasSyncedChecker())
		tasks.Go(func() { informer.RunWithContext(ctx) })
	}
	s.loaded.Store(cache.WaitFor(ctx, "", synced...))
	return nil
}

// ID returns the UID of the gateway's namespace, which a reinstallation or a restore changes.
func (s *settings) ID(ctx context.Context) (string, error) {
	if id := s.id.Load(); id != nil {
		return *id, nil
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	namespace, err := s.core.Namespaces().Get(ctx, s.namespace, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("asking the API server for the gateway's own namespace: %w", err)
	}
	id := string(namespace.UID)
	s.id.Store(&id)
	return id, nil
}

// Secret returns a Secret with a bucket's credentials.
func (s *settings) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	if known, found := s.bucketSecrets.Get(name); found {
		return known.(*corev1.Secret), nil
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	secret, err := s.core.Secrets(s.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	s.bucketSecrets.Set(name, secret, secretLife)
	return secret, nil
}

// SaveLocation adds an entry to the ConfigMap of locations.
func (s *settings) SaveLocation(ctx context.Context, key string, location *v1alpha1.Location) error {
	value, err := json.Marshal(location)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]map[string]string{"data": {key: string(value)}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	configMaps := s.core.ConfigMaps(s.namespace)
	_, err = configMaps.Patch(ctx, repoconfig.LocationsConfigMap, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("saving the repository's location in the ConfigMap %s: %w", repoconfig.LocationsConfigMap, err)
	}
	return nil
}

// certificate returns the certificate that is in the Secret now.
func (s *settings) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	secrets := corev1listers.NewSecretLister(s.certificateSecret.GetIndexer()).Secrets(s.namespace)
	secret, err := secrets.Get(protocol.CertificateSecret)
	if err != nil {
		return nil, err
	}
	parsed := s.parsed.Load()
	if parsed == nil || parsed.version != secret.ResourceVersion {
		parsed = &parsedCertificate{version: secret.ResourceVersion}
		if parsed.certificate, err = tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err != nil {
			return nil, fmt.Errorf("the manager has put no certificate in Secret %s: %w", protocol.CertificateSecret, err)
		}
		s.parsed.Store(parsed)
	}
	return &parsed.certificate, nil
}

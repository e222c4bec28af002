package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"windlass.dev/windlass/internal/gateway/repository"
	"windlass.dev/windlass/internal/gateway/wire"
)

// settings follows what the gateway is given in its own namespace. It watches, since a mounted copy
// could be a minute behind, and each new Secret would need a change to the Deployment.
type settings struct {
	namespace          string
	secrets, configMap cache.SharedIndexInformer
	loaded             atomic.Bool
	parsed             atomic.Pointer[parsedCertificate]
}

type parsedCertificate struct {
	version     string
	certificate tls.Certificate
}

func newSettings(core corev1client.CoreV1Interface, namespace string) *settings {
	named := fields.OneTermEqualSelector("metadata.name", repository.ConfigMap)
	secrets := cache.NewListWatchFromClient(core.RESTClient(), "secrets", namespace, fields.Everything())
	configMap := cache.NewListWatchFromClient(core.RESTClient(), "configmaps", namespace, named)
	return &settings{
		namespace: namespace,
		secrets:   cache.NewSharedIndexInformer(secrets, &corev1.Secret{}, 0, nil),
		configMap: cache.NewSharedIndexInformer(configMap, &corev1.ConfigMap{}, 0, nil),
	}
}

// watch returns once configure has been given the ConfigMap's data, if there is any, or ctx has ended.
func (s *settings) watch(ctx context.Context, tasks *sync.WaitGroup, configure func(map[string]string)) error {
	handler, err := s.configMap.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { configure(object.(*corev1.ConfigMap).Data) },
		UpdateFunc: func(_, object any) { configure(object.(*corev1.ConfigMap).Data) },
		DeleteFunc: func(any) { configure(nil) },
	})
	if err != nil {
		return err
	}
	tasks.Go(func() { s.secrets.RunWithContext(ctx) })
	tasks.Go(func() { s.configMap.RunWithContext(ctx) })
	s.loaded.Store(cache.WaitFor(ctx, "", handler.HasSyncedChecker(), s.secrets.HasSyncedChecker()))
	return nil
}

func (s *settings) secret(name string) (*corev1.Secret, error) {
	return corev1listers.NewSecretLister(s.secrets.GetIndexer()).Secrets(s.namespace).Get(name)
}

// certificate returns the certificate that is in the Secret now.
func (s *settings) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	secret, err := s.secret(wire.CertificateSecret)
	if err != nil {
		return nil, err
	}
	parsed := s.parsed.Load()
	if parsed == nil || parsed.version != secret.ResourceVersion {
		parsed = &parsedCertificate{version: secret.ResourceVersion}
		if parsed.certificate, err = tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err != nil {
			return nil, fmt.Errorf("the manager has put no certificate in Secret %s: %w", wire.CertificateSecret, err)
		}
		s.parsed.Store(parsed)
	}
	return &parsed.certificate, nil
}

// Package cert decides which certificate the webhooks present, and whether the API server
// will trust it. Every replica issues, rotates and serves it, so that none waits for a leader. The
// gateway's certificate is issued in the same way.
package cert

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// These names are those of config/default.
const (
	secretName     = protocol.ManagerCertificateSecret
	serviceName    = protocol.ManagerService
	mutatingName   = "windlass-mutating-webhook-configuration"
	validatingName = protocol.ValidatingWebhooks
	mountPath      = "/var/run/windlass/webhook"
)

// Manager keeps a certificate in a Secret, and its authority in the two webhook configurations.
type Manager struct {
	namespace string
	watches   cluster.Cluster
	reader    client.Reader
}

// New returns the Keeper of the installation in a namespace. It is made before the manager, whose
// webhook server needs ConfigureTLS, and it does nothing until AddTo has been called.
func New(config *rest.Config, namespace string) (*Manager, error) {
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }
	watches, err := cluster.New(config, func(options *cluster.Options) {
		options.Cache.ByObject = map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Namespaces: map[string]cache.Config{namespace: {}}},
			&admissionv1.MutatingWebhookConfiguration{}:   {Field: named(mutatingName)},
			&admissionv1.ValidatingWebhookConfiguration{}: {Field: named(validatingName)},
		}
	})
	if err != nil {
		return nil, fmt.Errorf("watching the webhook certificate: %w", err)
	}
	return &Manager{namespace: namespace, watches: watches, reader: watches.GetCache()}, nil
}

// AddTo has a manager run the watches.
func (k *Manager) AddTo(ctx context.Context, mgr manager.Manager) error {
	// Asked for now, the watch is filled before any reconciler starts.
	if _, err := k.watches.GetCache().GetInformer(ctx, &corev1.Secret{}); err != nil {
		return err
	}
	return mgr.Add(k.watches)
}

// IssueWebhookCertificate has a manager issue and rotate the webhooks' certificate.
func (k *Manager) IssueWebhookCertificate(mgr manager.Manager) error {
	return rotator.AddRotator(mgr, &rotator.CertRotator{
		SecretKey:      client.ObjectKey{Namespace: k.namespace, Name: secretName},
		CertDir:        mountPath,
		CAName:         "windlass-ca",
		CAOrganization: "Windlass",
		DNSName:        k.host(),
		// Ready is used instead, but the rotator closes this channel regardless.
		IsReady: make(chan struct{}),
		Webhooks: []rotator.WebhookInfo{
			{Name: mutatingName, Type: rotator.Mutating},
			{Name: validatingName, Type: rotator.Validating},
		},
	})
}

// ConfigureTLS has a server present the certificate that is in the Secret at each handshake. A
// mounted copy could be a minute behind.
func (k *Manager) ConfigureTLS(config *tls.Config) {
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return k.certificate(hello.Context())
	}
}

// CheckReady is a readiness check, which passes while every webhook trusts the certificate.
func (k *Manager) CheckReady(request *http.Request) error {
	certificate, err := k.certificate(request.Context())
	if err != nil {
		return err
	}
	bundles, err := k.bundles(request.Context())
	if err != nil {
		return err
	}
	for webhook, bundle := range bundles {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(bundle)
		if _, err := certificate.Leaf.Verify(x509.VerifyOptions{DNSName: k.host(), Roots: roots}); err != nil {
			return fmt.Errorf("webhook %s does not trust the certificate: %w", webhook, err)
		}
	}
	return nil
}

func (k *Manager) host() string { return serviceName + "." + k.namespace + ".svc" }

func (k *Manager) certificate(ctx context.Context) (*tls.Certificate, error) {
	var secret corev1.Secret
	if err := k.reader.Get(ctx, client.ObjectKey{Namespace: k.namespace, Name: secretName}, &secret); err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("no certificate in Secret %s: %w", secretName, err)
	}
	return &certificate, nil
}

// bundles returns the authorities that each webhook trusts, by the webhook's name.
func (k *Manager) bundles(ctx context.Context) (map[string][]byte, error) {
	var (
		mutating   admissionv1.MutatingWebhookConfiguration
		validating admissionv1.ValidatingWebhookConfiguration
	)
	if err := k.reader.Get(ctx, client.ObjectKey{Name: mutatingName}, &mutating); err != nil {
		return nil, err
	}
	if err := k.reader.Get(ctx, client.ObjectKey{Name: validatingName}, &validating); err != nil {
		return nil, err
	}
	bundles := map[string][]byte{}
	for _, webhook := range mutating.Webhooks {
		bundles[webhook.Name] = webhook.ClientConfig.CABundle
	}
	for _, webhook := range validating.Webhooks {
		bundles[webhook.Name] = webhook.ClientConfig.CABundle
	}
	return bundles, nil
}

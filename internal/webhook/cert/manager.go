// Package cert issues, rotates and serves the TLS certificate of the webhooks, and issues the gateway's in the same
// way. The manager's program calls it. Every replica does all of this, so that none has to wait for a leader.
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

// These names must match the manifests in config/default.
const (
	secretName     = protocol.ManagerCertificateSecret
	serviceName    = protocol.ManagerService
	mutatingName   = "windlass-mutating-webhook-configuration"
	validatingName = protocol.ValidatingWebhooks
	mountPath      = "/var/run/windlass/webhook"
)

// Manager keeps the webhooks' certificate in a Secret, and its CA bundle in the two webhook configurations.
type Manager struct {
	namespace string
	// watches is a small cache of those objects, apart from the manager's own. reader reads from it.
	watches cluster.Cluster
	reader  client.Reader
}

// New returns the Manager for the installation in a namespace. Call it before creating the controller-runtime manager,
// whose webhook server needs ConfigureTLS. It does nothing until AddTo has been called.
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

// AddTo makes a controller-runtime manager run the watches.
func (m *Manager) AddTo(ctx context.Context, mgr manager.Manager) error {
	// Asking for the informer now makes the cache fill before any reconciler starts.
	if _, err := m.watches.GetCache().GetInformer(ctx, &corev1.Secret{}); err != nil {
		return fmt.Errorf("watching the certificates' Secrets: %w", err)
	}
	return mgr.Add(m.watches)
}

// IssueWebhookCertificate makes a controller-runtime manager issue and rotate the webhooks' certificate.
func (m *Manager) IssueWebhookCertificate(mgr manager.Manager) error {
	return rotator.AddRotator(mgr, &rotator.CertRotator{
		SecretKey:      client.ObjectKey{Namespace: m.namespace, Name: secretName},
		CertDir:        mountPath,
		CAName:         "windlass-ca",
		CAOrganization: "Windlass",
		DNSName:        m.webhookHost(),
		// Nothing reads this channel, since CheckReady is used instead. But the rotator closes it, so it must exist.
		IsReady: make(chan struct{}),
		Webhooks: []rotator.WebhookInfo{
			{Name: mutatingName, Type: rotator.Mutating},
			{Name: validatingName, Type: rotator.Validating},
		},
	})
}

// ConfigureTLS makes a server present the certificate that is in the Secret at the time of each handshake. A copy that
// is mounted as a file could be a minute behind.
func (m *Manager) ConfigureTLS(config *tls.Config) {
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return m.readCertificate(hello.Context())
	}
}

// CheckReady is a readiness check, which passes while every webhook trusts the certificate.
func (m *Manager) CheckReady(request *http.Request) error {
	certificate, err := m.readCertificate(request.Context())
	if err != nil {
		return err
	}
	bundles, err := m.readCABundles(request.Context())
	if err != nil {
		return err
	}
	for webhook, bundle := range bundles {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(bundle)
		options := x509.VerifyOptions{DNSName: m.webhookHost(), Roots: roots}
		if _, err := certificate.Leaf.Verify(options); err != nil {
			return fmt.Errorf("webhook %s does not trust the certificate: %w", webhook, err)
		}
	}
	return nil
}

func (m *Manager) webhookHost() string { return serviceName + "." + m.namespace + ".svc" }

func (m *Manager) readCertificate(ctx context.Context) (*tls.Certificate, error) {
	var secret corev1.Secret
	if err := m.reader.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: secretName}, &secret); err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", secretName, err)
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("no certificate in Secret %s: %w", secretName, err)
	}
	return &certificate, nil
}

// readCABundles returns the CA bundle that each webhook trusts, by the webhook's name.
func (m *Manager) readCABundles(ctx context.Context) (map[string][]byte, error) {
	var (
		mutating   admissionv1.MutatingWebhookConfiguration
		validating admissionv1.ValidatingWebhookConfiguration
	)
	if err := m.reader.Get(ctx, client.ObjectKey{Name: mutatingName}, &mutating); err != nil {
		return nil, fmt.Errorf("reading the mutating webhooks: %w", err)
	}
	if err := m.reader.Get(ctx, client.ObjectKey{Name: validatingName}, &validating); err != nil {
		return nil, fmt.Errorf("reading the validating webhooks: %w", err)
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

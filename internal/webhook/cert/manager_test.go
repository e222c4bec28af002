package cert

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	namespace = "windlass-system"
	host      = "windlass-webhook-service.windlass-system.svc"
)

// issued is a certificate as a Secret holds it, with the authority that signed it.
type issued struct {
	authority []byte
	data      map[string][]byte
}

func issue(g Gomega, dnsName string, validFor time.Duration) issued {
	issuer := rotator.CertRotator{
		CAName:       "test",
		DNSName:      dnsName,
		ExtKeyUsages: &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	now := time.Now()
	authority, err := issuer.CreateCACert(now.AddDate(-1, 0, 0), now.AddDate(1, 0, 0))
	g.Expect(err).NotTo(HaveOccurred())
	certificate, key, err := issuer.CreateCertPEM(authority, now.AddDate(-1, 0, 0), now.Add(validFor))
	g.Expect(err).NotTo(HaveOccurred())
	return issued{authority.CertPEM, map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}}
}

func secret(data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: secretName}, Data: data}
}

func newCluster(data map[string][]byte, mutatingTrusts, validatingTrusts []byte) client.Client {
	return fake.NewClientBuilder().WithObjects(
		secret(data),
		&admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: mutatingName},
			Webhooks: []admissionv1.MutatingWebhook{
				{Name: "default", ClientConfig: admissionv1.WebhookClientConfig{CABundle: mutatingTrusts}},
			},
		},
		&admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: validatingName},
			Webhooks: []admissionv1.ValidatingWebhook{
				{Name: "validate", ClientConfig: admissionv1.WebhookClientConfig{CABundle: validatingTrusts}},
			},
		},
	).Build()
}

func TestReadyOnlyWhileEveryWebhookTrustsTheCertificate(t *testing.T) {
	g := NewWithT(t)
	good := issue(g, host, time.Hour)
	expired := issue(g, host, -time.Hour)
	misnamed := issue(g, "elsewhere.svc", time.Hour)
	ready := func(cluster client.Reader) error {
		certificates := Manager{namespace: namespace, reader: cluster}
		return certificates.CheckReady(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil))
	}

	g.Expect(ready(newCluster(good.data, good.authority, good.authority))).To(Succeed())
	for want, cluster := range map[string]client.Reader{
		"no certificate in Secret":        newCluster(nil, nil, nil),
		"webhook default does not trust":  newCluster(good.data, nil, good.authority),
		"webhook validate does not trust": newCluster(good.data, good.authority, expired.authority),
		"expired":                         newCluster(expired.data, expired.authority, expired.authority),
		"valid for elsewhere.svc":         newCluster(misnamed.data, misnamed.authority, misnamed.authority),
		mutatingName + `" not found`:      fake.NewClientBuilder().WithObjects(secret(good.data)).Build(),
	} {
		g.Expect(ready(cluster)).To(MatchError(ContainSubstring(want)))
	}
}

func TestTheGatewaysAuthorityIsThatOfItsOwnSecret(t *testing.T) {
	g := NewWithT(t)
	cluster := newCluster(map[string][]byte{protocol.CAKey: []byte("the webhooks'")}, nil, nil)
	certificates, own := Manager{namespace: namespace, reader: cluster}, secret(nil)
	own.Name = protocol.CertificateSecret
	g.Expect(cluster.Create(t.Context(), own)).To(Succeed())
	g.Expect(certificates.GatewayCABundle()).Error().To(MatchError(ContainSubstring("has not been issued yet")))

	own.Data = map[string][]byte{protocol.CAKey: []byte("the gateway's")}
	g.Expect(cluster.Update(t.Context(), own)).To(Succeed())
	g.Expect(certificates.GatewayCABundle()).To(BeEquivalentTo("the gateway's"))
}

func TestARotatedCertificateIsServedAtTheNextHandshake(t *testing.T) {
	g := NewWithT(t)
	first, second := issue(g, host, time.Hour), issue(g, host, time.Hour)
	cluster := newCluster(first.data, nil, nil)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{}
	(&Manager{namespace: namespace, reader: cluster}).ConfigureTLS(server.TLS)
	server.StartTLS()
	defer server.Close()
	handshake := func(authority []byte) error {
		dialer := tls.Dialer{Config: &tls.Config{ServerName: host, RootCAs: x509.NewCertPool()}}
		dialer.Config.RootCAs.AppendCertsFromPEM(authority)
		connection, err := dialer.DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		if err != nil {
			return err
		}
		return connection.Close()
	}

	g.Expect(handshake(first.authority)).To(Succeed())
	g.Expect(cluster.Update(t.Context(), secret(second.data))).To(Succeed())
	g.Expect(handshake(second.authority)).To(Succeed())
	g.Expect(handshake(first.authority)).To(MatchError(ContainSubstring("unknown authority")))
}

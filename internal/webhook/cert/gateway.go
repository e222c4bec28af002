package cert

import (
	"context"
	"fmt"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// These names must match the manifests in config/default.
const (
	gatewayService   = "windlass-gateway"
	gatewayMountPath = "/var/run/windlass/gateway-certificate"
)

// GatewayHost returns the DNS name of the gateway's Service.
func (m *Manager) GatewayHost() string { return gatewayService + "." + m.namespace + ".svc" }

// IssueGatewayCertificate makes a controller-runtime manager issue and rotate the gateway's certificate. It is valid
// for the given host and for the gateway's Service. It has a CA of its own, so that the API server, which trusts the
// webhooks' CA, trusts nothing that the gateway serves.
func (m *Manager) IssueGatewayCertificate(mgr manager.Manager, host string) error {
	return rotator.AddRotator(mgr, &rotator.CertRotator{
		ControllerName: "gateway-cert-rotator",
		SecretKey:      client.ObjectKey{Namespace: m.namespace, Name: protocol.CertificateSecret},
		CertDir:        gatewayMountPath,
		CAName:         "windlass-gateway-ca",
		CAOrganization: "Windlass",
		DNSName:        host,
		ExtraDNSNames:  []string{m.GatewayHost()},
		IsReady:        make(chan struct{}),
	})
}

// GatewayCABundle returns the CA that has signed the gateway's certificate, as PEM.
func (m *Manager) GatewayCABundle() ([]byte, error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: m.namespace, Name: protocol.CertificateSecret}
	// This needs no deadline, because it reads from the cache.
	if err := m.reader.Get(context.Background(), key, &secret); err != nil {
		return nil, fmt.Errorf("reading the gateway's certificate: %w", err)
	}
	if len(secret.Data[protocol.CAKey]) == 0 {
		return nil, fmt.Errorf("the gateway's certificate has not been issued yet: Secret %s is empty", key.Name)
	}
	return secret.Data[protocol.CAKey], nil
}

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

// These names are those of config/default.
const (
	gatewayService   = "windlass-gateway"
	gatewayMountPath = "/var/run/windlass/gateway-certificate"
)

// GatewayHost is the name of the gateway's Service.
func (k *Manager) GatewayHost() string { return gatewayService + "." + k.namespace + ".svc" }

// IssueGatewayCertificate has a manager issue and rotate the gateway's certificate, for a host as well as the
// Service. Its authority is not the webhooks', so that the API server trusts nothing that the gateway serves.
func (k *Manager) IssueGatewayCertificate(mgr manager.Manager, host string) error {
	return rotator.AddRotator(mgr, &rotator.CertRotator{
		ControllerName: "gateway-cert-rotator",
		SecretKey:      client.ObjectKey{Namespace: k.namespace, Name: protocol.CertificateSecret},
		CertDir:        gatewayMountPath,
		CAName:         "windlass-gateway-ca",
		CAOrganization: "Windlass",
		DNSName:        host,
		ExtraDNSNames:  []string{k.GatewayHost()},
		IsReady:        make(chan struct{}),
	})
}

// GatewayAuthority returns, as PEM, the authority that has signed the gateway's certificate.
func (k *Manager) GatewayAuthority() ([]byte, error) {
	var secret corev1.Secret
	// It is read from memory.
	if err := k.reader.Get(context.Background(), client.ObjectKey{Namespace: k.namespace, Name: protocol.CertificateSecret}, &secret); err != nil {
		return nil, err
	}
	if len(secret.Data[protocol.CAKey]) == 0 {
		return nil, fmt.Errorf("the gateway's certificate has not been issued yet: Secret %s is empty", protocol.CertificateSecret)
	}
	return secret.Data[protocol.CAKey], nil
}

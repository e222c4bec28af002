package local

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/server"
)

const (
	gatewayUser = "system:serviceaccount:" + managerNamespace + ":windlass-gateway"
	// credentialLifetime is longer than any local cluster runs, because nothing renews a credential here.
	credentialLifetime = 365 * 24 * time.Hour
)

// GatewayEndpoint returns the manager's way to reach the gateway. Its token can read and write in every namespace.
func (c *Cluster) GatewayEndpoint() gatewayclient.Endpoint { return c.gatewayEndpoint }

// GatewayDir returns the folder that stands in for the gateway's volume.
func (c *Cluster) GatewayDir() string { return filepath.Join(c.reaper.Dir, "blobs") }

// prepareGateway provides what the gateway and its clients would get from a real cluster: an address, a certificate,
// and the manager's token.
func (c *Cluster) prepareGateway(ctx context.Context) error {
	core, err := corev1client.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	certificate, key, err := newSelfSignedCertificate()
	if err != nil {
		return fmt.Errorf("creating a certificate: %w", err)
	}
	c.gatewayListener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return err
	}
	address := "https://" + c.gatewayListener.Addr().String()

	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.CertificateSecret},
		Data: map[string][]byte{
			corev1.TLSCertKey:       certificate,
			corev1.TLSPrivateKeyKey: key,
			protocol.CAKey:          certificate,
		},
	}
	if _, err := core.Secrets(managerNamespace).Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("updating Secret %s: %w", secret.Name, err)
	}
	// There is no Service proxy here, so the annotations tell clients where to connect.
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Name: protocol.ServiceName,
			Annotations: map[string]string{
				protocol.AddressAnnotation: address,
				protocol.CAAnnotation:      string(certificate),
			},
		},
		Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}
	if _, err := core.Services(managerNamespace).Create(ctx, service, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating Service %s: %w", service.Name, err)
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         []string{protocol.Audience},
		ExpirationSeconds: new(int64(credentialLifetime.Seconds())),
	}}
	accounts := core.ServiceAccounts(managerNamespace)
	token, err := accounts.CreateToken(ctx, managerAccount, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("requesting the manager's token: %w", err)
	}
	c.gatewayEndpoint = gatewayclient.Endpoint{
		Address:  address,
		CABundle: func() ([]byte, error) { return certificate, nil },
		Token:    func() (string, error) { return token.Status.Token, nil },
	}
	return nil
}

// newSelfSignedCertificate returns a certificate for the loopback address and its key, as PEM. The manager's
// certificate rotator is not used, because generating its RSA keys would slow down the startup.
func newSelfSignedCertificate() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "windlass-gateway"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(credentialLifetime),
		IPAddresses: []net.IP{net.ParseIP(loopback)},
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), errors.Join(certificateErr, keyErr)
}

// StartGateway starts the gateway, always with the same port and folder. Requests that arrive before it is ready wait.
// Each adjust function can change the gateway's client configuration and options first.
func (c *Cluster) StartGateway(adjust ...func(*rest.Config, *server.Options)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.gateway != nil {
		return errors.New("the gateway is already running")
	}
	accountConfig, err := c.addServiceAccountUser(gatewayUser)
	if err != nil {
		return err
	}
	options := server.Options{Namespace: managerNamespace, Dir: c.GatewayDir(), Log: c.log.WithName("gateway")}
	options.History = &recorder.Settings{
		Dir:       filepath.Join(c.reaper.Dir, "history"),
		Retention: recorder.DefaultRetention,
	}
	webhooks := &c.controlPlane.WebhookInstallOptions
	options.ManagerAddress = net.JoinHostPort(webhooks.LocalServingHost, strconv.Itoa(webhooks.LocalServingPort))
	for _, change := range adjust {
		change(accountConfig, &options)
	}
	service, err := server.New(accountConfig, options)
	if err != nil {
		return fmt.Errorf("starting the gateway: %w", err)
	}
	_ = c.downGateway.stop() // dropConnections never fails.
	c.gateway = c.serveOnGatewayPort(func(ctx context.Context, listener net.Listener) error {
		return service.Serve(ctx, listener)
	})
	return nil
}

// StopGateway stops the gateway, if it is running, and aborts the transfers that are in progress.
func (c *Cluster) StopGateway() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.gateway == nil {
		return
	}
	if err := c.gateway.stop(); err != nil {
		c.log.Error(err, "The gateway failed")
	}
	c.gateway = nil
	c.downGateway = c.serveOnGatewayPort(dropConnections)
}

// serveOnGatewayPort runs serve in the background. The port stays bound from one server to the next, so that no other
// program can take it while the gateway is restarted.
func (c *Cluster) serveOnGatewayPort(serve func(context.Context, net.Listener) error) *backgroundTask {
	// This undoes sharedListener.Close. It fails only if the listener is really closed, and then Accept fails too.
	_ = c.gatewayListener.SetDeadline(time.Time{})
	return startInBackground(context.Background(), func(ctx context.Context) error {
		return serve(ctx, sharedListener{c.gatewayListener})
	})
}

// sharedListener is a listener whose Close makes Accept fail, but keeps the port bound.
type sharedListener struct{ *net.TCPListener }

func (l sharedListener) Close() error { return l.SetDeadline(time.Now()) }

// dropConnections behaves like a gateway that is down: it closes every connection, until ctx ends.
func dropConnections(ctx context.Context, listener net.Listener) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		connection, err := listener.Accept()
		if err != nil {
			return nil //nolint:nilerr // A closed listener is the normal end.
		}
		_ = connection.Close()
	}
}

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
	// lifetime outlasts any cluster, since nothing here renews a credential.
	lifetime = 365 * 24 * time.Hour
)

// GatewayEndpoint returns how the manager reaches the gateway. Its token reads and writes in every namespace.
func (c *Cluster) GatewayEndpoint() gatewayclient.Endpoint { return c.endpoint }

// GatewayDir returns the folder that stands in for the gateway's volume.
func (c *Cluster) GatewayDir() string { return filepath.Join(c.tether.Dir, "blobs") }

// prepareGateway does what in a cluster the Service, the manager's rotator and the manager's kubelet do.
func (c *Cluster) prepareGateway(ctx context.Context) error {
	core, err := corev1client.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	certificate, key, err := selfSigned()
	if err != nil {
		return err
	}
	if c.port, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)}); err != nil {
		return err
	}
	address := "https://" + c.port.Addr().String()
	if _, err := core.Secrets(managerNamespace).Update(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.CertificateSecret},
		Data:       map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, protocol.CAKey: certificate},
	}, metav1.UpdateOptions{}); err != nil {
		return err
	}
	if _, err := core.Services(managerNamespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.ServiceName, Annotations: map[string]string{protocol.AddressAnnotation: address, protocol.CAAnnotation: string(certificate)}},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	token, err := core.ServiceAccounts(managerNamespace).CreateToken(ctx, managerAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: []string{protocol.Audience}, ExpirationSeconds: new(int64(lifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	c.endpoint = gatewayclient.Endpoint{
		Address:  address,
		CABundle: func() ([]byte, error) { return certificate, nil },
		Token:    func() (string, error) { return token.Status.Token, nil },
	}
	return nil
}

// selfSigned returns, as PEM, a certificate for the loopback address and its key. The rotator's RSA keys would slow the start.
func selfSigned() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "windlass-gateway"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime), IPAddresses: []net.IP{net.ParseIP(loopback)},
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), errors.Join(certificateErr, keyErr)
}

// StartGateway starts the gateway again, on the same port and folder. A request that comes before it is
// ready waits. Each adjust may change what it is made from.
func (c *Cluster) StartGateway(adjust ...func(*rest.Config, *server.Options)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.gateway != nil {
		return errors.New("the gateway is already running")
	}
	account, err := c.addUser(gatewayUser, "system:serviceaccounts", "system:serviceaccounts:"+managerNamespace)
	if err != nil {
		return err
	}
	options := server.Options{Namespace: managerNamespace, Dir: c.GatewayDir(), Log: c.log.WithName("gateway")}
	options.History = &recorder.Settings{Dir: filepath.Join(c.tether.Dir, "history"), Retention: recorder.DefaultRetention}
	hooks := &c.plane.WebhookInstallOptions
	options.ManagerAddress = net.JoinHostPort(hooks.LocalServingHost, strconv.Itoa(hooks.LocalServingPort))
	for _, change := range adjust {
		change(account, &options)
	}
	service, err := server.New(account, options)
	if err != nil {
		return fmt.Errorf("starting the gateway: %w", err)
	}
	_ = c.refuser.stop() // it has no error
	c.gateway = c.lendPort(func(ctx context.Context, port net.Listener) error { return service.Serve(ctx, port) })
	return nil
}

// StopGateway stops the gateway, if it is running, and cuts the transfers that are under way.
func (c *Cluster) StopGateway() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.gateway == nil {
		return
	}
	if err := c.gateway.stop(); err != nil {
		c.log.Error(err, "The gateway failed")
	}
	c.gateway, c.refuser = nil, c.lendPort(refuse)
}

// lendPort runs serve on the gateway's port. The port stays bound between one use and the next, so
// that no other program can take it.
func (c *Cluster) lendPort(serve func(context.Context, net.Listener) error) *running {
	_ = c.port.SetDeadline(time.Time{}) // on a closed port Accept fails too
	return background(context.Background(), func(ctx context.Context) error { return serve(ctx, loan{c.port}) })
}

// loan is a listener whose Close only ends the accepting.
type loan struct{ *net.TCPListener }

func (l loan) Close() error { return l.SetDeadline(time.Now()) }

// refuse stands in for a gateway that is down.
func refuse(ctx context.Context, listener net.Listener) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
		_ = connection.Close()
	}
	return nil
}

package node

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/agent"
)

// lifetime outlasts any cluster, since nothing here renews a credential.
const lifetime = 365 * 24 * time.Hour

// Identity is a certificate that the node and the API server both present, and each accepts no
// other. It keeps the machine's other users from reading logs.
type Identity struct {
	CertFile, KeyFile string
	tls               *tls.Config
}

// NewIdentity writes a new identity into dir.
func NewIdentity(dir string) (*Identity, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime), IPAddresses: []net.IP{net.ParseIP(address)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	certPEM, trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	trusted.AppendCertsFromPEM(certPEM)
	identity := &Identity{CertFile: filepath.Join(dir, "node.crt"), KeyFile: filepath.Join(dir, "node.key"), tls: &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    trusted,
		MinVersion:   tls.VersionTLS13,
	}}
	return identity, errors.Join(
		os.WriteFile(identity.CertFile, certPEM, 0o600),
		os.WriteFile(identity.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func serviceAccount(pod *corev1.Pod) string { return cmp.Or(pod.Spec.ServiceAccountName, "default") }

// token returns a token of the pod's own account, which ends with the pod. With create, the account
// is made if there is none.
func (n *node) token(ctx context.Context, pod *corev1.Pod, create bool, audiences ...string) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: serviceAccount(pod)}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         audiences,
		ExpirationSeconds: new(int64(lifetime.Seconds())),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	err := n.client.SubResource("token").Create(ctx, account, request)
	// No controller gives each namespace its default account here.
	if apierrors.IsNotFound(err) && (create || account.Name == "default") {
		if err = client.IgnoreAlreadyExists(n.client.Create(ctx, account.DeepCopy())); err == nil {
			err = n.client.SubResource("token").Create(ctx, account, request)
		}
	}
	return request.Status.Token, err
}

// projectedToken returns the token for a volume. A step may name an account that only its real cluster
// has, since the gateway asks nothing of it. A token for the API server waits for its account.
func (n *node) projectedToken(ctx context.Context, pod *corev1.Pod, audience string) (string, error) {
	if audience == "" {
		return n.token(ctx, pod, false)
	}
	callsServer := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Command[0] == "/"+agent.Program })
	return n.token(ctx, pod, !callsServer, audience)
}

// writeKubeConfig stands in for the token that a cluster mounts.
func (n *node) writeKubeConfig(ctx context.Context, pod *corev1.Pod, path string) error {
	token, err := n.token(ctx, pod, false)
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{Name: {Server: n.server.Host, CertificateAuthorityData: n.server.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{Name: {Token: token}},
		Contexts:       map[string]*api.Context{Name: {Cluster: Name, AuthInfo: Name, Namespace: pod.Namespace}},
		CurrentContext: Name,
	}, path)
}

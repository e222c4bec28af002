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
)

// credentialLifetime is longer than any local cluster runs, because nothing renews a credential here.
const credentialLifetime = 365 * 24 * time.Hour

// Identity is a certificate that the node and the API server present to each other. Neither accepts any other, which
// keeps other users of the machine from reading logs.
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
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(credentialLifetime),
		IPAddresses: []net.IP{net.ParseIP(loopback)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certPEM)
	identity := &Identity{
		CertFile: filepath.Join(dir, "node.crt"),
		KeyFile:  filepath.Join(dir, "node.key"),
		tls: &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    trusted,
			MinVersion:   tls.VersionTLS13,
		},
	}
	return identity, errors.Join(
		os.WriteFile(identity.CertFile, certPEM, 0o600),
		os.WriteFile(identity.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func serviceAccount(pod *corev1.Pod) string { return cmp.Or(pod.Spec.ServiceAccountName, "default") }

// requestToken returns a token for the pod's service account, which is valid for as long as the pod exists. With
// createAccount, it creates the account if that is missing.
func (n *node) requestToken(
	ctx context.Context, pod *corev1.Pod, createAccount bool, audiences ...string,
) (string, error) {
	account := &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: serviceAccount(pod)},
	}
	boundTo := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         audiences,
		ExpirationSeconds: new(int64(credentialLifetime.Seconds())),
		BoundObjectRef:    boundTo,
	}}
	err := n.client.SubResource("token").Create(ctx, account, request)
	// The default account is always created, because no controller here adds it to each namespace.
	if apierrors.IsNotFound(err) && (createAccount || account.Name == "default") {
		if err := client.IgnoreAlreadyExists(n.client.Create(ctx, account.DeepCopy())); err != nil {
			return "", err
		}
		err = n.client.SubResource("token").Create(ctx, account, request)
	}
	return request.Status.Token, err
}

// projectedToken returns the token for a projected volume.
//
// A step may name a service account that exists only in the user's real cluster. The gateway requires no permissions
// of that account, so for a token with an audience the account is simply created. A pod that talks to the API server
// does need its account's permissions, so it waits for the account to exist.
func (n *node) projectedToken(ctx context.Context, pod *corev1.Pod, audience string) (string, error) {
	if audience == "" {
		return n.requestToken(ctx, pod, false)
	}
	isAgent := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return isAgentProgram(c.Command[0])
	})
	return n.requestToken(ctx, pod, !isAgent, audience)
}

// writeKubeConfig writes a kubeconfig for the pod's service account, in place of the token that a kubelet would mount.
func (n *node) writeKubeConfig(ctx context.Context, pod *corev1.Pod, path string) error {
	token, err := n.requestToken(ctx, pod, false)
	if err != nil {
		return err
	}
	cluster := &api.Cluster{Server: n.restConfig.Host, CertificateAuthorityData: n.restConfig.CAData}
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{Name: cluster},
		AuthInfos:      map[string]*api.AuthInfo{Name: {Token: token}},
		Contexts:       map[string]*api.Context{Name: {Cluster: Name, AuthInfo: Name, Namespace: pod.Namespace}},
		CurrentContext: Name,
	}, path)
}

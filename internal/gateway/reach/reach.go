// Package reach decides how a person with a kubeconfig gets at what the gateway keeps: through a port
// that the API server forwards, with a short-lived token of the namespace's own.
package reach

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/layout"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/transfer"
)

const (
	// DefaultNamespace is where Windlass is installed.
	DefaultNamespace = "windlass-system"

	// tokenLife is the least that the API server allows.
	tokenLife = 10 * time.Minute
	// patience is how long a download that breaks is tried again.
	patience = 15 * time.Second
)

// Gateway is the way to one installation's gateway. It connects when it is first used.
type Gateway struct {
	config *rest.Config
	core   corev1client.CoreV1Interface
	home   string

	mutex   sync.Mutex
	clients map[string]*transfer.Client
	tunnel  *tunnel
}

// New returns the way to the gateway that is installed in the namespace home.
func New(config *rest.Config, core corev1client.CoreV1Interface, home string) *Gateway {
	return &Gateway{config: config, core: core, home: home, clients: map[string]*transfer.Client{}}
}

// Close ends the forwarding, if there is any.
func (g *Gateway) Close() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.tunnel != nil {
		g.tunnel.close()
	}
}

// Client returns a client that reads what one namespace keeps.
func (g *Gateway) Client(ctx context.Context, namespace string) (*transfer.Client, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if known := g.clients[namespace]; known != nil {
		return known, nil
	}
	pod, err := g.findPod(ctx)
	if err != nil {
		return nil, err
	}
	token := g.tokens(context.WithoutCancel(ctx), namespace)
	var client *transfer.Client
	if pod != nil {
		client = transfer.Tunnelled("https://windlass-gateway", g.dial, token)
		err = g.open(ctx)
	} else {
		client, err = g.local(ctx, token)
	}
	if err == nil {
		_, err = token()
	}
	if err != nil {
		return nil, err
	}
	client.Patience, g.clients[namespace] = patience, client
	return client, nil
}

// local returns a client of local mode's gateway, which is no pod but a port of this machine.
func (g *Gateway) local(ctx context.Context, token func() (string, error)) (*transfer.Client, error) {
	secret, err := g.core.Secrets(g.home).Get(ctx, wire.CertificateSecret, metav1.GetOptions{})
	if err != nil || secret.Annotations[wire.AddressAnnotation] == "" {
		return nil, g.notRunning()
	}
	return transfer.New(secret.Annotations[wire.AddressAnnotation], secret.Data[wire.AuthorityKey], token), nil
}

func (g *Gateway) notRunning() error {
	return fmt.Errorf("no gateway is running in namespace %s: see to its Deployment, windlass-gateway", g.home)
}

// tokens returns a source of tokens of the namespace's default account, which the gateway lets read and no more.
func (g *Gateway) tokens(ctx context.Context, namespace string) func() (string, error) {
	var (
		mutex sync.Mutex
		token string
		renew time.Time
	)
	return func() (string, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if time.Now().Before(renew) {
			return token, nil
		}
		made, err := g.core.ServiceAccounts(namespace).CreateToken(ctx, "default", &authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{Audiences: []string{wire.Audience}, ExpirationSeconds: new(int64(tokenLife.Seconds()))},
		}, metav1.CreateOptions{})
		if err != nil {
			return "", fmt.Errorf("the gateway takes a token of the account %s/default: %w", namespace, err)
		}
		token, renew = made.Status.Token, time.Now().Add(tokenLife/2)
		return token, nil
	}
}

// findPod returns nil if no gateway is running as a pod.
func (g *Gateway) findPod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := g.core.Pods(g.home).List(ctx, metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/name=windlass,app.kubernetes.io/component=gateway", FieldSelector: "status.phase=Running",
	})
	if err != nil {
		return nil, fmt.Errorf("finding the gateway: %w", err)
	}
	for i := range pods.Items {
		if pods.Items[i].DeletionTimestamp == nil {
			return &pods.Items[i], nil
		}
	}
	return nil, nil
}

// OpenLog returns a container's archived log, or nil if there is none.
func (g *Gateway) OpenLog(ctx context.Context, namespace string, shelf v1alpha1.Shelf, pod, container string) (io.ReadCloser, error) {
	owner, err := layout.ParseOwner(namespace, shelf.Owner)
	if err != nil {
		return nil, err
	}
	client, err := g.Client(ctx, namespace)
	if err != nil {
		return nil, err
	}
	log, err := client.OpenLog(ctx, cmp.Or(shelf.Repository, wire.DefaultRepository), owner.LogKey(pod, container))
	if transfer.IsNotFound(err) {
		return nil, nil
	}
	return log, err
}

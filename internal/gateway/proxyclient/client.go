// Package proxyclient decides how a person with a kubeconfig gets at what the gateway keeps: through the API
// server's proxy, with a short-lived token that the API server has issued on their rights.
package proxyclient

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	// DefaultNamespace is where Windlass is installed.
	DefaultNamespace = "windlass-system"

	// tokenLife is the least that the API server allows.
	tokenLife = 10 * time.Minute
	// patience is how long a download that breaks is tried again.
	patience = 15 * time.Second
)

// Client is the way to one installation's gateway. It connects when it is first used.
type Client struct {
	config *rest.Config
	core   corev1client.CoreV1Interface
	home   string

	mutex   sync.Mutex
	clients map[grant]*gatewayclient.Client
}

// grant is what a token is asked for.
type grant struct{ namespace, account, audience string }

// New returns the way to the gateway that is installed in the namespace home.
func New(config *rest.Config, core corev1client.CoreV1Interface, home string) *Client {
	return &Client{config: config, core: core, home: home, clients: map[grant]*gatewayclient.Client{}}
}

// ForNamespace returns a client that reads a namespace's artifacts and large values, as its default account.
func (g *Client) ForNamespace(ctx context.Context, namespace string) (*gatewayclient.Client, error) {
	return g.client(ctx, grant{namespace, "default", protocol.Audience})
}

// reader returns a client that reads a namespace's history.
func (g *Client) reader(ctx context.Context, namespace string) (*gatewayclient.Client, error) {
	return g.client(ctx, grant{g.home, protocol.ReaderAccount, protocol.HistoryAudience(namespace)})
}

func (g *Client) client(ctx context.Context, rights grant) (*gatewayclient.Client, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if known := g.clients[rights]; known != nil {
		return known, nil
	}
	service, err := g.core.Services(g.home).Get(ctx, protocol.ServiceName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("finding the gateway: %w; if Windlass is not in namespace %s, give --windlass-namespace", err, g.home)
	}
	token, dropToken := g.tokens(context.WithoutCancel(ctx), rights)
	if _, err := token(); err != nil {
		return nil, err
	}
	var client *gatewayclient.Client
	if address := service.Annotations[protocol.AddressAnnotation]; address != "" { // local mode's gateway is no pod
		client = gatewayclient.New(address, []byte(service.Annotations[protocol.CAAnnotation]), token)
	} else {
		web, err := rest.HTTPClientFor(g.config)
		if err != nil {
			return nil, err
		}
		proxy := g.core.RESTClient().Get().Namespace(g.home).Resource("services").Name(protocol.ProxyPort).SubResource("proxy").URL()
		proxy.RawQuery = ""
		client = gatewayclient.NewProxied(proxy.String(), web, token)
	}
	client.InvalidateToken = dropToken
	client.RetryTimeout, g.clients[rights] = patience, client
	return client, nil
}

// tokens returns a source of tokens, which renews them in time and after a call of drop.
func (g *Client) tokens(ctx context.Context, rights grant) (source func() (string, error), drop func()) {
	var (
		mutex sync.Mutex
		token string
		renew time.Time
	)
	drop = func() {
		mutex.Lock()
		defer mutex.Unlock()
		renew = time.Time{}
	}
	source = func() (string, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if time.Now().Before(renew) {
			return token, nil
		}
		made, err := g.core.ServiceAccounts(rights.namespace).CreateToken(ctx, rights.account, &authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{Audiences: []string{rights.audience}, ExpirationSeconds: new(int64(tokenLife.Seconds()))},
		}, metav1.CreateOptions{})
		if err != nil {
			return "", fmt.Errorf("the gateway takes a token of the account %s/%s: %w", rights.namespace, rights.account, err)
		}
		// Without its monotonic reading, the time goes on while a laptop sleeps.
		token, renew = made.Status.Token, time.Now().Round(0).Add(tokenLife/2)
		return token, nil
	}
	return source, drop
}

// OpenLog returns a container's archived log, or nil if there is none.
func (g *Client) OpenLog(ctx context.Context, namespace string, shelf v1alpha1.StorageScope, pod, container string) (io.ReadCloser, error) {
	owner, err := keys.ParseOwner(namespace, shelf.Owner)
	if err != nil {
		return nil, err
	}
	client, err := g.client(ctx, grant{g.home, protocol.ReaderAccount, protocol.LogsAudience(namespace)})
	if err != nil {
		return nil, err
	}
	log, err := client.OpenLog(ctx, cmp.Or(shelf.Repository, protocol.DefaultRepository), owner.LogKey(pod, container))
	if gatewayclient.IsNotFound(err) {
		return nil, nil
	}
	return log, err
}

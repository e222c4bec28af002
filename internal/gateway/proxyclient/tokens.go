package proxyclient

import (
	"context"
	"fmt"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// tokenLifetime is the shortest lifetime that the API server allows.
const tokenLifetime = 10 * time.Minute

// tokenSpec says which service account and audience a token is for.
type tokenSpec struct {
	namespace string
	account   string
	audience  string
}

// tokenCache requests a token from the API server, and reuses it for half of its lifetime.
type tokenCache struct {
	core corev1client.CoreV1Interface
	spec tokenSpec

	mutex   sync.Mutex
	token   string
	renewAt time.Time
}

func (t *tokenCache) get(ctx context.Context) (string, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if time.Now().Before(t.renewAt) {
		return t.token, nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         []string{t.spec.audience},
		ExpirationSeconds: new(int64(tokenLifetime.Seconds())),
	}}
	accounts := t.core.ServiceAccounts(t.spec.namespace)
	response, err := accounts.CreateToken(ctx, t.spec.account, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("the gateway takes a token of the account %s/%s: %w",
			t.spec.namespace, t.spec.account, err)
	}
	t.token = response.Status.Token
	// Round(0) drops the monotonic clock reading. That clock stops while a laptop sleeps, but the token still ages.
	t.renewAt = time.Now().Round(0).Add(tokenLifetime / 2)
	return t.token, nil
}

// invalidate makes the next call of get request a new token.
func (t *tokenCache) invalidate() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.renewAt = time.Time{}
}

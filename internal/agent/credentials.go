package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/internal/agent/plugin"
)

const (
	accountLife = time.Hour
	// accountRenewal leaves many tries before a token expires.
	accountRenewal = 5 * time.Minute
)

// PluginOptions is the one that an agent serves, in the place of HTTP calls.
type PluginOptions struct {
	Name string
	Port int
	// TokenDir is shared with the plugin, and so is AccountDir if it is to have its account's token.
	TokenDir, AccountDir string

	token string
}

// WritePluginTokens writes the files that a plugin reads when it starts.
func WritePluginTokens(ctx context.Context, cluster *rest.Config, options Options) error {
	if err := os.WriteFile(filepath.Join(options.Plugin.TokenDir, plugin.TokenFile), []byte(rand.Text()), 0o644); err != nil {
		return err
	}
	return renewAccount(ctx, cluster, options)
}

// renewAccount does what the kubelet does for a pod's own account. This pod's is the agent's, which the
// plugin must not have.
func renewAccount(ctx context.Context, cluster *rest.Config, options Options) error {
	dir, account := options.Plugin.AccountDir, options.Plugin.Name+plugin.NameSuffix
	if dir == "" {
		return nil
	}
	cluster = rest.CopyConfig(cluster)
	core, err := corev1client.NewForConfig(cluster)
	if err = errors.Join(err, rest.LoadTLSFiles(cluster)); err != nil {
		return err
	}
	issued, err := core.ServiceAccounts(options.Namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(accountLife.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("the plugin asks for the token of service account %s: %w", account, err)
	}
	for name, content := range map[string]string{
		corev1.ServiceAccountTokenKey: issued.Status.Token, corev1.ServiceAccountRootCAKey: string(cluster.CAData), corev1.ServiceAccountNamespaceKey: options.Namespace,
	} {
		// The plugin never sees half a file.
		next := filepath.Join(dir, ".next")
		if err := errors.Join(os.WriteFile(next, []byte(content), 0o644), os.Rename(next, filepath.Join(dir, name))); err != nil {
			return err
		}
	}
	return nil
}

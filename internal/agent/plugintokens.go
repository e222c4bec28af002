package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/internal/agent/plugin"
)

const (
	accountTokenLifetime = time.Hour
	// accountTokenRenewInterval is short, so that several renewals can fail before the token expires.
	accountTokenRenewInterval = 5 * time.Minute
)

// PluginOptions describes the executor plugin that an agent serves. The plugin is a sidecar in the agent's pod.
type PluginOptions struct {
	Name string
	Port int
	// TokenDir is a volume that both containers mount. It holds the token with which the agent calls the plugin.
	TokenDir string
	// AccountDir is a volume in which the plugin finds the token of its own service account. It is empty if the
	// plugin does not ask for one.
	AccountDir string
}

// WritePluginTokens writes the tokens that a plugin reads when it starts.
func WritePluginTokens(ctx context.Context, restConfig *rest.Config, options Options) error {
	path := filepath.Join(options.Plugin.TokenDir, plugin.TokenFile)
	if err := os.WriteFile(path, []byte(rand.Text()), 0o644); err != nil {
		return fmt.Errorf("writing the plugin's token: %w", err)
	}
	return writeAccountToken(ctx, restConfig, options)
}

func readPluginToken(options PluginOptions) (string, error) {
	token, err := os.ReadFile(filepath.Join(options.TokenDir, plugin.TokenFile))
	if err != nil {
		return "", fmt.Errorf("reading the plugin's token: %w", err)
	}
	return string(token), nil
}

// keepAccountTokenFresh renews the token of the plugin's service account until ctx ends.
func keepAccountTokenFresh(ctx context.Context, restConfig *rest.Config, options Options) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := writeAccountToken(ctx, restConfig, options); err != nil {
			log.Log.Error(err, "The plugin's token was not renewed")
		}
	}, accountTokenRenewInterval)
}

// writeAccountToken writes the files that a kubelet would mount for the plugin's service account. The kubelet can
// mount only the pod's own account. That is the agent's, and the plugin must not have it.
func writeAccountToken(ctx context.Context, restConfig *rest.Config, options Options) error {
	dir := options.Plugin.AccountDir
	if dir == "" {
		return nil
	}
	restConfig = rest.CopyConfig(restConfig)
	core, err := corev1client.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	if err := rest.LoadTLSFiles(restConfig); err != nil {
		return fmt.Errorf("reading the cluster's CA certificate: %w", err)
	}
	account := options.Plugin.Name + plugin.NameSuffix
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(accountTokenLifetime.Seconds()))},
	}
	issued, err := core.ServiceAccounts(options.Namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("the plugin asks for the token of service account %s: %w", account, err)
	}
	files := map[string]string{
		corev1.ServiceAccountTokenKey:     issued.Status.Token,
		corev1.ServiceAccountRootCAKey:    string(restConfig.CAData),
		corev1.ServiceAccountNamespaceKey: options.Namespace,
	}
	for name, content := range files {
		if err := writeFileAtomically(filepath.Join(dir, name), content); err != nil {
			return fmt.Errorf("writing the files of service account %s: %w", account, err)
		}
	}
	return nil
}

// writeFileAtomically replaces a file in one step, so that the plugin never reads half of it.
func writeFileAtomically(path, content string) error {
	temporary := filepath.Join(filepath.Dir(path), ".next")
	if err := os.WriteFile(temporary, []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

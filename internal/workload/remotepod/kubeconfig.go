package remotepod

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// parseKubeconfig returns the configuration of a kubeconfig's current context. It copies the fields one by one, because
// clientcmd's own conversion reads files and the environment. No error quotes the kubeconfig.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("it is not a kubeconfig: use the output of `kubectl config view --minify --flatten`")
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("current-context must name a context whose cluster and user are in the kubeconfig")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	if err := checkCredentialsAreInline(cluster, user); err != nil {
		return nil, err
	}
	if server, err := url.Parse(cluster.Server); err != nil || server.Scheme != "https" || server.Host == "" {
		return nil, errors.New("cluster.server must be an https URL")
	}
	// If the kubeconfig names no proxy, none is used, not even the one in the manager's environment.
	var proxy *url.URL
	if cluster.ProxyURL != "" {
		proxy, err = url.Parse(cluster.ProxyURL)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("cluster.proxy-url must be a URL")
		}
	}
	return &rest.Config{
		Host:        cluster.Server,
		Proxy:       http.ProxyURL(proxy),
		BearerToken: user.Token,
		QPS:         -1, // The client has no rate limit. The Target limits its concurrent requests instead.
		Impersonate: rest.ImpersonationConfig{
			UserName: user.Impersonate,
			UID:      user.ImpersonateUID,
			Groups:   user.ImpersonateGroups,
			Extra:    user.ImpersonateUserExtra,
		},
		TLSClientConfig: rest.TLSClientConfig{
			CAData:     cluster.CertificateAuthorityData,
			ServerName: cluster.TLSServerName,
			Insecure:   cluster.InsecureSkipTLSVerify,
			CertData:   user.ClientCertificateData,
			KeyData:    user.ClientKeyData,
		},
	}, nil
}

// checkCredentialsAreInline refuses the fields that would make the manager run a program or read one of its own files.
func checkCredentialsAreInline(cluster *api.Cluster, user *api.AuthInfo) error {
	const inlineCredentials = "user.token, or user.client-certificate-data with user.client-key-data"
	forbiddenFields := []struct {
		isSet             bool
		name, replacement string
	}{
		{user.Exec != nil, "user.exec", inlineCredentials},
		{user.AuthProvider != nil, "user.auth-provider", inlineCredentials},
		{user.TokenFile != "", "user.tokenFile", "user.token"},
		{user.ClientCertificate != "", "user.client-certificate", "user.client-certificate-data"},
		{user.ClientKey != "", "user.client-key", "user.client-key-data"},
		{cluster.CertificateAuthority != "", "cluster.certificate-authority", "cluster.certificate-authority-data"},
	}
	for _, forbidden := range forbiddenFields {
		if forbidden.isSet {
			return fmt.Errorf("%s is not allowed, since credentials must be inline: use %s",
				forbidden.name, forbidden.replacement)
		}
	}
	hasCertificate := len(user.ClientCertificateData) > 0 && len(user.ClientKeyData) > 0
	if user.Token == "" && !hasCertificate {
		return errors.New("its user has no credentials: set " + inlineCredentials)
	}
	return nil
}

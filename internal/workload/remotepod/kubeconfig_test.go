package remotepod

import (
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
		contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {%s}}],
  users: [{name: u, user: {%s}}, {name: unused, user: {tokenFile: other}}]}`, cluster, user)
}

func TestARefusedKubeconfigIsNotQuoted(t *testing.T) {
	const server, token = `server: "https://hush.invalid"`, "token: hush"
	for want, data := range map[string][]byte{
		"user.exec is":                     kubeconfig(server, token+", exec: {command: hush}"),
		"user.auth-provider is":            kubeconfig(server, "auth-provider: {name: hush}"),
		"user.tokenFile is":                kubeconfig(server, token+", tokenFile: hush"),
		"user.client-certificate is":       kubeconfig(server, "client-certificate: hush"),
		"user.client-key is":               kubeconfig(server, "client-key: hush"),
		"cluster.certificate-authority is": kubeconfig(server+", certificate-authority: hush", token),
		"cluster.server must":              kubeconfig(`server: "http://hush.invalid"`, token),
		"cluster.proxy-url must":           kubeconfig(server+", proxy-url: hush", token),
		"no credentials":                   kubeconfig(server, ""),
		"current-context":                  []byte("{apiVersion: v1, kind: Config, current-context: hush}"),
		"not a kubeconfig":                 []byte("hush: ["),
	} {
		_, err := parseKubeconfig(data)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hush")))))
	}
}

func TestOnlyTheKubeconfigCounts(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("HTTPS_PROXY", "http://proxy.invalid")
	config, err := parseKubeconfig(kubeconfig(`server: "https://edge.invalid"`, "token: word"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(config).To(And(HaveField("Host", "https://edge.invalid"), HaveField("BearerToken", "word")))
	g.Expect(config.Proxy(&http.Request{})).To(BeNil())
}

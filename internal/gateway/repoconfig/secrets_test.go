package repoconfig_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/repoconfig"
)

func TestTheGatewayGetsOnlySecretsThatAnAdministratorHasNamed(t *testing.T) {
	g := NewWithT(t)
	list := map[string]string{repoconfig.ConfigKey: `
- {name: a, namespaces: ["*"], s3: {bucket: b, secretRef: {name: listed}}}
- {name: b, namespaces: ["*"], s3: {bucket: b, secretRef: {name: windlass-webhook-certificate}}}
- {name: c, namespaces: ["*"], s3: {bucket: b, secretRef: {name: windlass-webhook-authority}}}
- {name: d, namespaces: ["*"], s3: {bucket: b, secretRef: {name: ""}}}
- {name: e, namespaces: ["*"], s3: {bucket: b}}`}
	locations := map[string]string{
		"a.1": `{"s3": {"bucket": "old", "secretRef": {"name": "earlier"}}}`,
		"a.2": `{"s3": {"bucket": "old", "secretRef": {"name": "never-listed"}}}`,
		"a.3": "damaged",
	}
	g.Expect(repoconfig.NeededSecrets(list, locations, []string{"earlier", "unused"})).
		To(Equal([]string{"earlier", "listed"}))
	g.Expect(repoconfig.NeededSecrets(nil, nil, []string{"unused"})).To(BeEmpty())

	unreadable := map[string]string{repoconfig.ConfigKey: "[{"}
	g.Expect(repoconfig.NeededSecrets(unreadable, nil, []string{"listed"})).To(Equal([]string{"listed"}))
}

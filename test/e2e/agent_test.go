//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("The agent", func() {
	It("stays within its memory limit while it parses several large responses", func() {
		startWitness()
		kubectl(
			"exec", "witness", "--", "sh", "-c",
			`{ echo [; seq 300000 | sed 's/.*/{"id":&,"name":"n&","ok":true},/'; echo '{}]'; } >/site/list`,
		)
		var stages strings.Builder
		for i := range 4 {
			fmt.Fprintf(
				&stages,
				`{name: s%d, timeout: 90s, http: {url: "http://witness/list", idempotent: false, successCondition: "size(response.json) == 300001"}},`,
				i,
			)
		}
		Expect(ns.Start("{stages: [" + stages.String() + "]}").WaitForEnd()).To(HaveSucceeded())
	})

	It("is stopped when it is idle and a pod is waiting for its quota", func() {
		startWitness()
		ns.ApplyManifest(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: two}, spec: {hard: {pods: "2"}}}`)
		Eventually(Getter[corev1.ResourceQuota](ns, "two")).Should(HaveField("Status.Hard", Not(BeEmpty())))
		Expect(ns.Start(`
			stages:
			  - {name: call, http: {url: "http://witness/"}}
			  - {name: pod, needs: [call], container: {image: $IMAGE, command: ["true"]}}`).WaitForEnd()).
			To(HaveSucceeded())
	})
})

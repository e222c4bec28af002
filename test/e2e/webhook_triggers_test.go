//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"os/exec"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/protocol"
	. "windlass.dev/windlass/test/scenario"
)

// forwardGateway forwards a local port to the gateway until the spec ends, and returns the local address.
func forwardGateway(ctx context.Context) string {
	GinkgoHelper()
	forward := exec.CommandContext(
		ctx, "kubectl", "--namespace", "windlass-system", "port-forward", "service/windlass-gateway", ":443",
	)
	session, err := gexec.Start(forward, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill() })
	Eventually(session).Should(gbytes.Say(`127\.0\.0\.1:\d+ `))
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(string(session.Out.Contents()))
}

var _ = Describe("A webhook trigger", func() {
	It("starts one run for a signed delivery, and none for an unsigned or a replayed one", func(ctx context.Context) {
		var certificate corev1.Secret
		Expect(admin.Get(
			ctx, client.ObjectKey{Namespace: "windlass-system", Name: protocol.CertificateSecret}, &certificate,
		)).To(Succeed())
		sender := NewSender(
			"https://"+forwardGateway(ctx),
			"windlass-gateway.windlass-system.svc",
			certificate.Data[protocol.CAKey],
		)

		kubectl("create", "secret", "generic", "webhook", "--from-literal", "secret=sesame")
		kubectl("apply", "--filename", "../../examples/webhook.yaml")
		kubectl("wait", "--for", "condition=Ready", "workflows.windlass.dev/webhook")
		const push = `{"ref": "refs/heads/dev", "after": "4b825dc6"}`
		send := func(headers ...string) Reply {
			return sender.Send(ns.Name+"/webhook/push", push, append(headers, "X-GitHub-Event: push")...)
		}
		Expect(send("X-GitHub-Delivery: 1").Status).To(Equal(http.StatusUnauthorized))
		Expect(send("X-GitHub-Delivery: 1", Signature("sesame", push))).To(HaveField("Outcome", trigger.Accepted))
		Expect(send("X-GitHub-Delivery: 2", Signature("sesame", push))).To(HaveField("Outcome", trigger.Duplicate))
		Eventually(ns.Runs).Should(ConsistOf(HaveField("Status", HaveOutputs("built: dev at 4b825dc6"))))
	})
})

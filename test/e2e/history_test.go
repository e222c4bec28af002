//go:build e2e

package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// serveUI starts `windlass ui`. The returned function requests a page, given its path within the spec's namespace.
func serveUI(ctx SpecContext, flags ...string) func(path string) *http.Response {
	GinkgoHelper()
	command := exec.CommandContext(
		ctx,
		"../../bin/windlass",
		append([]string{"ui", "--namespace", ns.Name}, flags...)...,
	)
	command.Stderr = GinkgoWriter
	out, err := command.StdoutPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(command.Start()).To(Succeed())
	DeferCleanup(func() {
		_ = command.Process.Signal(os.Interrupt) // the end of the spec may have killed it
		_ = command.Wait()
	})
	link, err := bufio.NewReader(out).ReadString('\n')
	Expect(err).NotTo(HaveOccurred())
	origin, token, _ := strings.Cut(strings.TrimSpace(link), "/?token=")
	return func(path string) *http.Response {
		GinkgoHelper()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+"/n/"+ns.Name+"/"+path, nil)
		Expect(err).NotTo(HaveOccurred())
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		Expect(err).NotTo(HaveOccurred())
		return response
	}
}

var _ = Describe("History", Serial, func() {
	It("outlasts a ttl and a gateway restart, and only the namespace's viewers can read it", func(ctx SpecContext) {
		ns.Start(`{ttl: {failed: 0s}, archiveLogs: true, stages: [{name: a, container: {image: $IMAGE, script: echo last words; exit 3}}]}`)
		Eventually(ns.Runs).Should(BeEmpty())
		Eventually(ns.Pods).Should(BeEmpty())
		SystemKubectl("rollout", "restart", "deployment/windlass-gateway")
		SystemKubectl("rollout", "status", "deployment/windlass-gateway", "--timeout", "2m")

		windlass(ctx, 2, "", "list", "--history", "--as", "viewer")
		kubectl("create", "rolebinding", "viewer", "--clusterrole", "view", "--user", "viewer")
		page := serveUI(ctx, "--as", "viewer")
		Eventually(page).WithArguments("history").Should(HaveHTTPBody(ContainSubstring(">run-1<")))
		Expect(windlass(ctx, 0, "", "list", "--history", "--as", "viewer")).To(MatchRegexp("run-1 .* Failed"))
		Expect(windlass(ctx, 0, "", "why", "run-1", "--as", "viewer")).
			To(ContainSubstring("exit code 3\n  | last words\n"))
		windlass(ctx, 2, "", "list", "--history", "--all-namespaces", "--as", "viewer")
		windlass(ctx, 1, "", "resubmit", "run-1")
	})
})

var _ = Describe("The UI", func() {
	It("streams a pod's log as it is written, and sends its artifact", func(ctx SpecContext) {
		run := ns.Start(`
			stages:
			- name: a
			  container: {image: $IMAGE, script: 'echo first; until test -e /tmp/go; do sleep 0.1; done; echo second | tee "$OUTPUTS/file"'}
			  outputs: [{name: file, type: artifact}]`)
		pod, page := run.RunningPod("a"), serveUI(ctx)
		run.WaitForStage("a", api.PhaseRunning)
		response := page("runs/run-1/log?stage=a&attempt=1&follow=true")
		defer response.Body.Close()
		log := bufio.NewReader(response.Body)
		Expect(log.ReadString('\n')).To(Equal("first\n"))
		_, _ = tryKubectl("exec", pod.Name, "--", "touch", "/tmp/go") // the container may end under it
		Expect(io.ReadAll(log)).To(BeEquivalentTo("second\n"))
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Eventually(page).WithArguments("runs/run-1/artifact?stage=a&artifact=a.file").Should(HaveHTTPBody("second\n"))
	})
})

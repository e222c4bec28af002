//go:build e2e

package components

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
	"windlass.dev/windlass/test/stores"
)

// artifactPath matches an artifact of the namespace `confined`. The bucket also gets logs, the files that the
// gateway keeps for itself, and what earlier tests have left on the gateway's volume.
var artifactPath = regexp.MustCompile(`/confined/.*/[0-9a-f]{32}$`)

func allowed(account, namespace, verb, resource string) bool {
	answer, _ := TryKubectl(namespace, "auth", "can-i", "--as", "system:serviceaccount:windlass-system:"+account, verb, resource) // it fails to say no
	return strings.HasSuffix(answer, "yes")
}

// expose serves pods, and returns the URL.
func expose(handler http.Handler) string {
	GinkgoHelper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", node+":0")
	Expect(err).NotTo(HaveOccurred())
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}} //nolint:gosec // only the test cluster reaches it
	server.Start()
	DeferCleanup(server.Close)
	return server.URL
}

var _ = Describe("A further instance", func() {
	It("runs its own pods and calls, once, beside the first manager", func() {
		enter("")
		DeferCleanup(System, "delete", "--kustomize", "../../config/testdata/instance")
		install("testdata/instance")
		var calls atomic.Int32
		web := expose(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
		space.Apply(api.KindWorkflow, "w", strings.Replace(relay("true"), "stages: [", `stages: [{name: call, http: {method: POST, url: "`+web+`"}},`, 1))
		space.ApplyManifest(`{apiVersion: windlass.dev/v1alpha1, kind: WorkflowRun, metadata: {name: batch, labels: {windlass.dev/instance: batch}}, spec: {workflowRef: {name: w}}}`)

		for _, run := range []Run{space.Run("batch"), space.StartRun("plain", `workflowRef: {name: w}`)} {
			Expect(run.End()).To(HaveOutputs("text: passed"))
		}
		Expect(calls.Load()).To(BeEquivalentTo(2))
		Expect(Kubectl(space.Name, "get", "pods", "--selector", "windlass.dev/instance=batch", "--output", "name")).To(MatchRegexp(`\A(pod/batch-\S+\n?){3}\z`))
		Eventually(space.Pods).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
	})
})

var _ = Describe("An installation for one namespace, with a bucket, PostgreSQL and network policies", func() {
	It("runs there with no right elsewhere, and is then removed whole, with work under way", func(ctx SpecContext) {
		enter("confined")
		bucket := stores.S3(GinkgoT())
		store, err := url.Parse(bucket.Endpoint)
		Expect(err).NotTo(HaveOccurred())
		var uploads atomic.Int32
		proxy := httputil.NewSingleHostReverseProxy(store)
		proxy.ModifyResponse = func(response *http.Response) error {
			if response.Request.Method == http.MethodPut && artifactPath.MatchString(response.Request.URL.Path) {
				uploads.Add(1)
			}
			return nil
		}
		System("create", "secret", "generic", "bucket", "--from-literal", "accessKeyId="+bucket.Secret["accessKeyId"], "--from-literal", "secretAccessKey="+bucket.Secret["secretAccessKey"])
		System("create", "configmap", "windlass-repositories", "--from-literal", fmt.Sprintf(
			`repositories.yaml=[{name: default, namespaces: ["*"], s3: {bucket: %s, endpoint: %q, secretRef: {name: bucket}}}]`, bucket.Name, expose(proxy)))
		System("create", "secret", "generic", "windlass-history", "--from-literal", "url="+stores.StartPostgreSQLAt(GinkgoT(), node).URL)
		Kubectl("", "apply", "--kustomize", "../../config/testdata/confined")
		System("delete", "persistentvolumeclaim", "windlass-gateway", "--timeout", "2m")
		settle()

		Expect(space.Start(relay("true")).End()).To(HaveOutputs("text: passed"))
		Expect(uploads.Load()).To(BeEquivalentTo(1))
		Eventually(func() ([]byte, error) {
			return exec.CommandContext(ctx, "../../bin/windlass", "list", "--history", "--namespace", "confined").CombinedOutput()
		}).Should(MatchRegexp("run-1 .* Succeeded"))
		for account, resource := range map[string]string{"windlass-manager": "secrets", "windlass-gateway": "pods"} {
			Expect([]bool{allowed(account, "confined", "get", resource), allowed(account, "default", "get", resource)}).To(Equal([]bool{true, false}))
		}
		Expect(allowed("windlass-gateway", "windlass-system", "get", "secret/bucket")).To(BeTrue())
		Expect(allowed("windlass-gateway", "windlass-system", "get", "secret/"+webhookSecret)).To(BeFalse())

		space.Start(`stages: [{name: a, http: {url: "` + expose(http.NotFoundHandler()) + `"}}]`).End()
		space.Start(`stages: [{name: a, container: {image: $IMAGE, script: 'trap "exit 1" TERM; sleep 600 & wait'}}]`).RunningPod("a")
		output, err := exec.CommandContext(ctx, "../../bin/windlass", "uninstall", "--yes").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
		Eventually(func() string {
			return Kubectl("confined", "get", "--output", "name",
				"namespaces,crds,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,rolebindings,serviceaccounts,pods")
		}).ShouldNot(Or(ContainSubstring("windlass"), ContainSubstring("pod/")))
		System("apply", "--kustomize", "../../config/default")
	})
})

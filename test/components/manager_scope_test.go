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

// artifactPath matches the path of an artifact of the namespace `confined`. It is needed because the bucket also
// receives logs, the gateway's own files, and whatever earlier specs left on the gateway's volume.
var artifactPath = regexp.MustCompile(`/confined/.*/[0-9a-f]{32}$`)

// isAllowed reports whether one of Windlass's service accounts may use a verb on a resource in a namespace.
func isAllowed(account, namespace, verb, resource string) bool {
	user := "system:serviceaccount:windlass-system:" + account
	// `kubectl auth can-i` exits with an error when its answer is no.
	answer, _ := TryKubectl(namespace, "auth", "can-i", "--as", user, verb, resource)
	return strings.HasSuffix(answer, "yes")
}

// serveToPods starts an HTTP server that pods can reach, and returns its URL.
func serveToPods(handler http.Handler) string {
	GinkgoHelper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", nodeIP+":0")
	Expect(err).NotTo(HaveOccurred())
	config := &http.Server{Handler: handler} //nolint:gosec // only the test cluster reaches it
	server := &httptest.Server{Listener: listener, Config: config}
	server.Start()
	DeferCleanup(server.Close)
	return server.URL
}

var _ = Describe("An additional instance", func() {
	It("runs its own pods and calls exactly once, next to the first manager", func() {
		createNamespace("")
		DeferCleanup(SystemKubectl, "delete", "--kustomize", "../../config/testdata/instance")
		install("testdata/instance")
		var calls atomic.Int32
		web := serveToPods(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
		callFirst := `stages: [{name: call, http: {method: POST, url: "` + web + `"}},`
		ns.Apply(api.KindWorkflow, "w", strings.Replace(passFileWorkflow("true"), "stages: [", callFirst, 1))
		ns.ApplyManifest(`{apiVersion: windlass.dev/v1alpha1, kind: WorkflowRun, metadata: {name: batch, labels: {windlass.dev/instance: batch}}, spec: {workflowRef: {name: w}}}`)

		for _, run := range []Run{ns.Run("batch"), ns.StartRun("plain", `workflowRef: {name: w}`)} {
			Expect(run.WaitForEnd()).To(HaveOutputs("text: passed"))
		}
		Expect(calls.Load()).To(BeEquivalentTo(2))
		Expect(Kubectl(ns.Name, "get", "pods", "--selector", "windlass.dev/instance=batch", "--output", "name")).
			To(MatchRegexp(`\A(pod/batch-\S+\n?){3}\z`))
		Eventually(ns.Pods).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
	})
})

var _ = Describe("An installation for one namespace, with a bucket, PostgreSQL and network policies", func() {
	It("works without rights in other namespaces, and can be uninstalled while work runs", func(ctx SpecContext) {
		createNamespace("confined")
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
		SystemKubectl(
			"create", "secret", "generic", "bucket", "--from-literal", "accessKeyId="+bucket.Secret["accessKeyId"],
			"--from-literal", "secretAccessKey="+bucket.Secret["secretAccessKey"],
		)
		SystemKubectl("create", "configmap", "windlass-repositories", "--from-literal", fmt.Sprintf(
			`repositories.yaml=[{name: default, namespaces: ["*"], s3: {bucket: %s, endpoint: %q, secretRef: {name: bucket}}}]`,
			bucket.Name, serveToPods(proxy)))
		SystemKubectl(
			"create", "secret", "generic", "windlass-history", "--from-literal",
			"url="+stores.StartPostgreSQLAt(GinkgoT(), nodeIP).URL,
		)
		Kubectl("", "apply", "--kustomize", "../../config/testdata/confined")
		SystemKubectl("delete", "persistentvolumeclaim", "windlass-gateway", "--timeout", "2m")
		waitForRollout()

		Expect(ns.Start(passFileWorkflow("true")).WaitForEnd()).To(HaveOutputs("text: passed"))
		Expect(uploads.Load()).To(BeEquivalentTo(1))
		Eventually(func() ([]byte, error) {
			return exec.CommandContext(
				ctx, "../../bin/windlass", "list", "--history", "--namespace", "confined",
			).CombinedOutput()
		}).Should(MatchRegexp("run-1 .* Succeeded"))
		for account, resource := range map[string]string{"windlass-manager": "secrets", "windlass-gateway": "pods"} {
			Expect([]bool{
				isAllowed(account, "confined", "get", resource),
				isAllowed(account, "default", "get", resource),
			}).To(Equal([]bool{true, false}))
		}
		Expect(isAllowed("windlass-gateway", "windlass-system", "get", "secret/bucket")).To(BeTrue())
		Expect(isAllowed("windlass-gateway", "windlass-system", "get", "secret/"+webhookSecret)).To(BeFalse())

		ns.Start(`stages: [{name: a, http: {url: "` + serveToPods(http.NotFoundHandler()) + `"}}]`).WaitForEnd()
		ns.Start(
			`stages: [{name: a, container: {image: $IMAGE, script: 'trap "exit 1" TERM; sleep 600 & wait'}}]`,
		).RunningPod("a")
		output, err := exec.CommandContext(ctx, "../../bin/windlass", "uninstall", "--yes").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
		Eventually(func() string {
			return Kubectl("confined", "get", "--output", "name",
				"namespaces,crds,clusterroles,clusterrolebindings,"+
					"mutatingwebhookconfigurations,validatingwebhookconfigurations,"+
					"validatingadmissionpolicies,validatingadmissionpolicybindings,rolebindings,serviceaccounts,pods")
		}).ShouldNot(Or(ContainSubstring("windlass"), ContainSubstring("pod/")))
		SystemKubectl("apply", "--kustomize", "../../config/default")
	})
})

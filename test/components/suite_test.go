//go:build e2e

// Package components tests the kustomize components, certificate rotation and `windlass uninstall` on the test cluster.
// It must run in the node's network, and it deletes all Windlass objects in that cluster.
package components

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// nodeIP is the address at which pods reach this process.
const nodeIP = "10.244.0.1"

var (
	admin client.Client
	ns    *Namespace
)

func TestComponents(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "Components")
}

var _ = BeforeSuite(func() {
	logf.SetLogger(GinkgoLogr)
	admin = Connect(config.GetConfigOrDie())
	DeferCleanup(SystemKubectl, "apply", "--kustomize", "../../config/default")
})

// createNamespace creates the spec's namespace, and waits until pods can run in it. An empty name is generated.
func createNamespace(name string) {
	GinkgoHelper()
	ns = NewNamedNamespace(admin, name)
	Eventually(Getter[corev1.ServiceAccount](ns, "default")).ShouldNot(BeNil())
}

// install applies a kustomization under config/, and waits for its rollout.
func install(dir string) {
	GinkgoHelper()
	SystemKubectl("apply", "--kustomize", "../../config/"+dir)
	waitForRollout()
}

// waitForRollout waits until the new pods are ready, the old ones are gone, and the webhooks answer.
func waitForRollout() {
	GinkgoHelper()
	SystemKubectl("rollout", "status", "deployments", "--timeout", "2m")
	Eventually(func() string {
		return SystemKubectl("get", "pods", "--output", "jsonpath={.items[*].metadata.deletionTimestamp}")
	}).Should(BeEmpty())
	Eventually(checkAdmission).Should(Succeed())
}

// checkAdmission applies a Workflow as a dry run, which fails unless the webhooks answer.
func checkAdmission() error {
	dryRun := &Namespace{Client: client.NewDryRunClient(ns.Client)}
	return dryRun.TryApply(api.KindWorkflow, "probe", `stages: [{name: a, sleep: 0s}]`)
}

// passFileWorkflow returns a workflow that passes a file from one pod to another through the gateway. The first pod
// runs the script before it writes the file.
func passFileWorkflow(script string) string {
	return fmt.Sprintf(`{
		stages: [
		  {name: write, container: {image: $IMAGE, script: '%s; echo passed >"$OUTPUTS/file"'}, outputs: [{name: file, type: artifact}]},
		  {name: read, inputs: [{name: file, value: "${{ stages.write.outputs.file }}"}], container: {image: $IMAGE, script: 'cat "$INPUTS/file"'},
		    outputs: [{name: text, stdout: true}]}],
		outputs: [{name: text, value: "${{ stages.read.outputs.text }}"}]}`, script)
}

//go:build e2e

// Package components tests the kustomize components, the certificates' rotation and `windlass uninstall` on the test
// cluster. It must run in the node's network, and it deletes all of Windlass's objects there.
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

// node is the address at which pods reach this process.
const node = "10.244.0.1"

var (
	admin client.Client
	space *Space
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
	DeferCleanup(System, "apply", "--kustomize", "../../config/default")
})

func enter(name string) {
	GinkgoHelper()
	space = NamedSpace(admin, name)
	Eventually(Getter[corev1.ServiceAccount](space, "default")).ShouldNot(BeNil())
}

// install applies a folder of config, and returns once its programs alone are up.
func install(dir string) {
	GinkgoHelper()
	System("apply", "--kustomize", "../../config/"+dir)
	settle()
}

func settle() {
	GinkgoHelper()
	System("rollout", "status", "deployments", "--timeout", "2m")
	Eventually(func() string {
		return System("get", "pods", "--output", "jsonpath={.items[*].metadata.deletionTimestamp}")
	}).Should(BeEmpty())
	Eventually(admission).Should(Succeed())
}

func admission() error {
	return (&Space{Client: client.NewDryRunClient(space.Client)}).TryApply(api.KindWorkflow, "probe", `stages: [{name: a, sleep: 0s}]`)
}

// relay passes a file from one pod to another through the gateway, once a script has ended.
func relay(script string) string {
	return fmt.Sprintf(`{
		stages: [
		  {name: write, container: {image: $IMAGE, script: '%s; echo passed >"$OUTPUTS/file"'}, outputs: [{name: file, type: artifact}]},
		  {name: read, inputs: [{name: file, value: "${{ stages.write.outputs.file }}"}], container: {image: $IMAGE, script: 'cat "$INPUTS/file"'},
		    outputs: [{name: text, stdout: true}]}],
		outputs: [{name: text, value: "${{ stages.read.outputs.text }}"}]}`, script)
}

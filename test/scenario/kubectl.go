package scenario

import (
	"context"
	"os/exec"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// TryKubectl runs kubectl against the cluster in KUBECONFIG, and returns its combined output.
func TryKubectl(namespace string, args ...string) (string, error) {
	args = append([]string{"--namespace", namespace}, args...)
	output, err := exec.CommandContext(context.Background(), "kubectl", args...).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// Kubectl is like TryKubectl, but fails the spec if the command fails.
func Kubectl(namespace string, args ...string) string {
	ginkgo.GinkgoHelper()
	output, err := TryKubectl(namespace, args...)
	gomega.Expect(err).NotTo(gomega.HaveOccurred(), output)
	return output
}

// SystemKubectl runs Kubectl in the namespace where Windlass is installed.
func SystemKubectl(args ...string) string {
	ginkgo.GinkgoHelper()
	return Kubectl("windlass-system", args...)
}

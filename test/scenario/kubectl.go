package scenario

import (
	"context"
	"os/exec"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// TryKubectl runs kubectl on the cluster in KUBECONFIG, and returns what it has printed.
func TryKubectl(namespace string, args ...string) (string, error) {
	output, err := exec.CommandContext(context.Background(), "kubectl", append([]string{"--namespace", namespace}, args...)...).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// Kubectl is TryKubectl for a command that must succeed.
func Kubectl(namespace string, args ...string) string {
	ginkgo.GinkgoHelper()
	output, err := TryKubectl(namespace, args...)
	gomega.Expect(err).NotTo(gomega.HaveOccurred(), output)
	return output
}

// System is Kubectl in Windlass's own namespace.
func System(args ...string) string {
	ginkgo.GinkgoHelper()
	return Kubectl("windlass-system", args...)
}

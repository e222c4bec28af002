//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"windlass.dev/windlass/test/manual"
)

// The first part of the tutorial needs no cluster, and is tested in internal/cli.
var _ = Describe("The tutorial", func() {
	It("works on a cluster as the page shows", func(ctx SpecContext) {
		page, err := manual.ReadPage("../../docs/tutorial.md")
		Expect(err).NotTo(HaveOccurred())
		cliPath, err := filepath.Abs("../../bin/windlass")
		Expect(err).NotTo(HaveOccurred())

		// These shell functions keep the page's commands in the spec's namespace.
		functions := fmt.Sprintf(`
			windlass() { %[1]q "$@" --namespace %[2]s; }
			kubectl() { command kubectl "$@" --namespace %[2]s; }
			`, cliPath, ns.Name)
		reader := manual.Reader{
			Dir:    GinkgoT().TempDir(),
			Script: func(command string) string { return functions + command },
		}

		Expect(reader.Follow(ctx, page, "On a cluster")).To(Succeed())
	})
})

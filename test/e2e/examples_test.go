//go:build e2e

package e2e

import (
	"context"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The CLI, installed outside the checkout", Ordered, func() {
	var home string
	BeforeAll(func(ctx context.Context) {
		home = GinkgoT().TempDir()
		output, err := exec.CommandContext(ctx, "go", "build", "-o", home, "../../cmd/windlass").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	})

	examples, _ := filepath.Glob("../../examples/*.yaml") // the pattern is sound
	for _, example := range examples {
		It("runs "+filepath.Base(example), func(ctx context.Context) {
			path, err := filepath.Abs(example)
			Expect(err).NotTo(HaveOccurred())
			command := exec.CommandContext(ctx, "./windlass", "run", "--namespace", space.Name, path)
			command.Dir = home
			if filepath.Base(example) == "http.yaml" {
				witness()
				command.Args = append(command.Args, "-p", "url=http://witness/cgi-bin/mark")
			}
			output, err := command.CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s", output)
			Expect(string(output)).To(ContainSubstring("Succeeded"))
		})
	}
})

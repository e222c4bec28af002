package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/test/manual"
)

// The second part of the tutorial needs a cluster, and is tested in test/e2e.
func TestTutorialWorksInLocalMode(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts local mode")
	}
	t.Parallel()
	g := NewWithT(t)
	page, err := manual.ReadPage("../../docs/tutorial.md")
	g.Expect(err).NotTo(HaveOccurred())

	bin := installCLI(t)

	// Local mode takes seconds to start. So only the first run starts it, exactly as the page says. Each later run
	// gets a new namespace in the local mode that this package's tests share.
	hasStartedLocalMode := false
	reader := manual.Reader{Dir: t.TempDir(), Script: func(command string) string {
		isLocalRun := strings.Contains(command, "--local")
		if isLocalRun && hasStartedLocalMode {
			command = strings.Replace(command, "--local", strings.Join(newSandbox(t).flags, " "), 1)
		}
		hasStartedLocalMode = hasStartedLocalMode || isLocalRun
		return fmt.Sprintf("PATH=%q:$PATH; %s", bin, command)
	}}

	g.Expect(reader.Follow(t.Context(), page, "On your own machine")).To(Succeed())
}

func TestThePageOnTestingAWorkflow(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	page, err := manual.ReadPage("../../docs/tasks/test-a-workflow.md")
	g.Expect(err).NotTo(HaveOccurred())
	bin := installCLI(t)
	reader := manual.Reader{Dir: t.TempDir(), Script: func(command string) string {
		return fmt.Sprintf("PATH=%q:$PATH; %s", bin, command)
	}}
	g.Expect(reader.Follow(t.Context(), page, "Write and run the cases")).To(Succeed())
}

// installCLI returns a folder that has the CLI. The test binary acts as the CLI when it is called by the CLI's name.
func installCLI(t *testing.T) string {
	g, bin := NewWithT(t), t.TempDir()
	testBinary, err := os.Executable()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.Symlink(testBinary, filepath.Join(bin, programName))).To(Succeed())
	return bin
}

func TestManifestsInTheDocsPassLint(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	pages, err := manual.ReadPages("../..")
	g.Expect(err).NotTo(HaveOccurred())

	checkedCount := 0
	for _, page := range pages {
		// This guide's manifest uses the workload kind that the reader is about to add.
		if filepath.Base(page.Path) == "adding-a-workload.md" {
			continue
		}
		for _, manifest := range page.Manifests() {
			checkedCount++
			if result := windlass(t, manifest.Text, "lint", "-"); result.Code != 0 {
				t.Errorf("the manifest at %s:%d has mistakes:\n%s", page.Path, manifest.Line, result.Out)
			}
		}
	}
	g.Expect(checkedCount).To(BeNumerically(">", 20), "the manifests in the docs were not found")
}

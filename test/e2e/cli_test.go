//go:build e2e

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// windlass runs the CLI in the spec's namespace, checks its exit code, and returns its standard output.
func windlass(ctx SpecContext, code int, stdin string, args ...string) string {
	GinkgoHelper()
	command := exec.CommandContext(ctx, "../../bin/windlass", append(args, "--namespace", ns.Name)...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), GinkgoWriter
	output, err := command.Output()
	if _, ended := errors.AsType[*exec.ExitError](err); !ended {
		Expect(err).NotTo(HaveOccurred())
	}
	Expect(command.ProcessState.ExitCode()).To(Equal(code))
	return string(output)
}

var _ = Describe("The command line", func() {
	It("reads logs, artifacts and large values from the gateway after the pods are deleted", func(ctx SpecContext) {
		Expect(windlass(ctx, 1, `
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata: {name: w}
spec:
  archiveLogs: true
  podGC: OnPodCompletion
  stages:
    - name: build
      container: {image: "busybox:1.35", script: 'cd "$OUTPUTS"; mkdir dist; echo app >dist/app; seq 30000 >long; echo built'}
      outputs: [{name: dist, type: artifact}, {name: long}]
    - name: test
      needs: [build]
      retry: {limit: 1, backoff: {initial: 1ms}}
      container: {image: "busybox:1.35", script: 'echo "try ${{ attempt }}"; false'}
  outputs: [{name: long, value: "${{ stages.build.outputs.long }}"}]`, "run", "-")).To(HaveSuffix("\n30000\nEOF\n"))
		Eventually(ns.Pods).Should(BeEmpty())

		Expect(windlass(ctx, 0, "", "logs", "@latest")).To(Equal("[build] | built\n[test] | try 1\n[test] | try 2\n"))
		Expect(windlass(ctx, 0, "", "why", "@latest")).
			To(ContainSubstring("failed after 2 attempts: exit code 1\n  | try 2\n"))
		Expect(windlass(ctx, 0, "", "artifacts", "@latest")).To(MatchRegexp(`build\.dist +folder +4 B\n`))
		folder := GinkgoT().TempDir()
		windlass(ctx, 0, "", "artifacts", "download", "@latest", "build.dist", "--dir", folder)
		Expect(os.ReadFile(filepath.Join(folder, "build.dist", "app"))).To(BeEquivalentTo("app\n"))
	})

	It("converts Argo artifacts that are whole, partial, raw or absent", func(ctx SpecContext) {
		converted := windlass(ctx, 0, `
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: files}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: make, template: make}]
        - - name: read
            template: read
            arguments:
              artifacts:
                - {name: whole, from: "{{steps.make.outputs.artifacts.tree}}"}
                - {name: part, from: "{{steps.make.outputs.artifacts.tree}}", subPath: b}
                - {name: text, raw: {data: "{{workflow.name}}"}}
                - {name: extra, from: "{{steps.make.outputs.artifacts.none}}"}
    - name: make
      script: {image: alpine, command: [sh], source: "mkdir /out; echo one >/out/a; echo two >/out/b"}
      outputs: {artifacts: [{name: tree, path: /out}, {name: none, path: /none, optional: true}]}
    - name: read
      inputs: {artifacts: [{name: whole, path: /w}, {name: part, path: /p}, {name: text, path: /t}, {name: extra, path: /e, optional: true}]}
      container: {image: alpine, command: [sh, -c, "test ! -e /e && cat /w/a /p /t"]}`, "convert", "-", "--image", "alpine=busybox:1.35")

		windlass(ctx, 0, converted, "run", "-")
		Expect(windlass(ctx, 0, "", "logs", "files", "read")).To(Equal("one\ntwo\nfiles\n"))
	})
})

//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("Steps", func() {
	It("share their folders, and name the one that fails or runs out of memory", func() {
		run := ns.Start(`
			stages:
			  - name: fails
			    pod: {patch: {containers: [{name: main, securityContext: {runAsUser: 1234, readOnlyRootFilesystem: true}}]}}
			    steps:
			      - {name: write, image: $IMAGE, script: "#!/bin/sh\nid -u > $WORKSPACE/who"}
			      - {name: check, image: $IMAGE, script: 'cp "$WORKSPACE/who" "$OUTPUTS"; echo no disk > /dev/termination-log; exit 3'}
			      - {name: never, image: $IMAGE, script: echo never}
			    outputs: [{name: who}, {name: said, stdout: true}]
			  - name: starves
			    steps:
			      - {name: write, image: $IMAGE, script: 'echo kept > "$OUTPUTS/o"'}
			      - {name: eat, image: $IMAGE, resources: {limits: {memory: 32Mi}}, command: [dd, if=/dev/zero, of=/dev/null, bs=64M, count=1]}
			      - {name: never, image: $IMAGE, script: echo never}
			    outputs: [{name: o}]`)

		run.WaitForEnd()
		Expect(stageStatus(run, "fails")).To(And(
			HaveState(api.PhaseFailed, api.ReasonExitCode, "step check: exit code 3: no disk"),
			HaveOutputs(`who: "1234"`),
		))
		Expect(stageStatus(run, "starves")).
			To(And(HaveState(api.PhaseFailed, api.ReasonOOMKilled, "step eat"), HaveOutputs("o: kept")))
	})

	It("are stopped in an early step, whose runner passes the signal on", func() {
		run := ns.Start(`
			stages:
			  - name: a
			    steps:
			      - {name: wait, image: $IMAGE, script: 'trap ''echo term > "$OUTPUTS/o"; exit 1'' TERM; echo up; sleep 600 & wait'}
			      - {name: never, image: $IMAGE, script: echo never}
			    outputs: [{name: o}]`)
		run.WaitForStage("a", api.PhaseRunning)
		Eventually(func() (string, error) { return tryKubectl("logs", ns.Pods()[0].Name, "-c", "wait") }).
			Should(ContainSubstring("up"))

		run.Patch("{cancel: Terminate}")
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
		Expect(stageStatus(run, "a")).To(HaveOutputs("o: term"))
	})
})

var _ = Describe("The runner", func() {
	It("reaps orphans, and needs no shell", func() {
		// Windlass's own image contains only its programs, and no shell.
		windlassImage := kubectl(
			"get", "deployment", "windlass-manager", "--namespace", "windlass-system", "--output",
			"jsonpath={..containers[0].image}",
		)
		run := ns.Start(fmt.Sprintf(`
			stages:
			  - name: reaps
			    timeout: 1m
			    container:
			      image: $IMAGE
			      script: 'orphan=$(sleep 0.1 >/dev/null & echo $!); while test -e /proc/$orphan; do sleep 0.1; done; echo $PPID'
			    outputs: [{name: parent, stdout: true}]
			  - name: bare
			    container: {image: %q, command: [/windlass-agent, --help], securityContext: {readOnlyRootFilesystem: true}}
			    outputs: [{name: said, stdout: true}]`, windlassImage))

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "reaps")).To(HaveOutputs(`parent: "1"`))
		Expect(stageStatus(run, "bare")).To(HaveOutputs(`said: ""`))
	})
})

package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A checkpoint", func() {
	// countTo3 adds a line to the checkpoint in each attempt, and fails until there are three.
	const countTo3 = `echo x >> "$CHECKPOINT/lines"; n=$(wc -l < "$CHECKPOINT/lines"); mark $n; test $n -ge 3`

	It("belongs to one item, and passes from each attempt to the next", func() {
		run := startRun(`
			stages:
			  - name: each
			    forEach: [a, b]
			    parallelism: 1
			    checkpoint: true
			    retry: {limit: 2, backoff: {initial: 0s}}
			    steps:
			      - {name: first, image: x, script: 'echo step >> "$CHECKPOINT/steps"'}
			      - {name: second, image: x, script: '` + countTo3 + `; wc -l < "$CHECKPOINT/steps"'}
			    outputs: [{name: steps, type: integer, stdout: true}]
			outputs: [{name: steps, value: "${{ stages.each.outputs.steps }}"}]`)

		Expect(run.WaitForEnd()).To(HaveOutputs("steps: [3, 3]"))
		Expect(steps.marks()).To(HaveExactElements("1", "2", "3", "1", "2", "3"))
	})

	It("keeps the order in which its files and folders were written", func() {
		run := startRun(`
			stages:
			  - name: train
			    checkpoint: true
			    retry: {limit: 1, backoff: {initial: 0s}}
			    container:
			      image: x
			      script: |
			        cd "$CHECKPOINT"
			        if [ -e c ]; then echo $(ls -t); exit; fi
			        touch c; sleep 0.05; mkdir a; touch a/file; sleep 0.05; touch d; sleep 0.05; touch b; exit 1
			    outputs: [{name: newestFirst, stdout: true}]
			outputs: [{name: newestFirst, value: "${{ stages.train.outputs.newestFirst }}"}]`)

		Expect(run.WaitForEnd()).To(HaveOutputs("newestFirst: b d a c"))
	})

	It("has the work of a step when the next one cannot start", func() {
		run := startRun(`
			stages:
			  - name: count
			    checkpoint: true
			    retry: {limit: 1, when: "true", backoff: {initial: 0s}}
			    steps:
			      - {name: first, image: x, script: 'echo x >> "$CHECKPOINT/lines"; mark $(wc -l < "$CHECKPOINT/lines")'}
			      - {name: second, image: x, command: [no-such-program]}`)

		Expect(run.WaitForEnd().Phase).NotTo(Equal(api.PhaseSucceeded))
		Expect(steps.marks()).To(HaveExactElements("1", "2"))
	})

	It("lasts through reruns, also in a nested run, until a stage that it needs runs again", func() {
		run := startRun(`
			templates:
			  - {name: graph, stages: [{name: count, checkpoint: true, container: {image: x, script: '` + countTo3 + `'}}]}
			stages:
			  - {name: before, sleep: 0s}
			  - {name: nested, needs: [before], uses: {template: graph}}`)
		for _, rerun := range []string{"count: 1", "count: 2, stages: [before]", "count: 3, stages: null", "count: 4"} {
			Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseFailed))
			run.Patch("{rerun: {" + rerun + "}}")
		}

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(HaveExactElements("1", "2", "1", "2", "3"))
	})
})

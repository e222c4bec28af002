//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("Control flow", func() {
	const stoppable = `container: {image: $IMAGE, script: 'trap "exit 1" TERM; sleep 600 & wait'}`

	It("never gives a lock two holders, even if the manager is killed", Serial, func() {
		marks := startWitness()
		run := ns.Start(`
			stages:
			  - name: critical
			    forEach: range(3)
			    locks: [{name: db}]
			    container: {image: $IMAGE, script: "wget -qO- http://witness/cgi-bin/mark?in; sleep 3; wget -qO- http://witness/cgi-bin/mark?out"}`)
		Eventually(marks).ShouldNot(BeEmpty())
		killManager()

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(marks()).To(Equal([]string{"in", "out", "in", "out", "in", "out"}))
	})

	It("stops the pods of loops and nested runs through kubectl patch, and reruns", func() {
		run := ns.Start(`
			templates: [{name: inner, stages: [{name: work, ` + stoppable + `}]}]
			stages: [{name: each, forEach: [1, 2], ` + stoppable + `}, {name: nested, uses: {template: inner}}]
			finally: [{name: tidy, container: {image: $IMAGE, command: ["true"]}}]`)
		running := ContainElement(HaveField("Status.Phase", corev1.PodRunning))
		Eventually(ns.Pods).Should(And(HaveLen(3), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
		kubectl("patch", "wlrun", run.Name, "--type", "merge", "--patch", `{"spec":{"cancel":"Stop"}}`)
		Expect(run.WaitForEnd()).To(And(
			HaveState(api.PhaseCancelled, api.ReasonCancelled),
			HaveStages(Phases{"tidy": api.PhaseSucceeded}),
		))
		Eventually(ns.Pods).ShouldNot(running)

		kubectl("patch", "wlrun", run.Name, "--type", "merge", "--patch", `{"spec":{"rerun":{"count":1}}}`)
		Eventually(ns.Pods).Should(And(HaveLen(7), running))
		kubectl("patch", "wlrun", run.Name, "--type", "merge", "--patch", `{"spec":{"cancel":"Terminate"}}`)
		Expect(run.WaitForEnd()).To(HaveStages(Phases{"tidy": api.PhaseOmitted}))
		Eventually(ns.Pods).ShouldNot(Or(running, ContainElement(HaveField("Status.Phase", corev1.PodPending))))
	})

	It("runs a loop within a quota of two pods, without using up attempts", func() {
		ns.ApplyManifest(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: "2"}}}`)
		Eventually(Getter[corev1.ResourceQuota](ns, "small")).Should(HaveField("Status.Hard", Not(BeEmpty())))
		run := ns.Start(`stages: [{name: a, forEach: range(5), container: {image: $IMAGE, command: ["true"]}}]`)
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonQuota, "quota"))

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("a").Status.Items).To(And(HaveLen(5), HaveEach(HaveField("Attempt", int32(1)))))
	})

	It("deletes the successful pods of a long loop's shards, and then the run by its ttl", func() {
		run := ns.Start(`
			ttl: {failed: 10s}
			stages:
			  - {name: a, forEach: range(300), when: item % 100 == 0, container: {image: $IMAGE, script: "test ${{ item }} != 200"}}`)
		Expect(run.WaitForEnd()).To(HaveState(api.PhaseFailed, api.ReasonStageFailed, "item 200"))
		Eventually(ns.Pods).Should(ConsistOf(HaveField("Labels", HaveKeyWithValue(api.LabelItem, "200"))))

		Eventually(ns.Runs).Should(BeEmpty())
		Eventually(ns.Stages).Should(BeEmpty())
		Eventually(ns.Pods).Should(BeEmpty())
	})

	It("accepts an approval only from an editor whom the stage names", func() {
		kubectl("create", "rolebinding", "editors", "--clusterrole", "edit", "--user", "named", "--user", "other")
		run := ns.Start(`
			stages: [{name: gate, approval: {users: [named]}}]
			outputs: [{name: by, value: "${{ stages.gate.completedBy }}"}]`)
		run.WaitForStage("gate", api.PhaseWaiting)
		approve := func(user string) string {
			output, _ := tryKubectl(
				"patch", "--as", user, "wlstage", run.Stage("gate").Name, "--type", "merge", "--patch",
				`{"spec":{"result":{"phase":"Succeeded"}}}`,
			)
			return output
		}
		Eventually(approve).WithArguments("other").Should(ContainSubstring("other may not answer"))
		Expect(approve("named")).To(ContainSubstring("patched"))
		Expect(run.WaitForEnd()).To(HaveOutputs(`by: named`))
	})
})

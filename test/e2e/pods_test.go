//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

func stageStatus(run Run, name string) api.StageStatus { return run.Stage(name).Status }

var _ = Describe("A pod", func() {
	It("gets a value byte for byte, however it is passed", func() {
		text, _ := json.Marshal("a \"b\" 'c' `id` $(HOME) $$ $$(HOME) ${{ 1 }} \\n\nさよなら")
		run := ns.StartRun("r", fmt.Sprintf(`
			params: {text: %s}
			workflow:
			  params: [{name: text}]
			  stages:
			    - name: shell
			      container:
			        image: $IMAGE
			        env: [{name: HOME, value: /root}, {name: TEXT, value: "${{ params.text }}"}]
			        args: ["${{ params.text }}"]
			        script: |
			          echo -n "$1" > "$OUTPUTS/arg"
			          echo -n "$TEXT" > /tmp/env
			          echo -n ${{ quote(params.text) }}
			      outputs: [{name: arg}, {name: env, path: /tmp/env}, {name: quoted, stdout: true}]
			    - name: shebang
			      container: {image: $IMAGE, script: "#!/bin/sh\necho -n ${{ quote(stages.shell.outputs.quoted) }}"}
			      outputs: [{name: quoted, stdout: true}]
			  outputs:
			    - {name: all, value: "${{ [stages.shell.outputs.arg, stages.shell.outputs.env, stages.shebang.outputs.quoted] }}"}`, text))
		Expect(run.WaitForEnd()).To(HaveOutputs(fmt.Sprintf("all: [%s, %[1]s, %[1]s]", text)))
	})

	It("returns a result of nearly 4 KiB whole, at the restricted Pod Security level", func() {
		kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
		run := ns.Start(`
			stages:
			  - name: a
			    container:
			      image: $IMAGE
			      script: head -c 4000 /dev/zero | tr '\0' x > "$OUTPUTS/v"
			      securityContext:
			        {runAsNonRoot: true, runAsUser: 1234, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false,
			         capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
			    outputs: [{name: v}]
			outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]`)
		Expect(run.WaitForEnd()).To(HaveOutputs("v: " + strings.Repeat("x", 4000)))
	})

	It("explains how it ended", func() {
		run := ns.Start(`
			stages:
			  - {name: exits, container: {image: $IMAGE, script: exit 3}}
			  - {name: unstartable, container: {image: $IMAGE, command: [no-such-command]}}
			  - {name: misnamed, container: {image: "Not An Image"}}
			  - {name: slow, timeout: 3s, container: {image: $IMAGE, script: 'trap "exit 0" TERM; sleep 600 & wait'}}
			  - {name: greedy, container: {image: $IMAGE, command: [tail, /dev/zero], resources: {limits: {memory: 32Mi}}}}`)

		Expect(run.WaitForEnd()).To(HaveState(api.PhaseFailed, api.ReasonStageFailed, "stage exits", "exit code 3"))
		Expect(stageStatus(run, "unstartable")).To(HaveState(api.PhaseFailed, api.ReasonStartError, "no-such-command"))
		Expect(stageStatus(run, "misnamed")).To(HaveState(api.PhaseError, api.ReasonImagePull))
		Expect(stageStatus(run, "slow")).To(HaveState(api.PhaseFailed, api.ReasonTimedOut))
		Expect(stageStatus(run, "greedy")).To(HaveState(api.PhaseFailed, api.ReasonOOMKilled, "memory"))
		Eventually(ns.Pods).
			ShouldNot(ContainElement(HaveField("Status.Phase", BeElementOf(corev1.PodPending, corev1.PodRunning))))
	})

	It("says why it is pending", func() {
		large := ns.Start(`stages: [{name: a, container: {image: $IMAGE, resources: {requests: {cpu: "9000"}}}}]`)
		absent := ns.Start(`stages: [{name: a, container: {image: absent, imagePullPolicy: Never}}]`)

		Eventually(large.Status).Should(HaveState(api.PhaseRunning, api.ReasonUnschedulable, "Insufficient cpu"))
		Eventually(absent.Status).Should(HaveState(api.PhaseRunning, api.ReasonImagePull, "absent"))
	})

	It("is reported as lost and retried if it is force-deleted or evicted", func(ctx SpecContext) {
		const work = `retry: {limit: 1}, container: {image: $IMAGE, script: "test ${{ attempt }} = 2 || { trap 'exit 1' TERM; sleep 600 & wait; }"}`
		run := ns.Start(`stages: [{name: deleted, ` + work + `}, {name: evicted, ` + work + `}]`)
		Eventually(run.Status).Should(HaveStages(Phases{"deleted": api.PhaseRunning, "evicted": api.PhaseRunning}))
		ns.MustDelete(run.RunningPod("deleted"), client.GracePeriodSeconds(0))
		Expect(ns.SubResource("eviction").Create(ctx, run.RunningPod("evicted"), &policyv1.Eviction{})).To(Succeed())

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		for _, name := range []string{"deleted", "evicted"} {
			Expect(stageStatus(run, name).Attempts).To(ConsistOf(HaveState(api.PhaseError, api.ReasonPodLost)))
		}
	})

	It("waits for quota without using up an attempt", func() {
		ns.ApplyManifest(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: "0"}}}`)
		Eventually(Getter[corev1.ResourceQuota](ns, "full")).Should(HaveField("Status.Hard", Not(BeEmpty())))
		run := ns.Start(`stages: [{name: a, container: {image: $IMAGE, command: ["true"]}}]`)
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonQuota, "quota"))

		kubectl("delete", "resourcequota", "full")
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "a").Attempt).To(BeEquivalentTo(1))
	})
})

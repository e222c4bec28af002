package integration

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// exitsZeroOnStop is a script that exits with 0 when it gets SIGTERM.
const exitsZeroOnStop = `"trap 'exit 0' TERM; mark up; sleep 600 & wait"`

var _ = Describe("A step whose pod is evicted while the manager is down", func() {
	It("is lost if it exits with 0 on the signal, and succeeds if it had finished", func(ctx SpecContext) {
		run := startRun(`
			stages:
			  - {name: plain, container: {image: x, script: ` + exitsZeroOnStop + `}}
			  - {name: wrapped, container: {image: x, script: ` + exitsZeroOnStop + `}, outputs: [{name: v, stdout: true}]}
			  - {name: finished, container: {image: x, script: "mark up; await go"}}`)
		Eventually(steps.marks).Should(HaveLen(3))
		finished := run.RunningPod("finished")
		pods := []*corev1.Pod{run.RunningPod("plain"), run.RunningPod("wrapped"), finished}
		withoutManager(func() {
			steps.openGate("go")
			Eventually(Getter[corev1.Pod](ns, finished.Name)).Should(HaveField("Status.Phase", corev1.PodSucceeded))
			for _, pod := range pods {
				Expect(ns.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{})).To(Succeed())
			}
			Eventually(ns.Pods).Should(HaveEach(HaveField("DeletionGracePeriodSeconds", HaveValue(BeZero()))))
		})

		run.WaitForEnd()
		Expect(run.Stage("plain").Status).To(HaveState(api.PhaseError, api.ReasonPodLost))
		Expect(run.Stage("wrapped").Status).To(HaveState(api.PhaseError, api.ReasonPodLost))
		Expect(run.Stage("finished").Status).To(HaveSucceeded())
	})
})

var _ = Describe("A process that a step with outputs leaves behind", func() {
	It("ends with the step in local mode", func() {
		status := runStandaloneStage(`
			container: {image: x, script: "sleep 600 >/dev/null 2>&1 & echo $!"}
			outputs: [{name: pid, stdout: true}]`)
		pid, err := strconv.Atoi(strings.Trim(string(status.Outputs["pid"].Raw), `"`))
		Expect(err).NotTo(HaveOccurred())
		Eventually(func() bool {
			// Until a killed process is reaped, it keeps its id but has an empty command line.
			line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
			return syscall.Kill(pid, 0) != nil || err == nil && len(line) == 0
		}).Should(BeTrue())
	})
})

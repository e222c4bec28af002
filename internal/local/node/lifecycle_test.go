package node_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/local/node"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

func ready(status corev1.ConditionStatus) OmegaMatcher {
	return HaveField("Conditions", ContainElement(And(HaveField("Type", corev1.PodReady), HaveField("Status", status))))
}

func (s *fixture) waitUntilGone(pod *corev1.Pod) {
	s.Eventually(func() error {
		return admin.Get(s.ctx, client.ObjectKeyFromObject(pod), &corev1.Pod{})
	}).Should(Satisfy(apierrors.IsNotFound))
}

func TestPodRunsOnceAndSucceeds(t *testing.T) {
	s := newFixture(t)
	pod := s.pod(`echo started >>"$DIR/starts"; ` + gate)
	s.create(pod)
	s.waitFor(pod, And(HaveField("Phase", corev1.PodRunning), ready(corev1.ConditionTrue)))
	s.Expect(pod.Spec.NodeName).To(Equal(node.Name))
	s.Expect(pod.Status.StartTime).NotTo(BeNil())
	startedAt := pod.Status.ContainerStatuses[0].State.Running.StartedAt

	addLabel := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"edited":"yes"}}}`))
	s.Expect(admin.Patch(s.ctx, pod, addLabel)).To(Succeed())
	s.openGate()
	end := s.waitForEnd(pod)
	s.Expect(pod.Status).To(And(HaveField("Phase", corev1.PodSucceeded), ready(corev1.ConditionFalse)))
	s.Expect(pod.Labels).To(HaveKey("edited"))
	s.Expect(end).To(And(HaveField("Reason", "Completed"), HaveField("StartedAt", startedAt)))
	s.Expect(end.FinishedAt.Time).To(BeTemporally(">=", startedAt.Time))
	s.Expect(s.waitForFile("starts")).To(Equal("started"))
}

func TestPodThatHasEndedIsNotStarted(t *testing.T) {
	s := newFixture(t)
	ended := s.pod(`echo ended >>"$DIR/starts"`)
	ended.Name, ended.Spec.SchedulingGates = "ended", []corev1.PodSchedulingGate{{Name: "test"}}
	s.create(ended)
	markSucceeded := client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`))
	s.Expect(admin.Status().Patch(s.ctx, ended, markSucceeded)).To(Succeed())
	removeGates := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`))
	s.Expect(admin.Patch(s.ctx, ended, removeGates)).To(Succeed())

	s.run(s.pod(`echo later >>"$DIR/starts"`))
	s.Expect(s.waitForFile("starts")).To(Equal("later"))
}

func TestExitCodes(t *testing.T) {
	for script, code := range map[string]int32{"exit 3": 3, "kill -KILL $$": 137} {
		t.Run(script, func(t *testing.T) {
			s := newFixture(t)
			pod := s.pod(script)
			s.Expect(s.run(pod)).To(And(HaveField("ExitCode", code), HaveField("Reason", "Error")))
			s.Expect(pod.Status.Phase).To(Equal(corev1.PodFailed))
		})
	}
}

func TestInitContainersRunInOrder(t *testing.T) {
	s := newFixture(t)
	pod := s.pod("cat order")
	pod.Spec.InitContainers = []corev1.Container{
		s.shell("one", gate+"; echo one >>order"),
		s.shell("two", "echo two >>order"),
	}
	s.create(pod)
	s.waitFor(pod, HaveField("InitContainerStatuses", HaveExactElements(
		HaveField("State.Running", Not(BeNil())), HaveField("State.Waiting", Not(BeNil())))))
	s.Expect(pod.Status.Phase).To(Equal(corev1.PodPending))
	_, err := s.log(pod, corev1.PodLogOptions{Container: "main"})
	s.Expect(err).To(Satisfy(apierrors.IsBadRequest))

	s.openGate()
	s.waitForEnd(pod)
	s.Expect(s.log(pod, corev1.PodLogOptions{Container: "main"})).To(Equal("one\ntwo\n"))
}

func TestFailedInitContainerEndsThePod(t *testing.T) {
	s := newFixture(t)
	pod := s.pod("true")
	pod.Spec.InitContainers = []corev1.Container{s.shell("init", "echo no room; exit 2")}
	pod.Spec.InitContainers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	s.Expect(s.run(pod)).To(BeNil())
	s.Expect(pod.Status.Phase).To(Equal(corev1.PodFailed))
	s.Expect(pod.Status.InitContainerStatuses[0].State.Terminated).
		To(And(HaveField("ExitCode", int32(2)), HaveField("Message", "no room\n")))
}

func TestContainersRunSideBySide(t *testing.T) {
	s := newFixture(t)
	pod := s.pod("true")
	pod.Spec.Containers = append(pod.Spec.Containers, s.shell("proxy", gate))
	s.create(pod)
	s.waitFor(pod, HaveField("ContainerStatuses", ContainElement(HaveField("State.Terminated", Not(BeNil())))))
	s.Expect(pod.Status.Phase).To(Equal(corev1.PodRunning))
	s.openGate()
	s.waitFor(pod, HaveField("Phase", corev1.PodSucceeded))
}

func TestTerminationMessageKeepsItsLast4KiB(t *testing.T) {
	s := newFixture(t)
	message := strings.Repeat("x", 4093) + "end"
	pod := s.pod("")
	main := &pod.Spec.Containers[0]
	main.TerminationMessagePath = podworkload.MountRoot + "/result"
	// The runner writes the file last, so the message comes from a stand-in of the same name.
	s.writeProgram("windlass-runner", `printf %s "$2" >"$1"`)
	main.Command = []string{s.dir + "/windlass-runner", main.TerminationMessagePath, "start" + message}
	s.Expect(s.run(pod).Message).To(Equal(message))
}

func TestWhatAContainerLeavesBehindIsKilled(t *testing.T) {
	s := newFixture(t)
	fifo := s.fifo()
	s.Expect(s.output(s.pod(holdFifo + "; sleep 3600 & echo left"))).To(Equal("left\n"))
	s.Eventually(fifo.isHeld).Should(BeFalse())
}

const (
	obliging = `trap 'echo terminated; exit 0' TERM; echo >"$DIR/up"; ` + gate
	stubborn = holdFifo + `; trap 'echo >"$DIR/warned"' TERM; echo >"$DIR/up"; ` + gate
)

func TestDeadlineTerminates(t *testing.T) {
	s := newFixture(t)
	pod := s.pod(obliging)
	s.create(pod)
	s.waitForFile("up")
	s.waitFor(pod, HaveField("Phase", corev1.PodRunning))
	s.Expect(podworkload.Stop(s.ctx, admin, pod)).To(Succeed())
	s.Expect(s.waitForEnd(pod).ExitCode).To(BeZero())
	s.Expect(pod.Status).To(And(HaveField("Phase", corev1.PodFailed), HaveField("Reason", "DeadlineExceeded")))
	s.Expect(s.log(pod, corev1.PodLogOptions{})).To(Equal("terminated\n"))
}

func TestDeadlineKillsAfterTheGracePeriod(t *testing.T) {
	s := newFixture(t)
	fifo, pod := s.fifo(), s.pod(stubborn)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	s.create(pod)
	s.waitForFile("up")
	s.waitFor(pod, HaveField("Phase", corev1.PodRunning))
	s.Expect(podworkload.Stop(s.ctx, admin, pod)).To(Succeed())
	s.Expect(s.waitForEnd(pod).ExitCode).To(BeEquivalentTo(137))
	s.Expect(pod.Status.Reason).To(Equal("DeadlineExceeded"))
	s.Eventually(fifo.isHeld).Should(BeFalse())
}

func TestDeadlineEndsAPodThatNeverStarted(t *testing.T) {
	s := newFixture(t)
	pod := s.pod("true")
	pod.Spec.ActiveDeadlineSeconds = new(int64(1))
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("absent")}},
	}
	s.Expect(s.run(pod).Reason).To(Equal("ContainerStatusUnknown"))
	s.Expect(pod.Status.Reason).To(Equal("DeadlineExceeded"))
}

func TestGracefulDeletionReportsTheEndWhileAFinalizerHolds(t *testing.T) {
	s := newFixture(t)
	pod := s.pod(`pwd >"$DIR/folder"; ` + obliging)
	pod.Finalizers = []string{"example.com/hold"}
	s.create(pod)
	s.waitForFile("up")
	s.Expect(admin.Delete(s.ctx, pod)).To(Succeed())
	s.Expect(s.waitForEnd(pod).ExitCode).To(BeZero())
	s.Expect(s.log(pod, corev1.PodLogOptions{})).To(Equal("terminated\n"))

	folder := s.waitForFile("folder")
	s.Expect(folder).To(BeADirectory())
	removeFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	s.Expect(admin.Patch(s.ctx, pod, removeFinalizers)).To(Succeed())
	s.waitUntilGone(pod)
	s.Eventually(folder).ShouldNot(BeAnExistingFile())
}

func TestForcedDeletionCutsTheGracePeriodShort(t *testing.T) {
	s := newFixture(t)
	fifo, pod := s.fifo(), s.pod(stubborn)
	pod.Finalizers = []string{"example.com/hold"}
	s.create(pod)
	s.waitForFile("up")
	s.Expect(admin.Delete(s.ctx, pod)).To(Succeed())
	s.waitForFile("warned")
	s.Expect(fifo.isHeld()).To(BeTrue())

	s.Expect(admin.Delete(s.ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
	s.Expect(s.waitForEnd(pod).ExitCode).To(BeEquivalentTo(137))
	s.Eventually(fifo.isHeld).Should(BeFalse())
}

func TestPodThatIsGoneIsKilledAndItsNameIsFree(t *testing.T) {
	s := newFixture(t)
	fifo, pod := s.fifo(), s.pod(stubborn)
	s.create(pod)
	s.waitForFile("up")
	s.Expect(admin.Delete(s.ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
	s.Expect(s.output(s.pod("echo second"))).To(Equal("second\n"))
	s.Eventually(fifo.isHeld).Should(BeFalse())
}

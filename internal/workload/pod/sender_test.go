package pod

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/runner"
)

const (
	release = `
outputs: [{name: o, type: artifact, to: {s3: {bucket: b, key: k, secretRef: {name: write}}}}]`
	releaseSteps = "steps: [{name: a, image: i, script: s}, {name: b, image: i, script: s}]" + release
)

func withPodBlock(launch attempt.Launch) attempt.Launch {
	launch.PodLayers = []effective.PodLayer{{PodSettings: launch.Work.Pod, Vars: launch.Vars}}
	return launch
}

func TestOnlyTheSenderHasTheSecretOfALocation(t *testing.T) {
	g := NewWithT(t)
	launch := newLaunch(t, releaseSteps+"\npod: {sidecars: [{name: peer, image: i, mirrorVolumeMounts: true}]}")
	pod, err := Build(withPodBlock(launch), Image{Name: "windlass"})
	must(t, err)

	sender := pod.Spec.Containers[1]
	g.Expect(sender.Image).To(Equal("windlass"))
	g.Expect(sender.Command).To(Equal([]string{"/windlass-courier"}))
	g.Expect(sender.VolumeMounts).To(ContainElement(HaveField("Name", secretVolumeName("write"))))
	for _, other := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers[:1]) {
		private := HaveField("Name", BeElementOf(secretVolumeName("write"), senderVolume))
		g.Expect(other.VolumeMounts).NotTo(ContainElement(private))
	}
	g.Expect(pod.Spec.Containers[0].Command).To(ContainElements("-containers", "5"))
}

func TestALocationWithoutASecretNeedsNoSender(t *testing.T) {
	g := NewWithT(t)
	pod := build(t, `
container: {image: i, script: s}
outputs: [{name: o, type: artifact, to: {s3: {bucket: b, key: k}}}]`)
	g.Expect(pod.Spec.Containers).To(HaveLen(1))
	g.Expect(pod.Spec.InitContainers[0].Args).To(ContainElement("/windlass-courier"))
}

func TestAStepMayNotSeeTheSendersProcess(t *testing.T) {
	for _, field := range []string{"shareProcessNamespace", "hostPID"} {
		_, err := Build(withPodBlock(newLaunch(t, releaseSteps+"\npod: {patch: {"+field+": true}}")), Image{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("could read the Secret")), field)
	}
}

func TestAnAttemptEndsWithItsSender(t *testing.T) {
	exited := func(code int, result runner.Result) string {
		return fmt.Sprintf("terminated: {exitCode: %d, finishedAt: @10, message: %q}", code, result.Encode())
	}
	stored := runner.Result{EndCause: runner.EndedByItself, Refs: map[string]runner.OutputRef{"o": {}}}
	denied := runner.Result{Failure: &runner.Failure{Reason: v1alpha1.ReasonTransferFailed, Message: "denied"}}
	for _, c := range []struct {
		code     int
		sender   string
		timedOut bool
		want     string
	}{
		{sender: "running: {}", want: "Running;"},
		{sender: "waiting: {reason: ErrImagePull}", want: "Running stuck recheck:10:10 ImagePull;"},
		{sender: exited(0, runner.Result{}), want: "Ended Succeeded;"},
		{sender: exited(125, denied), want: "Ended Error TransferFailed; denied"},
		{sender: exited(143, runner.Result{EndCause: runner.EndedByStop}), want: "Ended Error PodLost;"},
		{
			sender:   exited(143, runner.Result{EndCause: runner.EndedByStop}),
			timedOut: true,
			want:     "Ended Failed TimedOut;",
		},
		{sender: "terminated: {exitCode: 137, reason: OOMKilled}", want: "Ended Error TransferFailed;"},
		{code: 1, sender: "running: {}", want: "Ended Failed ExitCode;"},
	} {
		pod := newPod(t, "name: p", fmt.Sprintf(
			"containerStatuses: [{name: main, state: {%s}}, {name: windlass-send, state: {%s}}]",
			exited(c.code, stored), c.sender))
		pod.Spec.Containers = []corev1.Container{{Name: "main"}, {Name: senderContainer}}
		launch := newLaunch(t, "container: {image: i}"+release)
		if c.timedOut {
			timeOut(&launch, time.Second)
		}
		observation := ObservePod(pod, launch)
		expectObservation(t, c.sender, observation, c.want)
		if _, kept := observation.Outputs["o"]; kept != (observation.Progress == attempt.Ended) {
			t.Errorf("%s: the outputs are %v", c.sender, observation.Outputs)
		}
	}
}

func TestThePodOfACacheHitOnlySends(t *testing.T) {
	g := NewWithT(t)
	launch := withPodBlock(newLaunch(t, releaseSteps+`
pod: {serviceAccountName: releaser, initContainers: [{name: seed, image: i}], sidecars: [{name: peer, image: i}]}`))
	launch.CachedOutputs = v1alpha1.Values{"o": v1alpha1.Artifact{Blob: &v1alpha1.Blob{Key: "stored"}}.Value()}
	pod, err := Executor{Image: Image{Name: "windlass"}}.buildForLaunch(launch)
	must(t, err)

	g.Expect(pod.Spec.InitContainers).To(BeEmpty())
	g.Expect(pod.Spec.Containers).To(ConsistOf(HaveField("Args", ContainElement("-send"))))
	g.Expect(volumeNames(pod.Spec.Volumes)).To(ConsistOf(planVolume, senderVolume, secretVolumeName("write")))
	g.Expect(pod.Spec.ServiceAccountName).To(Equal("releaser"))
	g.Expect(planOf(g, pod).BlobsToSend).To(HaveKeyWithValue("o", HaveField("Key", "stored")))

	decode(t, "containerStatuses: [{name: main, state: {terminated: {exitCode: 0}}}]", &pod.Status)
	observation := ObservePod(pod, launch)
	expectObservation(t, "sent", observation, "Ended Succeeded;")
	g.Expect(observation.Outputs).To(Equal(launch.CachedOutputs))
}

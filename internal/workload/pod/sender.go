package pod

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// The sender is the container that sends artifacts to `to` locations that have a Secret. The step can change
// nothing that it runs or follows: its program is its image's, the plan is read-only, and the folder that it
// unpacks into is its own.
const (
	senderContainer = "windlass-send"
	senderVolume    = "windlass-send"
	senderDir       = MountRoot + "/send"
)

// newSender returns the sender's container, and adds its volumes to the pod.
func newSender(pod *corev1.Pod, image Image, plan corev1.VolumeMount, secrets []string) corev1.Container {
	sender := image.helper(senderContainer, runner.CourierProgram)
	if user := userOf(pod, &pod.Spec.Containers[0]); user != 0 { // A policy may allow only the step's user.
		sender.SecurityContext.RunAsUser = &user
	}
	sender.VolumeMounts = []corev1.VolumeMount{plan, {Name: senderVolume, MountPath: senderDir}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, emptyDir(senderVolume))
	job := newJob(&sender)
	job.SendDir = senderDir
	job.SecretDirs = mountSecrets(pod, &sender, secrets)
	sender.Args = job.Args()
	return sender
}

// addSender puts a sender beside the steps. It waits until the last step's runner says what to send.
func addSender(pod *corev1.Pod, image Image, plan corev1.VolumeMount, secrets []string) error {
	if ptr.Deref(pod.Spec.ShareProcessNamespace, false) || pod.Spec.HostPID {
		return errors.New("pod.patch: with shareProcessNamespace or hostPID, the step could read the Secret of an " +
			"output's `to` through /proc: pass the artifact to another stage, and give that one the `to`")
	}
	sender := newSender(pod, image, plan, secrets)
	handover := corev1.VolumeMount{Name: workVolume, MountPath: workDir, ReadOnly: true}
	sender.VolumeMounts = append(sender.VolumeMounts, handover)
	pod.Spec.Containers = append(pod.Spec.Containers, sender)
	return nil
}

// buildCachedSender returns the pod of a cache hit. It is placed and authorized like the stage's own pod,
// but its only container is a sender, which stands in for the main container.
func buildCachedSender(launch attempt.Launch, image Image) (*corev1.Pod, error) {
	out := &planner{vars: launch.Vars.WithPod(launch.ObjectMeta().Name)}
	sources, err := out.outputs(launch.Work.Outputs)
	if err != nil {
		return nil, err
	}
	plan, err := newPlan(launch, nil, sources)
	if err != nil {
		return nil, err
	}
	plan.BlobsToSend = map[string]protocol.Blob{}
	for name, value := range launch.CachedOutputs {
		if artifact := value.Artifact(); artifact != nil && artifact.Blob != nil {
			plan.BlobsToSend[name] = protocol.Blob(*artifact.Blob)
		}
	}
	launch.Work = &v1alpha1.Work{Container: kinds.Container(launch.Work), Steps: launch.Work.Steps}
	pod, err := Build(launch, image)
	if err != nil {
		return nil, err
	}
	sender := newSender(pod, image, AddPlan(pod, plan), out.secrets)
	sender.Name = v1alpha1.MainContainer
	if slices.ContainsFunc(sources, sentByStep) { // Without a Secret, the credentials are those that the step has.
		step := pod.Spec.Containers[0]
		sender.Env, sender.EnvFrom = append(sender.Env, step.Env...), step.EnvFrom
		isOurs := func(mount corev1.VolumeMount) bool { return podpatch.IsReservedPath(mount.MountPath) }
		sender.VolumeMounts = append(sender.VolumeMounts, slices.DeleteFunc(step.VolumeMounts, isOurs)...)
	}
	pod.Spec.InitContainers, pod.Spec.Containers, pod.Spec.ResourceClaims = nil, []corev1.Container{sender}, nil
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		mountsIt := func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name }
		return !slices.ContainsFunc(sender.VolumeMounts, mountsIt)
	})
	delete(pod.Annotations, v1alpha1.AnnotationSteps)
	return pod, nil
}

// sentByStep reports whether an output goes to a location without a Secret, which the step's runner reaches itself.
func sentByStep(source runner.Output) bool { return source.To != nil && !source.NeedsSender() }

func hasSender(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, named(senderContainer))
}

// awaitSender amends the observation of steps that have succeeded with what has become of their sender.
func awaitSender(seen *attempt.Observation, pod *corev1.Pod, launch attempt.Launch) {
	sender, stop := stepStatus(pod, senderContainer), launch.Status.Stop
	switch {
	case HasExited(sender.State) && !stoppedAtGate(pod, sender.State.Terminated):
		seen.Outcome.State = senderState(pod, sender, stop)
	case sender.State.Terminated != nil || IsTerminal(pod):
		seen.Outcome.State = abandoned(pod, stop)
	case stop != nil && !launch.Now.Before(stopDeadline(pod, stop)):
		seen.Outcome.State = unconfirmed(stop)
	default:
		*seen = attempt.Observation{Progress: attempt.Running, Name: seen.Name, TimeoutStart: seen.TimeoutStart, WorkStartedAt: seen.WorkStartedAt}
		if sender.State.Running == nil {
			seen.Wait, seen.FatalState = DiagnoseWait(pod)
			limitWait(seen, progressOf(pod).current.State.Terminated.FinishedAt.Time, launch)
		}
		watchStop(seen, pod, stop)
	}
}

// senderState returns the state in which a sender that has exited leaves its attempt.
func senderState(pod *corev1.Pod, sender corev1.ContainerStatus, stop *v1alpha1.StopRequest) v1alpha1.State {
	end := sender.State.Terminated
	report, _ := runner.DecodeResult(end.Message) // A sender that was killed has left none.
	switch {
	case end.ExitCode == 0:
		return v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}
	case report.Failure != nil:
		return *verdict(report.Failure)
	case stop != nil:
		return stop.State
	case interrupted(pod, sender):
		return lost(pod)
	}
	state := ending("the container that sends the outputs to their locations", end)
	state.Phase, state.Reason = v1alpha1.PhaseError, v1alpha1.ReasonTransferFailed
	return state
}

// cachedSenderExited completes the observation of a cache hit's pod.
func cachedSenderExited(seen *attempt.Observation, pod *corev1.Pod, launch attempt.Launch) {
	seen.Outcome.State = senderState(pod, stepStatus(pod, v1alpha1.MainContainer), launch.Status.Stop)
	seen.Outputs = launch.CachedOutputs
}

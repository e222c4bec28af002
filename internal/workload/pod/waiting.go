package pod

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
)

// address returns the address of a daemon's pod if that is ready, and otherwise the wait.
func address(pod *corev1.Pod) (string, attempt.Wait) {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
	if ready && pod.Status.PodIP != "" {
		return pod.Status.PodIP, attempt.Wait{}
	}
	return "", attempt.Wait{Reason: v1alpha1.ReasonNotReady, Message: "waiting for the daemon's pod to be ready"}
}

// DiagnoseWait says what holds up a pod that has not started, if anything does. doom is set if waiting
// cannot help.
func DiagnoseWait(pod *corev1.Pod) (wait attempt.Wait, doom *v1alpha1.State) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return attempt.Wait{
				Reason:  v1alpha1.ReasonUnschedulable,
				Message: "waiting to be scheduled: " + cmp.Or(condition.Message, condition.Reason),
			}, nil
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting == nil {
			continue
		}
		detail := waiting.Reason + ": " + waiting.Message
		if container.Name != v1alpha1.MainContainer && len(pod.Spec.InitContainers) > 0 {
			detail += " (container " + container.Name + ")"
		}
		switch waiting.Reason {
		case "InvalidImageName":
			return wait, &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonImagePull, Message: "the image cannot be pulled: " + detail}
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
			return attempt.Wait{Reason: v1alpha1.ReasonImagePull, Message: "waiting to pull the image: " + detail, Stuck: true}, nil
		case "CreateContainerConfigError", "CreateContainerError":
			return attempt.Wait{Reason: v1alpha1.ReasonContainerConfig, Message: "waiting to create the container: " + detail, Stuck: true}, nil
		}
	}
	return sidecarWait(pod)
}

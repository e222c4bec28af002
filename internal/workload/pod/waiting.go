package pod

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload"
)

// Waiting says what holds up a pod that has not started, if anything does. doom is set if waiting
// cannot help.
func Waiting(pod *corev1.Pod) (wait workload.Wait, doom *v1alpha1.State) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return workload.Wait{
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
			return workload.Wait{Reason: v1alpha1.ReasonImagePull, Message: "waiting to pull the image: " + detail, Stuck: true}, nil
		case "CreateContainerConfigError", "CreateContainerError":
			return workload.Wait{Reason: v1alpha1.ReasonContainerConfig, Message: "waiting to create the container: " + detail, Stuck: true}, nil
		}
	}
	return sidecarWait(pod)
}

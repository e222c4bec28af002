package pod

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// The reasons that the kubelet and the container runtime give for the end of a pod or a container.
const (
	reasonEvicted          = "Evicted"
	reasonDeadlineExceeded = "DeadlineExceeded"
	reasonOOMKilled        = "OOMKilled"
	// reasonUnknown is what the container runtime says of a container that was running when its node went down.
	reasonUnknown = "Unknown"
	// reasonStatusUnknown is what the kubelet says of a container that it cannot find.
	reasonStatusUnknown = "ContainerStatusUnknown"
)

// StepState returns the state of one of the containers that StepNames names.
func StepState(pod *corev1.Pod, step string) corev1.ContainerState {
	return containerStatus(pod, step).State
}

// HasExited reports whether a container has really terminated. It is false for the end that the kubelet makes up for a
// container that it cannot find.
func HasExited(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.Reason != reasonStatusUnknown
}

// failedToStart reports whether the container runtime could not start a container's process.
func failedToStart(terminated *corev1.ContainerStateTerminated) bool {
	return terminated.Reason == "StartError" || terminated.Reason == "ContainerCannotRun"
}

// containerStatus returns the status of a container or an init container.
// If the pod has no status for it yet, the result has only the name.
func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	lists := [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses}
	for _, statuses := range lists {
		for i := range statuses {
			if statuses[i].Name == name {
				return statuses[i]
			}
		}
	}
	return corev1.ContainerStatus{Name: name}
}

// containerSpec returns the spec of a container or an init container, or an empty one.
func containerSpec(pod *corev1.Pod, name string) corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		if i := slices.IndexFunc(containers, containerNamed(name)); i >= 0 {
			return containers[i]
		}
	}
	return corev1.Container{}
}

func findCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for i, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// findConditionWithStatus returns a pod's condition of some type if it has a certain status, and otherwise nil.
func findConditionWithStatus(
	pod *corev1.Pod, conditionType corev1.PodConditionType, status corev1.ConditionStatus,
) *corev1.PodCondition {
	if condition := findCondition(pod, conditionType); condition != nil && condition.Status == status {
		return condition
	}
	return nil
}

// findDisruption returns the condition which says that a pod is being evicted, preempted or collected, or nil.
func findDisruption(pod *corev1.Pod) *corev1.PodCondition {
	return findConditionWithStatus(pod, corev1.DisruptionTarget, corev1.ConditionTrue)
}

// secondsToDuration converts an optional field of a pod. It returns 0 for nil.
func secondsToDuration(seconds *int64) time.Duration {
	return time.Duration(ptr.Deref(seconds, 0)) * time.Second
}

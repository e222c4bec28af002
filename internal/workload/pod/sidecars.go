package pod

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
)

func sidecarStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, container := range pod.Spec.InitContainers {
		if isSidecar(container) {
			statuses = append(statuses, containerStatus(pod, container.Name))
		}
	}
	return statuses
}

// diagnoseSidecarWait is DiagnoseWait for the first sidecar that is not up. The kubelet restarts a sidecar that has
// ended, and that is worth waiting for unless its command could not even be started.
func diagnoseSidecarWait(pod *corev1.Pod) (wait attempt.Wait, fatalState *v1alpha1.State) {
	for _, sidecar := range sidecarStatuses(pod) {
		isRunning := sidecar.State.Running != nil
		if isRunning && ptr.Deref(sidecar.Started, false) {
			continue
		}
		if terminated := cmp.Or(sidecar.State.Terminated, sidecar.LastTerminationState.Terminated); terminated != nil {
			state := containerFailureState("sidecar "+sidecar.Name, terminated)
			if state.Reason == v1alpha1.ReasonStartError {
				fatalState = &state
			}
			return stuckWait(v1alpha1.ReasonSidecar, "waiting for a restart: "+state.Message), fatalState
		}
		if isRunning {
			message := "waiting for sidecar " + sidecar.Name + " to start up"
			return attempt.Wait{Reason: v1alpha1.ReasonSidecar, Message: message}, nil
		}
	}
	return attempt.Wait{}, nil
}

// describeEarlierSidecarExit returns a suffix for the message of a failed step, which names a sidecar that ended before
// the step did and is a likely cause. It returns "" if there is none.
func describeEarlierSidecarExit(pod *corev1.Pod, step *corev1.ContainerStateTerminated) string {
	for _, sidecar := range sidecarStatuses(pod) {
		terminated := sidecar.LastTerminationState.Terminated
		if latest := sidecar.State.Terminated; latest != nil && latest.FinishedAt.Before(&step.FinishedAt) {
			terminated = latest
		}
		if terminated != nil {
			return "; before that, " + containerFailureState("sidecar "+sidecar.Name, terminated).Message
		}
	}
	return ""
}

package pod

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
)

func sidecarStatuses(pod *corev1.Pod) (statuses []corev1.ContainerStatus) {
	for _, container := range pod.Spec.InitContainers {
		if isSidecar(container) {
			statuses = append(statuses, status(pod.Status.InitContainerStatuses, container.Name))
		}
	}
	return statuses
}

// ending says how a companion ended, as a sentence about it.
func ending(subject string, end *corev1.ContainerStateTerminated) v1alpha1.State {
	state := v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonExitCode}
	switch end.Reason {
	case "OOMKilled":
		state.Reason, state.Message = v1alpha1.ReasonOOMKilled, subject+" ran out of memory and was killed"
	case "StartError", "ContainerCannotRun":
		state.Reason, state.Message = v1alpha1.ReasonStartError, subject+" could not be started: "+end.Message
	default:
		state.Message = fmt.Sprintf("%s ended with exit code %d%s", subject, end.ExitCode, exitHints[end.ExitCode])
		if note := strings.TrimSpace(end.Message); note != "" {
			state.Message += ": " + note
		}
	}
	return state
}

// sidecarWait says which sidecar is not up, if one is not. The kubelet restarts one that has ended,
// which may help, unless its command could not even be started.
func sidecarWait(pod *corev1.Pod) (wait attempt.Wait, doom *v1alpha1.State) {
	for _, sidecar := range sidecarStatuses(pod) {
		switch end := cmp.Or(sidecar.State.Terminated, sidecar.LastTerminationState.Terminated); {
		case sidecar.State.Running != nil && ptr.Deref(sidecar.Started, false):
		case end != nil:
			state := ending("sidecar "+sidecar.Name, end)
			if state.Reason == v1alpha1.ReasonStartError {
				doom = &state
			}
			return attempt.Wait{Reason: v1alpha1.ReasonSidecar, Message: "waiting for a restart: " + state.Message, Stuck: true}, doom
		case sidecar.State.Running != nil:
			return attempt.Wait{Reason: v1alpha1.ReasonSidecar, Message: "waiting for sidecar " + sidecar.Name + " to start up"}, nil
		}
	}
	return wait, nil
}

// sidecarNote names a sidecar that went down before the main container failed, as a likely cause.
func sidecarNote(pod *corev1.Pod, main *corev1.ContainerStateTerminated) string {
	for _, sidecar := range sidecarStatuses(pod) {
		end := sidecar.LastTerminationState.Terminated
		if last := sidecar.State.Terminated; last != nil && last.FinishedAt.Before(&main.FinishedAt) {
			end = last
		}
		if end != nil {
			return "; before that, " + ending("sidecar "+sidecar.Name, end).Message
		}
	}
	return ""
}

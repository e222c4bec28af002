package model

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

func (s *simulation) getPod(launch *launch) *corev1.Pod {
	return s.server.objects[objectKey{kindPod, launch.name}].(*corev1.Pod)
}

// isToldToStop reports whether the manager has asked for a pod to stop, by deleting it or by giving it a deadline.
func isToldToStop(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Spec.ActiveDeadlineSeconds != nil
}

// podBehavior picks the pod's entry in its stage's script. The attempt, the item and the round all shift the choice, so
// a retry or a rerun can end differently.
func (l *launch) podBehavior() podBehavior {
	segment := l.lastSegment()
	script := segment.stage.podScript
	return script[(segment.attempt-1+segment.index+2*l.round.number)%len(script)]
}

// canAdvancePod reports whether a pod is ready to start or to end.
func (s *simulation) canAdvancePod(launch *launch) bool {
	pod := s.getPod(launch)
	if pod.Spec.NodeName == "" || isToldToStop(pod) {
		return true
	}
	return launch.podBehavior() != podHangs && !time.Now().Before(launch.podEndsAt)
}

// advancePod acts as the scheduler and the kubelet: it starts a pending pod, or ends a running one.
func (s *simulation) advancePod(launch *launch) {
	pod := s.getPod(launch).DeepCopy()
	var state corev1.ContainerState
	if pod.Spec.NodeName == "" {
		now := metav1.Now()
		pod.Spec.NodeName = "node"
		pod.Status.Phase = corev1.PodRunning
		pod.Status.StartTime = &now
		state.Running = &corev1.ContainerStateRunning{StartedAt: now}
		launch.podEndsAt = now.Add(time.Duration(s.random.IntN(3)) * 700 * time.Millisecond)
	} else {
		state.Terminated = endPod(pod, launch)
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: v1alpha1.MainContainer, State: state}}
	s.failOnError(s.server.update(pod))
}

// endPod sets the pod's final phase, records its outcome in the launch, and returns the state of its container.
func endPod(pod *corev1.Pod, launch *launch) *corev1.ContainerStateTerminated {
	container := &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}
	pod.Status.Phase = corev1.PodFailed
	switch {
	case isToldToStop(pod):
		container.ExitCode = 143 // SIGTERM
	case launch.podBehavior() == podSucceeds:
		pod.Status.Phase = corev1.PodSucceeded
		launch.podOutcome = succeeded
	case launch.podBehavior() == podFails:
		container.ExitCode = 1
		launch.podOutcome = failed
	default:
		container.ExitCode = 137 // SIGKILL
		pod.Status.Reason = "Evicted"
		launch.podOutcome = errored
	}
	return container
}

package pod

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/runner"
)

// A container that was told to stop has not succeeded, whatever its exit code. But a pod's status does not say whether
// it was told to:
//   - Its times have only whole seconds.
//   - The deletion time moves forward when the kubelet completes the deletion.
//   - An eviction for exceeding a storage limit leaves no trace if the container exits with 0.
//
// This file works it out from the evidence that there is. Where that is not enough, events.go reads the pod's events.

// exitCause is why a container exited, as far as its pod shows.
type exitCause int

const (
	exitedByItself exitCause = iota
	toldToStop
	// With these two causes, the pod's events decide, if they can be read.
	probablyExitedByItself
	probablyToldToStop
)

func (c exitCause) isCertain() bool { return c == exitedByItself || c == toldToStop }

// wasInterrupted reports whether a container that has exited was told to stop before that, or lost its node.
func wasInterrupted(pod *corev1.Pod, container corev1.ContainerStatus) bool {
	cause := findExitCause(pod, container)
	stopEvent := findCondition(pod, conditionStopEvent)
	if cause.isCertain() || stopEvent == nil || stopEvent.Status == corev1.ConditionUnknown {
		return cause == toldToStop || cause == probablyToldToStop
	}
	return stopEvent.Status == corev1.ConditionTrue
}

// findExitCause weighs the evidence in a pod, from the strongest to the weakest.
func findExitCause(pod *corev1.Pod, container corev1.ContainerStatus) exitCause {
	terminated := container.State.Terminated
	spec := containerSpec(pod, container.Name)
	result, _ := runner.DecodeResult(terminated.Message) // If there is no result, its EndCause is unknown.
	deletedAt, isDeleted := deletionTime(pod)

	// If nothing stopped the pod, the kubelet may still have stopped the container for failing a probe.
	causeIfPodNotStopped := exitedByItself
	if spec.LivenessProbe != nil || spec.StartupProbe != nil {
		causeIfPodNotStopped = probablyExitedByItself
	}

	switch {
	case terminated.Reason == reasonUnknown || result.EndCause == runner.EndedByStop:
		return toldToStop
	case result.EndCause == runner.EndedByItself && spec.Lifecycle == nil && terminated.ExitCode != exitCodeKilled:
		// The runner saw no signal. That is not enough if a preStop hook may have ended the command without one, or if
		// the runner was killed during its uploads.
		return exitedByItself
	case isDeleted && terminated.FinishedAt.After(deletedAt):
		return toldToStop
	case pod.Status.Reason == reasonDeadlineExceeded:
		if terminated.FinishedAt.Time.Before(expiryTime(pod)) {
			return causeIfPodNotStopped
		}
		return toldToStop
	case wasReportedBeforeTeardown(pod, container):
		return causeIfPodNotStopped
	case wasStoppedByKubelet(pod):
		return toldToStop
	case terminated.Reason == reasonOOMKilled || failedToStart(terminated):
		return exitedByItself
	case isDeleted && terminated.FinishedAt.Time.Equal(deletedAt):
		return probablyToldToStop
	case isTornDown(pod) && (isDeleted || hasStorageLimit(pod)):
		return probablyToldToStop
	}
	return causeIfPodNotStopped
}

// wasReportedBeforeTeardown reports whether the kubelet saw a container's exit while the pod's sandbox was still up.
// If so, the kubelet was not stopping the pod. When it is, it reports nothing until the sandbox is down too.
func wasReportedBeforeTeardown(pod *corev1.Pod, container corev1.ContainerStatus) bool {
	sandbox := findCondition(pod, corev1.PodReadyToStartContainers)
	if sandbox == nil {
		return false
	}
	if sandbox.Status == corev1.ConditionTrue {
		return true
	}
	// The status in which the sandbox was up has been overwritten. But the exit made ContainersReady false, so that
	// condition has the time of the report, unless something else made it false first.
	ready := findCondition(pod, corev1.ContainersReady)
	if ready == nil || !ready.LastTransitionTime.Before(&sandbox.LastTransitionTime) {
		return false
	}
	allContainers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	isInitContainer := !slices.ContainsFunc(pod.Spec.Containers, containerNamed(container.Name))
	if isInitContainer || slices.ContainsFunc(allContainers, hasProbe) {
		return false
	}
	runsAlone := len(pod.Spec.Containers) == 1 && !slices.ContainsFunc(allContainers, isSidecar)
	return runsAlone || !ready.LastTransitionTime.Before(&container.State.Terminated.FinishedAt)
}

func hasProbe(container corev1.Container) bool {
	return container.ReadinessProbe != nil || container.StartupProbe != nil || container.LivenessProbe != nil
}

// isTornDown reports whether a pod's sandbox is down.
func isTornDown(pod *corev1.Pod) bool {
	return findConditionWithStatus(pod, corev1.PodReadyToStartContainers, corev1.ConditionFalse) != nil
}

// wasStoppedByKubelet reports whether the kubelet evicted a pod because the node was short of resources, preempted it,
// or stopped it for a graceful shutdown of the node.
func wasStoppedByKubelet(pod *corev1.Pod) bool {
	disruption := findDisruption(pod)
	return pod.Status.Reason == reasonEvicted ||
		disruption != nil && disruption.Reason == corev1.PodReasonTerminationByKubelet
}

// hasStorageLimit reports whether the kubelet may evict a pod for its own use of the disk.
func hasStorageLimit(pod *corev1.Pod) bool {
	hasLimit := func(container corev1.Container) bool {
		_, found := container.Resources.Limits[corev1.ResourceEphemeralStorage]
		return found
	}
	return slices.ContainsFunc(pod.Spec.Volumes, hasSizeLimit) ||
		slices.ContainsFunc(pod.Spec.Containers, hasLimit) ||
		slices.ContainsFunc(pod.Spec.InitContainers, hasLimit)
}

func hasSizeLimit(volume corev1.Volume) bool {
	return volume.EmptyDir != nil && volume.EmptyDir.SizeLimit != nil
}

// deletionTime returns the latest time at which a pod can have been deleted, and whether it was.
func deletionTime(pod *corev1.Pod) (time.Time, bool) {
	if pod.DeletionTimestamp == nil {
		return time.Time{}, false
	}
	// The deletionTimestamp is the end of the grace period.
	return pod.DeletionTimestamp.Add(-secondsToDuration(pod.DeletionGracePeriodSeconds)), true
}

// expiryTime returns the earliest time at which the kubelet can have begun to stop a pod for its activeDeadlineSeconds.
// Stop sets a deadline that is long past, which says nothing about that. But the kubelet first marks the containers as
// not ready, and that condition has a time.
func expiryTime(pod *corev1.Pod) time.Time {
	var deadline time.Time
	if startTime := pod.Status.StartTime; startTime != nil {
		deadline = startTime.Add(secondsToDuration(pod.Spec.ActiveDeadlineSeconds))
	}
	if ready := findCondition(pod, corev1.ContainersReady); ready != nil && ready.LastTransitionTime.After(deadline) {
		return ready.LastTransitionTime.Time
	}
	return deadline
}

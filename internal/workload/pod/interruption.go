package pod

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/internal/runner"
)

// A container that was told to stop has not succeeded, whatever its exit code. A pod's status does not say
// whether it was told. Its times have whole seconds, the time of a deletion moves forward when the kubelet
// completes that, and an eviction for passing a storage limit leaves no mark if the container exits with 0.
// This file weighs the evidence that there is.

// cause is why a container ended, as far as its pod shows.
type cause int

const (
	causeOwn cause = iota
	causeStop
	// For the last two, the pod's events decide if there are any.
	causeLikelyOwn
	causeLikelyStop
)

const (
	reasonEvicted          = "Evicted"
	reasonDeadlineExceeded = "DeadlineExceeded"
	reasonOOMKilled        = "OOMKilled"
	// reasonUnknown is what the container runtime says of a container that ran when its node went down.
	reasonUnknown = "Unknown"
)

// interrupted reports whether a container that has exited was told to stop, or lost its node, before that.
func interrupted(pod *corev1.Pod, container corev1.ContainerStatus) bool {
	shown := causeOf(pod, container)
	events := findCondition(pod, conditionStopEvent)
	if shown.isCertain() || events == nil || events.Status == corev1.ConditionUnknown {
		return shown == causeStop || shown == causeLikelyStop
	}
	return events.Status == corev1.ConditionTrue
}

func (c cause) isCertain() bool { return c == causeOwn || c == causeStop }

func causeOf(pod *corev1.Pod, container corev1.ContainerStatus) cause {
	end, spec := container.State.Terminated, containerSpec(pod, container.Name)
	report, _ := runner.DecodeResult(end.Message) // Without a report, its End is unknown.
	deletedAt, deleted := deletionTime(pod)
	switch {
	case end.Reason == reasonUnknown, report.EndCause == runner.EndedByStop:
		return causeStop
	// A preStop hook can end the command without a signal, and a runner may be killed during its transfers.
	case report.EndCause == runner.EndedByItself && spec.Lifecycle == nil && end.ExitCode != exitKilled:
		return causeOwn
	case deleted && end.FinishedAt.After(deletedAt):
		return causeStop
	case pod.Status.Reason == reasonDeadlineExceeded:
		if !end.FinishedAt.Time.Before(expiryTime(pod)) {
			return causeStop
		}
	case reportedBeforeTeardown(pod, container): // The pod was not being stopped, which leaves only the probes.
	case stoppedByKubelet(pod):
		return causeStop
	case end.Reason == reasonOOMKilled, failedToStart(end):
		return causeOwn
	case deleted && end.FinishedAt.Time.Equal(deletedAt), tornDown(pod) && (deleted || hasStorageLimit(pod)):
		return causeLikelyStop
	}
	if spec.LivenessProbe != nil || spec.StartupProbe != nil { // The kubelet stops a container that fails one.
		return causeLikelyOwn
	}
	return causeOwn
}

// reportedBeforeTeardown reports whether the kubelet saw a container's exit while the pod's sandbox was
// still up. When it stops a pod, it reports nothing until the containers and the sandbox are all down.
func reportedBeforeTeardown(pod *corev1.Pod, container corev1.ContainerStatus) bool {
	sandbox := findCondition(pod, corev1.PodReadyToStartContainers)
	if sandbox == nil || sandbox.Status == corev1.ConditionTrue {
		return sandbox != nil
	}
	// The earlier status is gone, but ContainersReady has its time, unless something else made that false.
	ready := findCondition(pod, corev1.ContainersReady)
	if ready == nil || !ready.LastTransitionTime.Before(&sandbox.LastTransitionTime) {
		return false
	}
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	if !slices.ContainsFunc(pod.Spec.Containers, named(container.Name)) || slices.ContainsFunc(all, hasProbe) {
		return false
	}
	alone := len(pod.Spec.Containers) == 1 && !slices.ContainsFunc(all, isSidecar)
	return alone || !ready.LastTransitionTime.Before(&container.State.Terminated.FinishedAt)
}

func hasProbe(container corev1.Container) bool {
	return container.ReadinessProbe != nil || container.StartupProbe != nil || container.LivenessProbe != nil
}

func tornDown(pod *corev1.Pod) bool {
	sandbox := findCondition(pod, corev1.PodReadyToStartContainers)
	return sandbox != nil && sandbox.Status == corev1.ConditionFalse
}

// stoppedByKubelet is true after an eviction for the node's resources, a preemption by the kubelet, and
// a graceful shutdown of the node.
func stoppedByKubelet(pod *corev1.Pod) bool {
	condition := disruption(pod)
	return pod.Status.Reason == reasonEvicted ||
		condition != nil && condition.Reason == corev1.PodReasonTerminationByKubelet
}

// hasStorageLimit reports whether the kubelet may evict a pod for its own use of the disk.
func hasStorageLimit(pod *corev1.Pod) bool {
	limited := func(container corev1.Container) bool {
		_, found := container.Resources.Limits[corev1.ResourceEphemeralStorage]
		return found
	}
	return slices.ContainsFunc(pod.Spec.Volumes, hasSizeLimit) ||
		slices.ContainsFunc(pod.Spec.Containers, limited) || slices.ContainsFunc(pod.Spec.InitContainers, limited)
}

func hasSizeLimit(volume corev1.Volume) bool {
	return volume.EmptyDir != nil && volume.EmptyDir.SizeLimit != nil
}

// deletionTime returns the latest time at which a pod can have been deleted, and whether it was.
func deletionTime(pod *corev1.Pod) (time.Time, bool) {
	if pod.DeletionTimestamp == nil {
		return time.Time{}, false
	}
	return pod.DeletionTimestamp.Add(-seconds(pod.DeletionGracePeriodSeconds)), true
}

// expiryTime returns the earliest time at which the kubelet can have begun to stop a pod for its deadline.
// It first marks the containers as not ready, which dates a deadline that was set in the past.
func expiryTime(pod *corev1.Pod) time.Time {
	var at time.Time
	if started := pod.Status.StartTime; started != nil {
		at = started.Add(seconds(pod.Spec.ActiveDeadlineSeconds))
	}
	if ready := findCondition(pod, corev1.ContainersReady); ready != nil && ready.LastTransitionTime.After(at) {
		return ready.LastTransitionTime.Time
	}
	return at
}

func seconds(count *int64) time.Duration { return time.Duration(ptr.Deref(count, 0)) * time.Second }

func findCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

func containerSpec(pod *corev1.Pod, name string) corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		if i := slices.IndexFunc(containers, named(name)); i >= 0 {
			return containers[i]
		}
	}
	return corev1.Container{}
}

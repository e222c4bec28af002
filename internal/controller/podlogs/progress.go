package podlogs

import (
	"encoding/json"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"windlass.dev/windlass/api/v1alpha1"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// progress says how far a pod has come. It grows when a container starts or ends, and when the pod is deleted.
// Logs that were archived at some progress need not be archived again until it has grown.
type progress int

const (
	// notStarted is the progress of a pod that has no log yet.
	notStarted progress = 0
	// finished is the progress of a pod whose logs cannot grow.
	finished progress = math.MaxInt
)

func progressOf(pod *corev1.Pod) progress {
	// A container counts 1 while it runs and 2 once it has ended, so the sum never goes down.
	running, ended := 0, 0
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.State.Running != nil {
			running++
		}
		if status.State.Terminated != nil {
			ended++
		}
	}
	if podworkload.IsTerminal(pod) || ended == len(pod.Spec.InitContainers)+len(pod.Spec.Containers) {
		return finished
	}
	if running+ended == 0 {
		return notStarted
	}
	current := progress(running + 2*ended)
	if pod.DeletionTimestamp != nil {
		current++
	}
	return current
}

// isUrgent reports whether a pod's logs should be archived at once: its work is over, or it is being deleted.
func isUrgent(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || podworkload.HasStopped(pod)
}

// runningStep returns the name of the step that is running in a pod, or "".
func runningStep(pod *corev1.Pod) string {
	for _, step := range podworkload.StepNames(pod) {
		if podworkload.StepState(pod, step).Running != nil {
			return step
		}
	}
	return ""
}

// destinationOf returns where a pod's logs are to be archived. It returns false if the pod does not ask for that, has
// had its finalizer removed, or has no node and so no logs.
func destinationOf(pod *corev1.Pod) (destination v1alpha1.StorageScope, found bool) {
	if pod.Spec.NodeName == "" || !controllerutil.ContainsFinalizer(pod, v1alpha1.FinalizerOutcome) {
		return destination, false
	}
	err := json.Unmarshal([]byte(pod.Annotations[v1alpha1.AnnotationLogs]), &destination)
	return destination, err == nil
}

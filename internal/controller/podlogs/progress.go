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
	reached := progress(running + 2*ended)
	if pod.DeletionTimestamp != nil {
		reached++
	}
	return reached
}

// urgent reports whether a pod's logs should be archived at once: its work is over, or it is being deleted.
func urgent(pod *corev1.Pod) bool {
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

// destination returns where a pod's logs are to be archived. It reports false if they are not to be, if the pod has
// been released, or if it has no node and so no logs.
func destination(pod *corev1.Pod) (v1alpha1.StorageScope, bool) {
	var shelf v1alpha1.StorageScope
	if pod.Spec.NodeName == "" || !controllerutil.ContainsFinalizer(pod, v1alpha1.FinalizerOutcome) {
		return shelf, false
	}
	err := json.Unmarshal([]byte(pod.Annotations[v1alpha1.AnnotationLogs]), &shelf)
	return shelf, err == nil
}

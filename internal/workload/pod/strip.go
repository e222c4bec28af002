package pod

import (
	"reflect"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
)

// keptAnnotations are those that are read from cached pods.
var keptAnnotations = []string{
	v1alpha1.AnnotationHeld,
	v1alpha1.AnnotationSteps,
	v1alpha1.AnnotationLogs,
	v1alpha1.AnnotationOwner,
	gateClosedAnnotation,
}

// Strip drops what Windlass does not read of a pod, before it is cached.
func Strip(pod *corev1.Pod) {
	var kept map[string]string
	for _, key := range keptAnnotations {
		if value := pod.Annotations[key]; value != "" {
			kept = labels.Merge(kept, labels.Set{key: value})
		}
	}
	pod.ManagedFields, pod.Annotations = nil, kept
	containers := make([]corev1.Container, len(pod.Spec.Containers))
	for i, container := range pod.Spec.Containers {
		containers[i] = stripContainer(container)
		containers[i].Image = container.Image
	}
	var inits []corev1.Container
	for _, container := range pod.Spec.InitContainers {
		inits = append(inits, stripContainer(container))
	}
	volumes := outsideVolumes(pod.Spec.Volumes)
	if i := slices.IndexFunc(pod.Spec.Volumes, hasSizeLimit); i >= 0 {
		volumes = append(volumes, pod.Spec.Volumes[i])
	}
	pod.Spec = corev1.PodSpec{
		InitContainers:                inits,
		Volumes:                       volumes,
		Containers:                    containers,
		NodeName:                      pod.Spec.NodeName,
		ActiveDeadlineSeconds:         pod.Spec.ActiveDeadlineSeconds,
		TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i, status := range statuses {
			statuses[i] = corev1.ContainerStatus{Name: status.Name, State: status.State, LastTerminationState: status.LastTerminationState, Started: status.Started}
		}
	}
}

// stripContainer keeps what shows in which ways the kubelet may stop a container.
func stripContainer(container corev1.Container) corev1.Container {
	kept := corev1.Container{
		Name:           container.Name,
		RestartPolicy:  container.RestartPolicy,
		Lifecycle:      presence(container.Lifecycle),
		LivenessProbe:  presence(container.LivenessProbe),
		ReadinessProbe: presence(container.ReadinessProbe),
		StartupProbe:   presence(container.StartupProbe),
	}
	if limit, found := container.Resources.Limits[corev1.ResourceEphemeralStorage]; found {
		kept.Resources.Limits = corev1.ResourceList{corev1.ResourceEphemeralStorage: limit}
	}
	return kept
}

// presence keeps of a field only whether it is set.
func presence[T any](field *T) *T {
	if field == nil {
		return nil
	}
	return new(T)
}

// Compactor strips pods for a cache, where nothing changes them, and lets each share with the one before
// what they have in common. For the pods of a loop that is much of their memory.
type Compactor struct{ last atomic.Pointer[corev1.Pod] }

// Compact takes over a pod.
func (c *Compactor) Compact(pod *corev1.Pod) {
	Strip(pod)
	// A relist brings a pod here twice, and even an idle delete counts as a write to a map that is shared by then.
	if pod.Labels[v1alpha1.LabelItem] != "" {
		delete(pod.Labels, v1alpha1.LabelItem)
	}
	if last := c.last.Load(); last != nil {
		share(&pod.Labels, last.Labels)
		share(&pod.Finalizers, last.Finalizers)
		share(&pod.OwnerReferences, last.OwnerReferences)
		share(&pod.Spec.Containers, last.Spec.Containers)
		share(&pod.Spec.InitContainers, last.Spec.InitContainers)
	}
	c.last.Store(pod)
}

func share[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}

package podpatch

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// ContainersIn returns the containers and init containers that the `patch` of some pod settings names.
// The settings may be nil. Mistakes in the patch are ignored, since the compiler reports them.
func ContainersIn(settings *v1alpha1.PodSettings) []corev1.Container {
	if settings == nil || settings.Patch == nil {
		return nil
	}
	patch, _, _ := Read(*settings.Patch, nil)
	return slices.Concat(patch.Spec.InitContainers, patch.Spec.Containers)
}

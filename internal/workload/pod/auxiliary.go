package pod

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/expr"
)

// Auxiliary containers are the `initContainers` and `sidecars` of a `pod` block. Both become init containers of the
// pod. A sidecar is one with the restart policy Always.

// addAuxiliaryContainers adds the init containers and sidecars of a block. One that has the name of an earlier block's
// replaces it.
func (a layerApplier) addAuxiliaryContainers(layer effective.PodLayer, blockPath *field.Path) error {
	// Forget the containers that an earlier patch has deleted, since a later patch may reuse their names.
	for name := range a.auxiliary {
		if !slices.ContainsFunc(a.pod.Spec.InitContainers, containerNamed(name)) {
			delete(a.auxiliary, name)
			a.tracker.RecordScript(name, "")
		}
	}
	for i, initContainer := range layer.InitContainers {
		containerPath := blockPath.Child("initContainers").Index(i)
		if err := a.addAuxiliaryContainer(initContainer, containerPath, layer.Vars, nil); err != nil {
			return err
		}
	}
	for i, sidecar := range layer.Sidecars {
		containerPath := blockPath.Child("sidecars").Index(i)
		restartPolicy := new(corev1.ContainerRestartPolicyAlways)
		if err := a.addAuxiliaryContainer(sidecar, containerPath, layer.Vars, restartPolicy); err != nil {
			return err
		}
	}
	return nil
}

func (a layerApplier) addAuxiliaryContainer(
	auxiliary v1alpha1.AuxiliaryContainer, containerPath *field.Path, vars expr.Vars,
	restartPolicy *corev1.ContainerRestartPolicy,
) error {
	rendered, err := renderContainer(auxiliary.Name, &auxiliary.Container, containerPath, vars, a.tracker)
	if err != nil {
		return err
	}
	container, err := toCoreContainer(rendered, containerPath)
	if err != nil {
		return err
	}
	container.RestartPolicy = restartPolicy
	a.pod.Spec.InitContainers = insertInitContainer(a.pod.Spec.InitContainers, container)

	auxiliary.Container = *rendered
	a.auxiliary[auxiliary.Name] = auxiliary
	a.tracker.RecordScript(auxiliary.Name, rendered.Script)
	return nil
}

// insertInitContainer puts a container in the place of the one with its name, or else after the others of its sort.
// Plain init containers come before sidecars, so that they can prepare files for them.
func insertInitContainer(containers []corev1.Container, container corev1.Container) []corev1.Container {
	if i := slices.IndexFunc(containers, containerNamed(container.Name)); i >= 0 {
		if isSidecar(containers[i]) == isSidecar(container) {
			return slices.Replace(containers, i, i+1, container)
		}
		containers = slices.Delete(containers, i, i+1)
	}
	if firstSidecar := slices.IndexFunc(containers, isSidecar); firstSidecar >= 0 && !isSidecar(container) {
		return slices.Insert(containers, firstSidecar, container)
	}
	return append(containers, container)
}

func isSidecar(container corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// finishAuxiliaryContainers adds their scripts, and the mounts that they mirror from the main container.
// Call it after all the patches, which may change those mounts, and before Windlass adds mounts of its own.
func (a layerApplier) finishAuxiliaryContainers() {
	for i := range a.pod.Spec.InitContainers {
		container := &a.pod.Spec.InitContainers[i]
		auxiliary := a.auxiliary[container.Name]
		if auxiliary.MirrorVolumeMounts {
			addMountsAtFreePaths(container, a.pod.Spec.Containers[0].VolumeMounts)
		}
		if auxiliary.Script != "" {
			addScript(a.pod, container, auxiliary.Script, "-init-"+strconv.Itoa(i))
		}
	}
}

// addMountsAtFreePaths gives a container each of some mounts, unless it has one at that path already.
func addMountsAtFreePaths(container *corev1.Container, mounts []corev1.VolumeMount) {
	for _, mount := range mounts {
		hasSamePath := func(other corev1.VolumeMount) bool { return other.MountPath == mount.MountPath }
		if !slices.ContainsFunc(container.VolumeMounts, hasSamePath) {
			container.VolumeMounts = append(container.VolumeMounts, mount)
		}
	}
}

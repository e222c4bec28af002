package pod

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/interpolate"
)

// companions holds, by name, the rendered init containers and sidecars of a pod's blocks. Their
// scripts and mirrored mounts are added last, when the patches have had their say.
type companions map[string]v1alpha1.AuxiliaryContainer

// add lays a block's companions over those of the blocks before it.
func (all companions) add(spec *corev1.PodSpec, layer effective.PodLayer, trail *interpolate.Tracker) error {
	if layer.PodSettings == nil {
		return nil
	}
	for name := range all {
		// A patch has deleted it, and another may give its name to something else.
		if !slices.ContainsFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == name }) {
			delete(all, name)
			trail.RecordScript(name, "")
		}
	}
	path := field.NewPath("pod")
	if layer.IsDefaults {
		path = field.NewPath("defaults", "pod")
	}
	for i, companion := range slices.Concat(layer.InitContainers, layer.Sidecars) {
		at, policy := path.Child("initContainers").Index(i), (*corev1.ContainerRestartPolicy)(nil)
		if first := len(layer.InitContainers); i >= first {
			at, policy = path.Child("sidecars").Index(i-first), new(corev1.ContainerRestartPolicyAlways)
		}
		rendered, err := render(companion.Name, at, &companion.Container, layer.Vars, trail)
		if err != nil {
			return err
		}
		container, err := convert(rendered, at)
		if err != nil {
			return err
		}
		container.RestartPolicy, companion.Container = policy, *rendered
		spec.InitContainers, all[companion.Name] = place(spec.InitContainers, container), companion
		trail.RecordScript(companion.Name, rendered.Script)
	}
	return nil
}

// place puts a container in the place of its namesake, or else after the others of its kind. Init
// containers come before sidecars, so that they can prepare for them.
func place(list []corev1.Container, container corev1.Container) []corev1.Container {
	if i := slices.IndexFunc(list, func(c corev1.Container) bool { return c.Name == container.Name }); i >= 0 {
		if isSidecar(list[i]) == isSidecar(container) {
			return slices.Replace(list, i, i+1, container)
		}
		list = slices.Delete(list, i, i+1)
	}
	if first := slices.IndexFunc(list, isSidecar); first >= 0 && !isSidecar(container) {
		return slices.Insert(list, first, container)
	}
	return append(list, container)
}

func isSidecar(container corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// finish gives the companions their mirrored mounts and their scripts. It must come before Windlass
// adds mounts to the main container.
func (all companions) finish(pod *corev1.Pod) {
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		written := all[container.Name]
		for _, mount := range pod.Spec.Containers[0].VolumeMounts {
			taken := slices.ContainsFunc(container.VolumeMounts, func(own corev1.VolumeMount) bool { return own.MountPath == mount.MountPath })
			if written.MirrorVolumeMounts && !taken {
				container.VolumeMounts = append(container.VolumeMounts, mount)
			}
		}
		if written.Script != "" {
			runScript(pod, container, written.Script, "-init-"+strconv.Itoa(i))
		}
	}
}

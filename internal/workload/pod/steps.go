package pod

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/podenv"
)

const workspaceDir = MountRoot + "/workspace"

// draftSteps returns a pod in which the last step is the first container, and the others are the last
// init containers, which the kubelet runs in order. Each step is drafted as a main container, so the
// pod blocks mean to it what they mean to a `container`.
func draftSteps(launch attempt.Launch) (pod *corev1.Pod, err error) {
	var (
		mount       = corev1.VolumeMount{Name: "windlass-workspace", MountPath: workspaceDir}
		volumes     = []corev1.Volume{{Name: mount.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		annotations = map[string]string{}
		steps       []corev1.Container
		companions  []corev1.Container
		order       []string
	)
	for i := range launch.Work.Steps {
		written, at := &launch.Work.Steps[i], field.NewPath("steps").Index(i)
		if pod, err = draft(launch, written, at, "-"+strconv.Itoa(i)); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers[1:]), named(written.Name)) {
			return nil, fmt.Errorf("%s: the pod block has a container named %s too: rename one, or patch %s, which stands for every step",
				at.Child("name"), written.Name, v1alpha1.MainContainer)
		}
		keepMounts(pod.Spec.InitContainers, companions)
		companions = pod.Spec.InitContainers
		step := pod.Spec.Containers[0]
		step.Name = written.Name
		step.Env = slices.Insert(step.Env, 0, corev1.EnvVar{Name: podenv.Workspace, Value: workspaceDir})
		step.VolumeMounts = append(step.VolumeMounts, mount)
		steps, order = append(steps, step), append(order, step.Name)
		maps.Copy(annotations, pod.Annotations)
		for _, volume := range pod.Spec.Volumes {
			if !slices.ContainsFunc(volumes, func(other corev1.Volume) bool { return other.Name == volume.Name }) {
				volumes = append(volumes, volume)
			}
		}
	}
	last := len(steps) - 1
	for _, step := range steps[:last] {
		// A patch may have given these, which an init container cannot have.
		step.Lifecycle, step.LivenessProbe, step.ReadinessProbe, step.StartupProbe = nil, nil, nil, nil
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, step)
	}
	annotations[v1alpha1.AnnotationSteps] = strings.Join(order, ",")
	pod.Annotations, pod.Spec.Volumes, pod.Spec.Containers[0] = annotations, volumes, steps[last]
	return pod, nil
}

// keepMounts gives containers the mounts that they mirrored from the steps before. At one path, the later step's wins.
func keepMounts(containers, before []corev1.Container) {
	for i := range before {
		own := &containers[i].VolumeMounts
		for _, mount := range before[i].VolumeMounts {
			if !slices.ContainsFunc(*own, func(other corev1.VolumeMount) bool { return other.MountPath == mount.MountPath }) {
				*own = append(*own, mount)
			}
		}
	}
}

func named(name string) func(corev1.Container) bool {
	return func(container corev1.Container) bool { return container.Name == name }
}

// StepNames names the containers that do a stage's work, in order. For a `container`, that is the main one.
func StepNames(pod *corev1.Pod) []string {
	if list := pod.Annotations[v1alpha1.AnnotationSteps]; list != "" {
		return strings.Split(list, ",")
	}
	return []string{v1alpha1.MainContainer}
}

// stepContainers returns those containers of a pod that has been drafted.
func stepContainers(pod *corev1.Pod) (steps []*corev1.Container) {
	order := StepNames(pod)
	for _, name := range order[:len(order)-1] {
		steps = append(steps, &pod.Spec.InitContainers[slices.IndexFunc(pod.Spec.InitContainers, named(name))])
	}
	return append(steps, &pod.Spec.Containers[0])
}

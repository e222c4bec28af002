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

const (
	workspaceVolume = "windlass-workspace"
	workspaceDir    = MountRoot + "/workspace"
)

// buildStepsPod returns the pod of a `steps` workload. The last step is the pod's first container. The other steps
// are its last init containers, which the kubelet runs in order.
//
// Each step is first built as the main container of a pod of its own, so that the `pod` blocks apply to it exactly as
// they do to a `container`. The steps are then collected in the last of those pods.
func buildStepsPod(launch attempt.Launch) (*corev1.Pod, error) {
	var (
		pod         *corev1.Pod
		steps       []corev1.Container
		stepNames   []string
		volumes     = []corev1.Volume{emptyDirVolume(workspaceVolume)}
		annotations = map[string]string{}
	)
	for i := range launch.Work.Steps {
		stepPod, err := buildPodOfStep(launch, i)
		if err != nil {
			return nil, err
		}
		// An auxiliary container mirrors the mounts of all the steps. At the same path, the later step's wins.
		if pod != nil {
			for j, earlier := range pod.Spec.InitContainers {
				addMountsAtFreePaths(&stepPod.Spec.InitContainers[j], earlier.VolumeMounts)
			}
		}
		pod = stepPod
		steps = append(steps, pod.Spec.Containers[0])
		stepNames = append(stepNames, pod.Spec.Containers[0].Name)
		maps.Copy(annotations, pod.Annotations)
		for _, volume := range pod.Spec.Volumes {
			if !slices.ContainsFunc(volumes, volumeNamed(volume.Name)) {
				volumes = append(volumes, volume)
			}
		}
	}
	for _, step := range steps[:len(steps)-1] {
		// A patch may have set these fields, which an init container cannot have.
		step.Lifecycle, step.LivenessProbe, step.ReadinessProbe, step.StartupProbe = nil, nil, nil, nil
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, step)
	}
	annotations[v1alpha1.AnnotationSteps] = strings.Join(stepNames, ",")
	pod.Annotations = annotations
	pod.Spec.Volumes = volumes
	return pod, nil
}

// buildPodOfStep returns a pod whose first container is one of the steps, with its own name and the workspace.
func buildPodOfStep(launch attempt.Launch, index int) (*corev1.Pod, error) {
	step := &launch.Work.Steps[index]
	stepPath := field.NewPath("steps").Index(index)
	pod, err := buildContainerPod(launch, step, stepPath, "-"+strconv.Itoa(index))
	if err != nil {
		return nil, err
	}
	otherContainers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers[1:])
	if slices.ContainsFunc(otherContainers, containerNamed(step.Name)) {
		return nil, fmt.Errorf(
			"%s: the pod block has a container named %s too: rename one, or patch %s, which stands for every step",
			stepPath.Child("name"), step.Name, v1alpha1.MainContainer)
	}
	container := &pod.Spec.Containers[0]
	container.Name = step.Name
	container.Env = slices.Insert(container.Env, 0, corev1.EnvVar{Name: podenv.Workspace, Value: workspaceDir})
	workspaceMount := corev1.VolumeMount{Name: workspaceVolume, MountPath: workspaceDir}
	container.VolumeMounts = append(container.VolumeMounts, workspaceMount)
	return pod, nil
}

// StepNames returns the names of the containers that do a stage's work, in the order in which they run.
// A `container` workload has one step, which is the main container.
func StepNames(pod *corev1.Pod) []string {
	if list := pod.Annotations[v1alpha1.AnnotationSteps]; list != "" {
		return strings.Split(list, ",")
	}
	return []string{v1alpha1.MainContainer}
}

// stepContainers returns pointers to the containers that StepNames names, in a pod that is being built.
func stepContainers(pod *corev1.Pod) []*corev1.Container {
	var steps []*corev1.Container
	stepNames := StepNames(pod)
	for _, name := range stepNames[:len(stepNames)-1] {
		i := slices.IndexFunc(pod.Spec.InitContainers, containerNamed(name))
		steps = append(steps, &pod.Spec.InitContainers[i])
	}
	return append(steps, &pod.Spec.Containers[0])
}

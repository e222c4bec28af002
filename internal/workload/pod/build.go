package pod

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/podpatch"
	"windlass.dev/windlass/internal/workload"
)

// MountRoot is the folder under which Windlass mounts all that it adds to a container.
const MountRoot = podpatch.ReservedDir

const (
	scriptAnnotation = "windlass.dev/script"
	scriptDir        = MountRoot + "/script"
	scriptFile       = "main"
	scriptVolume     = "windlass-script"

	// gracePeriodSeconds is shorter than Kubernetes' default of 30. A shell or a sleep ignores SIGTERM when it is a
	// container's first process, so most steps that are stopped use the whole period.
	gracePeriodSeconds = 10
)

// Build returns the pod of a launch, with its expressions rendered. It makes no request to the API server or to a
// registry, so a container for which LacksCommand is true still needs its image's entrypoint.
func Build(launch attempt.Launch, image Image) (pod *corev1.Pod, err error) {
	launch = withPodName(launch)
	work := launch.Work
	switch {
	case work.Resource != nil:
		pod, err = buildResourcePod(launch, image)
		if err != nil {
			return nil, err
		}
		return pod, fitImage(pod, image)
	case work.Steps != nil:
		pod, err = buildStepsPod(launch)
	default:
		pod, err = buildContainerPod(launch, kinds.Container(work), field.NewPath(string(work.WorkloadKind())), "")
	}
	if err == nil && kinds.MovesFiles(work) {
		err = addRunner(pod, launch, image)
	}
	return pod, err
}

// withPodName returns a copy of a launch whose expressions can read `pod.name`.
func withPodName(launch attempt.Launch) attempt.Launch {
	name := launch.Name()
	launch.Vars = launch.Vars.WithPod(name)
	launch.PodLayers = slices.Clone(launch.PodLayers)
	for i := range launch.PodLayers {
		launch.PodLayers[i].Vars = launch.PodLayers[i].Vars.WithPod(name)
	}
	return launch
}

// buildContainerPod returns a pod that runs one container, without the runner. Errors name the container's fields
// under containerPath. The suffix keeps the volume of its script apart from those of other steps.
func buildContainerPod(
	launch attempt.Launch, container *v1alpha1.Container, containerPath *field.Path, scriptSuffix string,
) (*corev1.Pod, error) {
	tracker := newTrackerIfPatched(launch.PodLayers)
	rendered, err := renderContainer(v1alpha1.MainContainer, container, containerPath, launch.Vars, tracker)
	if err != nil {
		return nil, err
	}
	main, err := toCoreContainer(rendered, containerPath)
	if err != nil {
		return nil, err
	}

	pod := newBasePod(launch)
	applier := newLayerApplier(pod, tracker)
	hasCommand := container.Script != "" || len(container.Command) > 0
	if err := applier.applyAll(launch.PodLayers, main, hasCommand); err != nil {
		return nil, err
	}
	if err := tracker.Check(&pod.Spec, rendered.Script); err != nil {
		return nil, err
	}
	if err := addMountedVolumes(&pod.Spec, launch.Spec.Origin.Volumes); err != nil {
		return nil, err
	}
	applier.finishAuxiliaryContainers()
	addTraceParent(&pod.Spec.Containers[0], launch.TraceParent)
	if container.Script != "" {
		addScript(pod, &pod.Spec.Containers[0], rendered.Script, scriptSuffix)
	}
	return pod, nil
}

// newBasePod returns a pod with the settings that every step's pod has, and an empty main container.
func newBasePod(launch attempt.Launch) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: launch.ObjectMeta(),
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{{Name: v1alpha1.MainContainer}},
			RestartPolicy:                 corev1.RestartPolicyNever,
			ServiceAccountName:            launch.Spec.ServiceAccountName,
			TerminationGracePeriodSeconds: new(int64(gracePeriodSeconds)),
		},
	}
	if launch.Work.Checkpoint.IsOn() {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(checkpointGracePeriodSeconds))
	}
	pod.Labels[v1alpha1.LabelComponent] = v1alpha1.ComponentStep
	pod.Labels[v1alpha1.LabelExcludeFromBackup] = "true"
	// The pod may outlast its Stage, so it records its permits and its place for logs itself.
	if len(launch.HeldPermits) > 0 {
		permits, _ := json.Marshal(launch.HeldPermits) // Strings and numbers always encode.
		pod.Annotations[v1alpha1.AnnotationHeld] = string(permits)
	}
	if workload.ShouldArchiveLogs(launch.Spec) {
		storage, _ := json.Marshal(launch.Storage) // Strings always encode.
		pod.Annotations[v1alpha1.AnnotationLogs] = string(storage)
	}
	return pod
}

// addTraceParent adds the variable with the trace context, unless the user has set it.
func addTraceParent(container *corev1.Container, traceParent string) {
	const name = "TRACEPARENT"
	isTraceParent := func(variable corev1.EnvVar) bool { return variable.Name == name }
	if traceParent != "" && !slices.ContainsFunc(container.Env, isTraceParent) {
		container.Env = slices.Insert(container.Env, 0, corev1.EnvVar{Name: name, Value: traceParent})
	}
}

// renderContainer returns a copy of a container with a new name and its expressions rendered, and the first error.
// It goes on after an error, so that all the large values that the container reads are fetched at once.
func renderContainer(
	name string, container *v1alpha1.Container, containerPath *field.Path, vars expr.Vars, tracker *interpolate.Tracker,
) (*v1alpha1.Container, error) {
	var firstErr error
	renderField := func(fieldPath *field.Path, text string, usage interpolate.Usage) string {
		guards := tracker.Guards(fieldPath, text)
		if usage.Language != interpolate.NotCode {
			guards = append(guards, expr.GuardCode)
		}
		render := vars.Render
		if usage.Expanded {
			render = vars.RenderForKubelet
		}
		result, err := render(text, guards...)
		if err == nil {
			err = interpolate.CheckProcessString(result, usage)
		}
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", fieldPath, err)
		}
		return result
	}
	rendered := container.DeepCopy()
	rendered.Name = name
	interpolate.WalkContainer(rendered, containerPath, renderField)
	tracker.RecordContainer(rendered, containerPath)
	return rendered, firstErr
}

// toCoreContainer converts a rendered container to Kubernetes' type. It goes through JSON, in which the two types have
// the same fields.
func toCoreContainer(rendered *v1alpha1.Container, containerPath *field.Path) (corev1.Container, error) {
	var container corev1.Container
	encoded, err := json.Marshal(rendered)
	if err != nil {
		return container, err
	}
	// Only a quantity can fail to decode. Windlass's type has it as a string, since it may be an expression.
	if err := json.Unmarshal(encoded, &container); err != nil {
		return container, fmt.Errorf("%s: %w", containerPath.Child("resources"), err)
	}
	return container, nil
}

// addScript makes a container run a script. The default shell gets the script as an argument. Any other interpreter
// gets a file, which the kubelet writes from an annotation, so the pod needs no extra container. The suffix keeps that
// annotation and its volume apart from those of other containers.
func addScript(pod *corev1.Pod, container *corev1.Container, script, suffix string) {
	if shebang := interpolate.ParseShebang(script); shebang != nil {
		container.Command = escapeForKubelet(shebang)
	}
	if len(container.Command) == 0 {
		container.Command = []string{"sh", "-e", "-c", expr.DoubleDollars(script), "sh"}
		return
	}
	annotation := scriptAnnotation + suffix
	pod.Annotations[annotation] = script

	volume := corev1.Volume{Name: scriptVolume + suffix}
	volume.DownwardAPI = &corev1.DownwardAPIVolumeSource{
		DefaultMode: new(int32(0o555)),
		Items:       []corev1.DownwardAPIVolumeFile{fileFromAnnotation(scriptFile, annotation)},
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)

	mount := corev1.VolumeMount{Name: volume.Name, MountPath: scriptDir, ReadOnly: true}
	container.VolumeMounts = append(container.VolumeMounts, mount)
	container.Command = append(slices.Clip(container.Command), path.Join(scriptDir, scriptFile))
}

// fileFromAnnotation returns a file that the kubelet writes from one of the pod's annotations. Unlike an argument or a
// variable, such a file is not searched for $(VAR).
func fileFromAnnotation(fileName, annotation string) corev1.DownwardAPIVolumeFile {
	return corev1.DownwardAPIVolumeFile{
		Path:     fileName,
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotation + "']"},
	}
}

// escapeForKubelet escapes the words of a command, so that the kubelet's expansion of $(VAR) gives them back unchanged.
func escapeForKubelet(words []string) []string {
	escaped := make([]string, len(words))
	for i, word := range words {
		escaped[i] = expr.DoubleDollars(word)
	}
	return escaped
}

// containerNamed returns a predicate for the functions of package slices.
func containerNamed(name string) func(corev1.Container) bool {
	return func(container corev1.Container) bool { return container.Name == name }
}

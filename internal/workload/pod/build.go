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

// MountRoot is the folder under which Windlass mounts what it adds to a container.
const MountRoot = podpatch.ReservedDir

const (
	scriptAnnotation = "windlass.dev/script"
	scriptDir        = MountRoot + "/script"
	scriptName       = "main"

	// gracePeriod is shorter than Kubernetes' 30s because a shell or a sleep that is a container's
	// first process ignores SIGTERM, so most stopped steps use all of it.
	gracePeriod = 10
)

// Build returns the pod of a launch, with its expressions rendered. A container that LacksCommand
// has yet to be given its image's entrypoint.
func Build(launch attempt.Launch, image Image) (pod *corev1.Pod, err error) {
	spec, name := launch.Work, launch.ObjectMeta().Name
	launch.Vars, launch.PodLayers = launch.Vars.WithPod(name), slices.Clone(launch.PodLayers)
	for i := range launch.PodLayers {
		launch.PodLayers[i].Vars = launch.PodLayers[i].Vars.WithPod(name)
	}
	if spec.Resource != nil {
		return buildResource(launch, image)
	}
	if spec.Steps != nil {
		pod, err = draftSteps(launch)
	} else {
		pod, err = draft(launch, kinds.Container(spec), field.NewPath(string(spec.WorkloadKind())), "")
	}
	if err == nil && kinds.MovesFiles(spec) {
		err = addRunner(pod, launch, image)
	}
	return pod, err
}

// draft returns a pod whose main container is the one written at root, without the runner. The
// suffix keeps its script's file apart from those of other steps.
func draft(launch attempt.Launch, written *v1alpha1.Container, root *field.Path, suffix string) (*corev1.Pod, error) {
	trail := newTrail(launch.PodLayers)
	rendered, err := render(v1alpha1.MainContainer, root, written, launch.Vars, trail)
	if err != nil {
		return nil, err
	}
	container, err := convert(rendered, root)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: launch.ObjectMeta(), Spec: corev1.PodSpec{
		Containers:                    []corev1.Container{container},
		RestartPolicy:                 corev1.RestartPolicyNever,
		ServiceAccountName:            launch.Spec.ServiceAccountName,
		TerminationGracePeriodSeconds: new(int64(gracePeriod)),
	}}
	pod.Labels[v1alpha1.LabelComponent] = v1alpha1.ComponentStep
	pod.Labels[v1alpha1.LabelExcludeFromBackup] = "true"
	if len(launch.HeldPermits) > 0 {
		held, _ := json.Marshal(launch.HeldPermits) // strings and numbers always encode
		pod.Annotations[v1alpha1.AnnotationHeld] = string(held)
	}
	if workload.ShouldArchiveLogs(launch.Spec) {
		where, _ := json.Marshal(launch.Storage) // strings always encode
		pod.Annotations[v1alpha1.AnnotationLogs] = string(where)
	}
	beside := companions{}
	if err := applyLayers(pod, launch.PodLayers, written, beside, trail); err != nil {
		return nil, err
	}
	if err := trail.Check(&pod.Spec, rendered.Script); err != nil {
		return nil, err
	}
	if err := addVolumes(&pod.Spec, launch.Spec.Origin.Volumes); err != nil {
		return nil, err
	}
	beside.finish(pod)
	addTraceParent(&pod.Spec.Containers[0], launch.TraceParent)
	if written.Script != "" {
		runScript(pod, &pod.Spec.Containers[0], rendered.Script, suffix)
	}
	return pod, nil
}

// addTraceParent leaves a variable that the user has set as it is.
func addTraceParent(container *corev1.Container, value string) {
	const name = "TRACEPARENT"
	if value != "" && !slices.ContainsFunc(container.Env, func(set corev1.EnvVar) bool { return set.Name == name }) {
		container.Env = slices.Insert(container.Env, 0, corev1.EnvVar{Name: name, Value: value})
	}
}

func render(name string, root *field.Path, container *v1alpha1.Container, vars expr.Vars, trail *interpolate.Tracker) (*v1alpha1.Container, error) {
	rendered := container.DeepCopy()
	rendered.Name = name
	var first error
	interpolate.WalkContainer(rendered, root, func(at *field.Path, text string, use interpolate.Usage) string {
		guards := trail.Guards(at, text)
		if use.Language != interpolate.NotCode {
			guards = append(guards, expr.GuardCode)
		}
		render := vars.Render
		if use.Expanded {
			render = vars.RenderForKubelet
		}
		result, err := render(text, guards...)
		if err == nil {
			err = interpolate.CheckProcessString(result, use)
		}
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", at, err)
		}
		return result
	})
	trail.RecordContainer(rendered, root)
	return rendered, first
}

// convert goes through JSON, in which the two kinds of container have the same fields.
func convert(rendered *v1alpha1.Container, root *field.Path) (container corev1.Container, err error) {
	data, err := json.Marshal(rendered)
	if err != nil {
		return container, err
	}
	if err := json.Unmarshal(data, &container); err != nil {
		return container, fmt.Errorf("%s: %w", root.Child("resources"), err)
	}
	return container, nil
}

// runScript makes a container run a script. The default shell takes it as an argument. Any
// other interpreter gets a file, which the kubelet writes from an annotation, so that no container
// has to be added. The suffix tells that annotation and its volume from those of other containers.
func runScript(pod *corev1.Pod, container *corev1.Container, script, suffix string) {
	if shebang := interpolate.ParseShebang(script); shebang != nil {
		container.Command = literally(shebang)
	}
	if len(container.Command) == 0 {
		container.Command = []string{"sh", "-e", "-c", expr.DoubleDollars(script), "sh"}
		return
	}
	volume, annotation := "windlass-script"+suffix, scriptAnnotation+suffix
	container.Command = append(slices.Clip(container.Command), path.Join(scriptDir, scriptName))
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: scriptDir, ReadOnly: true})
	pod.Annotations[annotation] = script
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
		DownwardAPI: &corev1.DownwardAPIVolumeSource{
			DefaultMode: new(int32(0o555)),
			Items: []corev1.DownwardAPIVolumeFile{{
				Path:     scriptName,
				FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotation + "']"},
			}},
		},
	}})
}

// literally returns words that the kubelet's expansion leaves as they are.
func literally(words []string) []string {
	escaped := make([]string, len(words))
	for i, word := range words {
		escaped[i] = expr.DoubleDollars(word)
	}
	return escaped
}

package pod

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/spec/resource"
)

const (
	jobAnnotation = "windlass.dev/resource"
	jobDir        = MountRoot + "/resource"
	jobName       = "job"
	// maxJob leaves room for others in the 256 KiB that a pod's annotations may take.
	maxJob = 240 << 10
)

// buildResource returns the pod of a `resource` stage. It is built as that of a container stage, so
// that the pod blocks mean the same.
func buildResource(launch attempt.Launch, image Image) (*corev1.Pod, error) {
	job, err := resource.NewJob(launch.Work, launch.Scope, launch.Vars)
	if err != nil {
		return nil, err
	}
	job.Namespace, job.Owner, job.History = Namespace(launch), owner(launch), launch.History
	encoded, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	if len(encoded) > maxJob {
		return nil, fmt.Errorf("resource: the manifest and the values that the conditions and outputs read take %d bytes, over the limit of 240 KiB", len(encoded))
	}
	launch.Work = &v1alpha1.Work{Container: resourceContainer(image)}
	pod, err := Build(launch, image)
	if err != nil {
		return nil, err
	}
	addJob(pod, string(encoded), runner.Plan{StorageScope: values.ResolveScope(launch.Stage.Namespace, launch.Storage)})
	return pod, nil
}

func resourceContainer(image Image) (container *v1alpha1.Container) {
	own := image.helper(v1alpha1.MainContainer, agent.Program)
	data, _ := json.Marshal(own) // in JSON, the two kinds of container have the same fields
	_ = json.Unmarshal(data, &container)
	return container
}

// addJob hands the job over in a file that the kubelet writes from an annotation, and so does not expand.
func addJob(pod *corev1.Pod, job string, plan runner.Plan) {
	const volume = "windlass-resource"
	main := &pod.Spec.Containers[0]
	main.TerminationMessagePath = cmp.Or(main.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	main.Args = literally([]string{resource.Subcommand, path.Join(jobDir, jobName), main.TerminationMessagePath,
		PlanDir, strconv.Itoa(len(pod.Spec.Containers) + len(pod.Spec.InitContainers))})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: jobDir, ReadOnly: true}, AddPlan(pod, plan))
	pod.Annotations[jobAnnotation] = job
	// An account, or the workflow's defaults, may keep the token from ordinary steps.
	pod.Spec.AutomountServiceAccountToken = new(true)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
		DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
			Path: jobName, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + jobAnnotation + "']"},
		}}},
	}})
}

// owner refers to the outermost run, or else to the Stage that stands alone. The reference does not
// block its owner's deletion, which would take the right to update that owner's finalizers.
func owner(launch attempt.Launch) metav1.OwnerReference {
	origin, stage := launch.Spec.Origin, launch.Stage
	owner := metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindStage, Name: stage.Name, UID: stage.UID}
	if origin.Root != "" {
		owner.Kind, owner.Name, owner.UID = v1alpha1.KindWorkflowRun, origin.Root, origin.RootUID
	} else if loop := metav1.GetControllerOf(stage); loop != nil && stage.Spec.Origin.Shard != nil {
		owner.Name, owner.UID = loop.Name, loop.UID
	}
	return owner
}

// collectResource is collect for a `resource` stage, whose pod computes the outputs and says how it went.
func collectResource(seen *attempt.Observation, message string, launch attempt.Launch) {
	result, problem := readResult(message, launch.Vars)
	var values v1alpha1.Values
	for _, output := range launch.Work.Outputs {
		if text := []byte(result.Texts[output.Name]); json.Valid(text) {
			if values == nil {
				values = v1alpha1.Values{}
			}
			values[output.Name] = v1alpha1.Value{Raw: text}
		}
	}
	values, unmet := outputs.WithDefaults(values, launch.Work.Outputs, launch.Vars)
	seen.Outputs = values

	state, given := &seen.Outcome.State, verdict(result.Failure)
	switch problem = cmp.Or(given, problem, unmet); {
	case state.Phase == v1alpha1.PhaseSucceeded && problem != nil:
		*state = *problem
	case state.Reason == v1alpha1.ReasonExitCode && given == nil:
		state.Phase, state.Reason = v1alpha1.PhaseError, v1alpha1.ReasonRunnerFailed
	case state.Reason == v1alpha1.ReasonExitCode:
		*state = *given
	case state.Reason == v1alpha1.ReasonTimedOut && given != nil:
		state.Message += "; " + given.Message
	}
}

package pod

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/outputs"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/workload"
)

const (
	initContainer = "windlass-init"
	workDir       = Root + "/work"
	runnerPath    = workDir + "/" + runner.Program
	// imageUser is the user of Windlass's own image.
	imageUser = 65532
)

// Image is Windlass's own image, which holds the runner and the agent.
type Image struct {
	Name       string
	PullPolicy corev1.PullPolicy
}

// Container returns a container that runs one of the image's programs at the `restricted` Pod
// Security level.
func (i Image) Container(name, program string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    i.Name,
		ImagePullPolicy:          i.PullPolicy,
		Command:                  []string{"/" + program},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			RunAsUser:                new(int64(imageUser)),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// Wrapped reports whether a stage with these outputs needs the runner.
func Wrapped(declared []v1alpha1.Output) bool {
	return slices.ContainsFunc(declared, func(output v1alpha1.Output) bool { return output.Value == nil })
}

func outputPath(output v1alpha1.Output) string {
	return cmp.Or(output.Path, "$"+runner.OutputsEnv+"/"+output.Name)
}

// addRunner wraps the command of the main container, or of each step, in the runner, which an init
// container brings.
func addRunner(pod *corev1.Pod, declared []v1alpha1.Output, vars expr.Vars, image Image) error {
	sources, err := outputSources(declared, vars)
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(slices.Clone(sources), func(source runner.Source) bool { return source.Path == "" })
	limit := runner.Limit(len(pod.Spec.Containers) + len(pod.Spec.InitContainers) + 1) // the last brings the runner
	mount := corev1.VolumeMount{Name: "windlass-work", MountPath: workDir}
	main, steps := &pod.Spec.Containers[0], stepContainers(pod)
	for _, step := range steps {
		// The runner reports in the file in which the command may leave a message, and passes that on.
		job := runner.Job{ResultPath: cmp.Or(step.TerminationMessagePath, corev1.TerminationMessagePathDefault), Outputs: files, Limit: limit}
		if step == main {
			job.Outputs = sources
		}
		step.Command = slices.Concat([]string{runnerPath}, literally(job.Args()), step.Command)
		step.Env = slices.Insert(step.Env, 0, corev1.EnvVar{Name: runner.OutputsEnv, Value: path.Join(workDir, runner.OutputsDir)})
		step.VolumeMounts = append(step.VolumeMounts, mount)
	}

	install := image.Container(initContainer, runner.Program)
	install.Args = runner.InstallArgs(workDir)
	install.VolumeMounts = []corev1.VolumeMount{mount}
	// With the main container's resources it adds nothing to the pod's, and satisfies the same quota.
	install.Resources = corev1.ResourceRequirements{Limits: compute(main.Resources.Limits), Requests: compute(main.Resources.Requests)}
	pod.Annotations["kubectl.kubernetes.io/default-container"] = main.Name
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, len(pod.Spec.InitContainers)-(len(steps)-1), install)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: mount.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	return nil
}

func outputSources(declared []v1alpha1.Output, vars expr.Vars) (sources []runner.Source, err error) {
	for _, output := range declared {
		if output.Stdout {
			sources = append(sources, runner.Source{Name: output.Name})
		} else if output.Value == nil {
			file, err := vars.Render(outputPath(output))
			if err != nil {
				return nil, fmt.Errorf("output %s: path: %w", output.Name, err)
			}
			if file == "" {
				return nil, fmt.Errorf("output %s: its path is empty", output.Name)
			}
			sources = append(sources, runner.Source{Name: output.Name, Path: file})
		}
	}
	return sources, nil
}

// note returns what a command left in its termination message. A runner that was killed has not framed it.
func note(message string, declared []v1alpha1.Output) string {
	if Wrapped(declared) && runner.IsReport(message) {
		result, _ := runner.Decode(message) // a report that was cut has lost its note
		message = result.Note
	}
	return strings.TrimSpace(message)
}

func compute(resources corev1.ResourceList) corev1.ResourceList {
	kept := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if quantity, found := resources[name]; found {
			kept[name] = quantity
		}
	}
	return kept
}

// collect adds to the observation of an ended pod the outputs in its termination message.
func collect(seen *workload.Observation, message string, launch workload.Launch) {
	if launch.Work.Resource != nil {
		collectResource(seen, message, launch)
		return
	}
	declared := launch.Work.Outputs
	var (
		result  runner.Result
		problem *v1alpha1.State
	)
	if Wrapped(declared) {
		result, problem = readResult(message)
	}
	succeeded := seen.Outcome.Phase == v1alpha1.PhaseSucceeded
	values, unmet := outputs.Collect(declared, launch.Vars, outputs.Produced{
		Texts:    result.Texts,
		Evaluate: succeeded,
		Missing: func(output v1alpha1.Output) string {
			return fmt.Sprintf("the step did not write %s; write it, give the output a default, or make it optional", outputPath(output))
		},
	})
	seen.Outputs = values
	if problem = cmp.Or(problem, unmet); problem != nil && succeeded {
		seen.Outcome.State = *problem
	}
	if result.StartError != "" {
		seen.Outcome.State = startError(result.StartError)
	}
}

func readResult(message string) (runner.Result, *v1alpha1.State) {
	result, err := runner.Decode(message)
	if err != nil {
		if result.Problem = runner.Overflow(message); result.Problem != nil {
			err = nil
		}
	}
	switch problem := result.Problem; {
	case err != nil:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonRunnerFailed, Message: fmt.Sprintf(
			"%v, so the outputs are lost; the kubelet passes on at most 12 KiB divided by the number of the pod's containers", err)}
	case problem == nil:
		return result, nil
	case problem.Size > 0 && problem.Limit > 0:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputTooLarge, Message: fmt.Sprintf(
			"output %s: its %d bytes do not fit in the limit of %d bytes for this pod's outputs together, which is 12 KiB divided by the number of its containers",
			problem.Output, problem.Size, problem.Limit)}
	case problem.Size > 0:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputTooLarge, Message: fmt.Sprintf(
			"output %s: its %d bytes do not fit in the limit of 4 KiB for a pod's outputs together", problem.Output, problem.Size)}
	default:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputInvalid, Message: fmt.Sprintf(
			"output %s: %s", problem.Output, problem.Detail)}
	}
}

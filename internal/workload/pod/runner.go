package pod

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/podenv"
)

const (
	runnerInitContainer = "windlass-init"
	// sharedVolume holds the runner, and the folders $INPUTS and $OUTPUTS.
	sharedVolume = "windlass-work"
	sharedDir    = MountRoot + "/work"
	runnerPath   = sharedDir + "/" + runner.Program
	// maxInputListSize limits the list of inputs in the pod's annotation. A longer list goes through the gateway.
	maxInputListSize = 96 << 10
)

// addRunner makes the runner wrap the command of each step. The runner writes the inputs, runs the command and then
// uploads the outputs. An init container copies it from Windlass's image into a volume that the steps share.
func addRunner(pod *corev1.Pod, launch attempt.Launch, image Image) error {
	// There are two renderers because the Secrets of inputs and those of outputs go to different containers.
	inputRenderer := &fileRenderer{vars: launch.Vars}
	outputRenderer := &fileRenderer{vars: launch.Vars}
	inputs, inputsErr := inputRenderer.renderInputs(launch.Work.Inputs)
	fileOutputs, outputsErr := outputRenderer.renderOutputs(launch.Work.Outputs)
	if err := errors.Join(inputsErr, outputsErr); err != nil {
		return err
	}
	inputsByStep := mountInputs(inputs, stepContainers(pod))
	plan, err := newPlan(launch, inputs, fileOutputs)
	if err != nil {
		return err
	}
	if err := addCheckpoint(pod, &plan, launch); err != nil {
		return err
	}
	prepareForMesh(pod, &plan, inputs)
	planMount := AddPlan(pod, plan)
	pod.Spec.Volumes = append(pod.Spec.Volumes, emptyDirVolume(sharedVolume))
	if len(outputRenderer.secretNames) > 0 {
		if err := addSender(pod, image, planMount, outputRenderer.secretNames); err != nil {
			return err
		}
	}

	mounts := []corev1.VolumeMount{{Name: sharedVolume, MountPath: sharedDir}, planMount}
	steps := stepContainers(pod)
	for i, step := range steps {
		step.VolumeMounts = append(step.VolumeMounts, mounts...)
		options := newRunnerOptions(step)
		options.Inputs = inputsByStep[i]
		options.HasNextStep = i < len(steps)-1
		// The extra container is the init container that is added below.
		options.ContainerCount = len(pod.Spec.Containers) + len(pod.Spec.InitContainers) + 1
		options.GracePeriod = gracePeriodOf(pod)
		options.WorkingDir = deferWorkingDir(step, inputs)
		wrapInRunner(step, options)
	}

	// The init container fetches the inputs that are at locations. The steps' runner sends the outputs.
	fetchesFromLocations := slices.ContainsFunc(inputs, func(input *renderedInput) bool { return input.HasLocation() })
	installer := image.Container(runnerInitContainer, runnerProgram(fetchesFromLocations))
	installer.VolumeMounts = mounts
	options := newRunnerOptions(&installer)
	options.InstallProgram = "/" + runnerProgram(slices.ContainsFunc(fileOutputs, isSentByStep))
	options.SecretDirs = mountSecrets(pod, &installer, inputRenderer.secretNames)
	installer.Args = options.Args()
	insertBeforeSteps(pod, installer)
	return fitImage(pod, image)
}

// wrapInRunner makes a step start the runner, which then starts the step's own command.
func wrapInRunner(step *corev1.Container, options runner.Options) {
	step.Command = slices.Concat([]string{runnerPath}, escapeForKubelet(options.Args()), step.Command)
	step.Env = slices.Insert(step.Env, 0,
		corev1.EnvVar{Name: podenv.Inputs, Value: path.Join(sharedDir, runner.InputsDir)},
		corev1.EnvVar{Name: podenv.Outputs, Value: path.Join(sharedDir, runner.OutputsDir)})
}

// insertBeforeSteps adds the init container that installs the runner, after the user's own and before the first step.
func insertBeforeSteps(pod *corev1.Pod, installer corev1.Container) {
	main := &pod.Spec.Containers[0]
	steps := stepContainers(pod)
	// With the main container's resources, it adds nothing to the pod's total and satisfies the same quota.
	installer.Resources = corev1.ResourceRequirements{
		Limits:   onlyCPUAndMemory(main.Resources.Limits),
		Requests: onlyCPUAndMemory(main.Resources.Requests),
	}
	// It runs as the step's user, so that the step owns the files and folders that it creates for the mounts.
	if user := userOf(pod, steps[0]); user != 0 {
		installer.SecurityContext.RunAsUser = &user
	}
	pod.Annotations["kubectl.kubernetes.io/default-container"] = main.Name
	initStepCount := len(steps) - 1
	position := len(pod.Spec.InitContainers) - initStepCount
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, position, installer)
}

// newPlan returns the plan that tells the runner which files to move.
func newPlan(launch attempt.Launch, inputs []*renderedInput, fileOutputs []runner.Output) (runner.Plan, error) {
	plan := runner.Plan{StorageScope: values.ResolveScope(launch.Stage.Namespace, launch.Storage), Outputs: fileOutputs}
	for _, input := range inputs {
		plan.Inputs = append(plan.Inputs, input.Input)
	}
	encodedInputs, _ := json.Marshal(plan.Inputs) // Strings, numbers and JSON always encode.
	if len(encodedInputs) > maxInputListSize {
		blob, err := launch.Vars.Save(encodedInputs)
		if err != nil {
			return plan, fmt.Errorf("inputs: %w", err)
		}
		plan.Inputs = nil
		plan.InputsBlob = new(protocol.Blob(blob))
	}
	return plan, nil
}

// newRunnerOptions returns the options that every use of the runner has. The runner writes its result to the
// container's termination message, and includes any message that the command has left there.
func newRunnerOptions(container *corev1.Container) runner.Options {
	return runner.Options{
		PlanDir:    PlanDir,
		SharedDir:  sharedDir,
		ResultPath: cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault),
	}
}

// gracePeriodOf returns a pod's grace period. If a patch has removed the field, the API server will set its default.
func gracePeriodOf(pod *corev1.Pod) time.Duration {
	serverDefault := int64(corev1.DefaultTerminationGracePeriodSeconds)
	return secondsToDuration(cmp.Or(pod.Spec.TerminationGracePeriodSeconds, &serverDefault))
}

// runnerProgram returns the small build of the runner, unless it has to reach locations.
func runnerProgram(reachesLocations bool) string {
	if reachesLocations {
		return runner.CourierProgram
	}
	return runner.Program
}

func secretVolumeName(secretName string) string { return "windlass-secret-" + names.Hash(secretName) }

// mountSecrets mounts some Secrets in one container, and returns their folders.
func mountSecrets(pod *corev1.Pod, container *corev1.Container, secretNames []string) []string {
	var dirs []string
	for _, secretName := range sets.List(sets.New(secretNames...)) {
		volume := corev1.Volume{Name: secretVolumeName(secretName)}
		volume.Secret = &corev1.SecretVolumeSource{SecretName: secretName}
		if !slices.ContainsFunc(pod.Spec.Volumes, volumeNamed(volume.Name)) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		}
		mount := corev1.VolumeMount{Name: volume.Name, MountPath: path.Join(MountRoot, volume.Name), ReadOnly: true}
		container.VolumeMounts = append(slices.Clip(container.VolumeMounts), mount)
		dirs = append(dirs, mount.MountPath)
	}
	return dirs
}

// userOf returns the runAsUser that applies to a container, or 0 if none is set.
func userOf(pod *corev1.Pod, container *corev1.Container) int64 {
	return ptr.Deref(chosenUser(pod, container), 0)
}

func onlyCPUAndMemory(resources corev1.ResourceList) corev1.ResourceList {
	selected := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if quantity, found := resources[name]; found {
			selected[name] = quantity
		}
	}
	return selected
}

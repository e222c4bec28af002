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
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/podenv"
)

const (
	initContainer = "windlass-init"
	workVolume    = "windlass-work"
	workDir       = MountRoot + "/work"
	runnerPath    = workDir + "/" + runner.Program
	// maxInputs is the room for the list of inputs in the pod's annotation.
	maxInputs = 96 << 10
)

// addRunner wraps the command of the main container, or of each step, in the runner, which an init
// container brings.
func addRunner(pod *corev1.Pod, launch attempt.Launch, image Image) error {
	in, out := &planner{vars: launch.Vars}, &planner{vars: launch.Vars}
	inputs, inputsErr := in.inputs(launch.Work.Inputs)
	sources, outputsErr := out.outputs(launch.Work.Outputs)
	if err := errors.Join(inputsErr, outputsErr); err != nil {
		return err
	}
	writes := placeInputs(inputs, stepContainers(pod))
	plan, err := newPlan(launch, inputs, sources)
	if err != nil {
		return err
	}
	planMount := AddPlan(pod, plan)
	mounts := []corev1.VolumeMount{{Name: workVolume, MountPath: workDir}, planMount}
	pod.Spec.Volumes = append(pod.Spec.Volumes, emptyDir(workVolume))
	if len(out.secrets) > 0 {
		if err := addSender(pod, image, planMount, out.secrets); err != nil {
			return err
		}
	}
	main, steps := &pod.Spec.Containers[0], stepContainers(pod)
	for i, step := range steps {
		step.VolumeMounts = append(step.VolumeMounts, mounts...)
		// The runner reports in the file in which the command may leave a message, and passes that on.
		job := newJob(step)
		job.Inputs, job.HasNextStep = writes[i], step != main
		job.ContainerCount = len(pod.Spec.Containers) + len(pod.Spec.InitContainers) + 1 // the last brings the runner
		job.GracePeriod = gracePeriodOf(pod)
		job.WorkingDir = deferWorkingDir(step, inputs)
		step.Command = slices.Concat([]string{runnerPath}, literally(job.Args()), step.Command)
		step.Env = slices.Insert(step.Env, 0,
			corev1.EnvVar{Name: podenv.Inputs, Value: path.Join(workDir, runner.InputsDir)},
			corev1.EnvVar{Name: podenv.Outputs, Value: path.Join(workDir, runner.OutputsDir)})
	}

	fetches := slices.ContainsFunc(inputs, func(in *input) bool { return in.HasLocation() })
	sends := slices.ContainsFunc(sources, sentByStep)
	install := image.Container(initContainer, program(fetches))
	install.VolumeMounts = mounts
	job := newJob(&install)
	job.InstallProgram, job.SecretDirs = "/"+program(sends), mountSecrets(pod, &install, in.secrets)
	install.Args = job.Args()
	// With the main container's resources it adds nothing to the pod's, and satisfies the same quota.
	install.Resources = corev1.ResourceRequirements{Limits: compute(main.Resources.Limits), Requests: compute(main.Resources.Requests)}
	if user := userOf(pod, steps[0]); user != 0 { // what it mounts for the step is then the step's own
		install.SecurityContext.RunAsUser = &user
	}
	pod.Annotations["kubectl.kubernetes.io/default-container"] = main.Name
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, len(pod.Spec.InitContainers)-(len(steps)-1), install)
	return nil
}

func newPlan(launch attempt.Launch, inputs []*input, sources []runner.Output) (runner.Plan, error) {
	plan := runner.Plan{StorageScope: values.ResolveScope(launch.Stage.Namespace, launch.Storage), Outputs: sources}
	for _, in := range inputs {
		plan.Inputs = append(plan.Inputs, in.Input)
	}
	if encoded, _ := json.Marshal(plan.Inputs); len(encoded) > maxInputs { // strings, numbers and JSON always encode
		blob, err := launch.Vars.Save(encoded)
		if err != nil {
			return plan, fmt.Errorf("inputs: %w", err)
		}
		plan.Inputs, plan.InputsBlob = nil, new(protocol.Blob(blob))
	}
	return plan, nil
}

func newJob(container *corev1.Container) runner.Options {
	return runner.Options{PlanDir: PlanDir, SharedDir: workDir, ResultPath: cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault)}
}

// gracePeriodOf allows for a patch that has removed the field, which the API server then fills in.
func gracePeriodOf(pod *corev1.Pod) time.Duration {
	fallback := int64(corev1.DefaultTerminationGracePeriodSeconds)
	return seconds(cmp.Or(pod.Spec.TerminationGracePeriodSeconds, &fallback))
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

func program(reachesLocations bool) string {
	if reachesLocations {
		return runner.CourierProgram
	}
	return runner.Program
}

func secretVolume(secret string) string { return "windlass-secret-" + names.Hash(secret) }

// mountSecrets gives one container some Secrets, and returns their folders.
func mountSecrets(pod *corev1.Pod, container *corev1.Container, secrets []string) (dirs []string) {
	slices.Sort(secrets)
	for _, secret := range slices.Compact(secrets) {
		name := secretVolume(secret)
		dirs = append(dirs, path.Join(MountRoot, name))
		container.VolumeMounts = append(slices.Clip(container.VolumeMounts), corev1.VolumeMount{Name: name, MountPath: path.Join(MountRoot, name), ReadOnly: true})
		if !slices.Contains(volumeNames(pod.Spec.Volumes), name) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}})
		}
	}
	return dirs
}

// userOf returns the user that a container is told to run as, or 0.
func userOf(pod *corev1.Pod, container *corev1.Container) int64 {
	own, shared := ptr.Deref(container.SecurityContext, corev1.SecurityContext{}), ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	return ptr.Deref(cmp.Or(own.RunAsUser, shared.RunAsUser), 0)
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

package pod

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/podenv"
	"windlass.dev/windlass/internal/spec/retry"
)

// checkpointGracePeriodSeconds replaces gracePeriodSeconds for a pod that has a checkpoint to save when it is stopped.
// It is the shortest notice that cloud providers give before they take a spot node away.
const checkpointGracePeriodSeconds = 30

// addCheckpoint gives the steps the folder $CHECKPOINT, and has the runner restore and save it, if the work asks for
// that.
func addCheckpoint(pod *corev1.Pod, plan *runner.Plan, launch attempt.Launch) error {
	if !launch.Work.Checkpoint.IsOn() {
		return nil
	}
	interval, err := retry.RenderCheckpointInterval(launch.Work.Checkpoint.Every, launch.Vars)
	if err != nil {
		return fmt.Errorf("checkpoint.every: %w", err)
	}
	plan.Checkpoint = &runner.Checkpoint{Name: launch.CheckpointName, Interval: interval}
	pod.Annotations[v1alpha1.AnnotationCheckpoint] = plan.StorageScope.Owner + "/" + launch.CheckpointName
	variable := corev1.EnvVar{Name: podenv.Checkpoint, Value: path.Join(sharedDir, runner.CheckpointDir)}
	for _, step := range stepContainers(pod) {
		step.Env = slices.Insert(step.Env, 0, variable)
	}
	return nil
}

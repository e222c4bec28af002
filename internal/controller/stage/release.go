package stage

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/release"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/pod"
)

func releaseLaunches(mgr manager.Manager) error {
	return errors.Join(
		release.Setup(mgr, release.Rule[*v1alpha1.Stage, *corev1.Pod]{
			Name: "release-pod", Owner: &v1alpha1.Stage{}, Child: &corev1.Pod{}, Children: &corev1.PodList{},
			Needs: unrecorded[*corev1.Pod], Halt: pod.Halt,
		}),
		release.Setup(mgr, release.Rule[*v1alpha1.Stage, *v1alpha1.TaskSet]{
			Name: "release-taskset", Owner: &v1alpha1.Stage{}, Child: &v1alpha1.TaskSet{}, Children: &v1alpha1.TaskSetList{},
			Needs: unrecorded[*v1alpha1.TaskSet], Halt: call.Halt,
		}))
}

// unrecorded reports whether a launch's outcome has yet to reach the Stage's status. The record
// only moves forward, so an old one errs on the side of holding on.
func unrecorded[Launch client.Object](stage *v1alpha1.Stage, launch Launch) bool {
	return !stage.Status.Phase.Ended() && names.LaunchNumber(launch.GetName()) >= stage.Status.Launch.Number
}

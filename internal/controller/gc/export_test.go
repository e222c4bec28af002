package gc

import (
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// ChooseRemotePodAction lets a test outside the package call chooseAction. That test imports the Stage controller,
// which imports this package.
func ChooseRemotePodAction(options Options, pod *corev1.Pod, stage *v1alpha1.Stage) (release, remove bool) {
	r := remotePodReconciler{isPodNeeded: options.IsPodNeeded}
	action := r.chooseAction(pod, stage, &v1alpha1.WorkflowRun{})
	return action.release, action.delete
}

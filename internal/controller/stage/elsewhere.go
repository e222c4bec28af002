package stage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// shareElsewhere gives a shard what it needs to clean up pods that run elsewhere, even once its loop is gone.
func shareElsewhere(loop, shard *v1alpha1.Stage) {
	if !slices.Contains(loop.Finalizers, v1alpha1.FinalizerRemotePods) {
		return
	}
	from, to := loop.Spec.Origin.InheritedSettings.DeepCopy(), &shard.Spec.Origin
	to.Execution, to.Root, to.RootUID, to.Held = from.Execution, from.Root, from.RootUID, from.Held
	shard.Finalizers = append(shard.Finalizers, v1alpha1.FinalizerRemotePods)
}

// NeedsPod reports whether a Stage has yet to record the outcome of one of its pods.
func NeedsPod(stage *v1alpha1.Stage, pod *corev1.Pod) bool { return unrecorded(stage, pod) }

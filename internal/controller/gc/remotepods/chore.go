package remotepods

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/gc"
	stages "windlass.dev/windlass/internal/controller/stage"
	"windlass.dev/windlass/internal/workload/pod"
	"windlass.dev/windlass/internal/workload/remotepod"
)

// chore is what is to be done about a pod.
type chore struct {
	// release stops whatever in it is still up, and takes its finalizer off.
	release, remove bool
}

// choreFor leaves a pod alone until its outcome is recorded: a deleted Stage stops its pods itself.
func choreFor(seen *corev1.Pod, stage *v1alpha1.Stage, run *v1alpha1.WorkflowRun) chore {
	if stages.NeedsPod(stage, seen) {
		return chore{}
	}
	return chore{
		release: slices.Contains(seen.Finalizers, v1alpha1.FinalizerRemoteOutcome),
		remove:  seen.DeletionTimestamp == nil && (stage.DeletionTimestamp != nil || gc.ShouldDeletePod(run, stage, seen.Name)),
	}
}

// request is keyed by the pod's version, so that it is not sent again while the watch catches up.
func (c chore) request(seen *corev1.Pod) remotepod.Request {
	key := fmt.Sprintf("tidy/%s/%s/%t", seen.Name, seen.ResourceVersion, c.remove)
	return remotepod.Request{Key: key, Do: func(ctx context.Context, pods client.Client) (_ []corev1.Pod, err error) {
		if c.remove {
			err = pods.Delete(ctx, seen.DeepCopy(), client.Preconditions{UID: &seen.UID})
		} else {
			err = pod.Stop(ctx, pods, seen.DeepCopy())
		}
		if err == nil && c.release {
			err = pods.Patch(ctx, seen.DeepCopy(), without(seen, v1alpha1.FinalizerRemoteOutcome))
		}
		return nil, client.IgnoreNotFound(err)
	}}
}

// without is a patch that takes a finalizer off. It neither conflicts with status writes nor re-encodes the spec.
func without(object client.Object, finalizer string) client.Patch {
	return client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},`+
		`{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[2]d"}]`,
		object.GetUID(), slices.Index(object.GetFinalizers(), finalizer), finalizer))
}

// remains reports whether a pod still depends on its Stage to go. One that is being deleted is its node's to finish.
func remains(seen *corev1.Pod) bool {
	return seen.DeletionTimestamp == nil || slices.Contains(seen.Finalizers, v1alpha1.FinalizerRemoteOutcome)
}

// launched reports whether a Stage has recorded a pod, or has gone on to a later one.
func launched(stage *v1alpha1.Stage) bool {
	made := func(launch *v1alpha1.Launch) bool { return launch.Name != "" || launch.Number > 0 }
	return made(&stage.Status.Launch) || slices.ContainsFunc(stage.Status.Items, func(item v1alpha1.ItemStatus) bool { return made(&item.Launch) })
}

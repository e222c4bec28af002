package stage

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/finalizer"
	"windlass.dev/windlass/internal/controller/gc"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/nested"
	"windlass.dev/windlass/internal/workload/pod"
)

// setupFinalizers adds a controller for each kind of object that a Stage creates. Each such object has a finalizer, so
// that it cannot disappear before its outcome is in the Stage's status. The controller then removes the finalizer.
func setupFinalizers(mgr manager.Manager, scheduler *throttle.Scheduler, logs *podlogs.Watcher) error {
	mustKeepPod := func(ctx context.Context, child *corev1.Pod) bool {
		// A pod that seems to be waiting for a node has either just been deleted, or has run and is outdated in the
		// cache. An event follows in both cases, and only then is it known whether there are logs.
		return pod.IsAwaitingNode(child) || logs.MustKeepPod(ctx, child) || lockmanager.MustKeepPod(child)
	}
	return errors.Join(
		finalizer.Setup(mgr, scheduler, finalizer.Rule[*v1alpha1.Stage, *corev1.Pod]{
			Name:         "release-pod",
			Owner:        &v1alpha1.Stage{},
			Child:        &corev1.Pod{},
			ChildList:    &corev1.PodList{},
			IsNeeded:     NeedsPod,
			Stop:         pod.Stop,
			MustWait:     mustKeepPod,
			Source:       logs,
			ShouldDelete: gc.NewPodDeletionCheck(mgr.GetClient()),
		}),
		finalizer.Setup(mgr, scheduler, finalizer.Rule[*v1alpha1.Stage, *v1alpha1.TaskSet]{
			Name:      "release-taskset",
			Owner:     &v1alpha1.Stage{},
			Child:     &v1alpha1.TaskSet{},
			ChildList: &v1alpha1.TaskSetList{},
			IsNeeded:  needsTaskSet,
			Stop:      call.CancelAll,
		}),
		finalizer.Setup(mgr, scheduler, finalizer.Rule[*v1alpha1.Stage, *v1alpha1.WorkflowRun]{
			Name:      "release-run",
			Owner:     &v1alpha1.Stage{},
			Child:     &v1alpha1.WorkflowRun{},
			ChildList: &v1alpha1.WorkflowRunList{},
			IsNeeded:  needsLaunch[*v1alpha1.WorkflowRun],
			Stop:      nested.Terminate,
		}),
		finalizer.Setup(mgr, scheduler, finalizer.Rule[*v1alpha1.Stage, *v1alpha1.Stage]{
			Name:      "release-shard",
			Owner:     &v1alpha1.Stage{},
			Child:     &v1alpha1.Stage{},
			ChildList: &v1alpha1.StageList{},
			IsNeeded:  func(loopStage, _ *v1alpha1.Stage) bool { return needsShards(loopStage) },
			NeedsAll:  needsShards,
			Stop:      workload.TerminateStage,
		}),
	)
}

// NeedsPod reports whether a Stage has yet to record the outcome of one of its pods. It is always true for the
// shared pod of a standalone Stage, which package podpool lets go.
func NeedsPod(stage *v1alpha1.Stage, child *corev1.Pod) bool {
	return pod.IsShared(child) || needsLaunch(stage, child)
}

// needsLaunch reports whether a Stage has yet to record the outcome of one of its launches. A status only moves
// forward, so with an outdated one the launch is just kept a little longer.
func needsLaunch[Launch client.Object](stage *v1alpha1.Stage, launch Launch) bool {
	status := &stage.Status.ExecutionStatus
	if !status.Phase.Ended() && effective.IsLoop(&stage.Spec) {
		index := names.ItemIndexOf(launch.GetName())
		i := slices.IndexFunc(stage.Status.Items, func(item v1alpha1.ItemStatus) bool { return item.Index == index })
		if i < 0 {
			return true
		}
		status = &stage.Status.Items[i].ExecutionStatus
	}
	return !status.Phase.Ended() && names.LaunchNumberOf(launch.GetName()) >= status.Launch.Number
}

// needsTaskSet is needsLaunch for a TaskSet, which may be a batch with the calls of many items.
func needsTaskSet(stage *v1alpha1.Stage, taskSet *v1alpha1.TaskSet) bool {
	loopStatus := stage.Status.Loop
	if loopStatus == nil || loopStatus.Batches == 0 {
		return needsLaunch(stage, taskSet)
	}
	if stage.Status.Phase.Ended() {
		return false
	}
	// The status names a batch before it is created. So if it does not know this one, it is outdated.
	if names.LaunchNumberOf(taskSet.Name) > loopStatus.Batches {
		return true
	}
	return slices.ContainsFunc(stage.Status.Items, func(item v1alpha1.ItemStatus) bool {
		return item.Launch.Batch == taskSet.Name && !item.Phase.Ended()
	})
}

// needsShards reports whether a loop still needs its shards. It does until it ends, when it collects their results.
func needsShards(loopStage *v1alpha1.Stage) bool {
	return !loopStage.Status.Phase.Ended()
}

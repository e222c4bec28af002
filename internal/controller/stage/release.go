package stage

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/finalizer"
	"windlass.dev/windlass/internal/controller/gc"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/nested"
	"windlass.dev/windlass/internal/workload/pod"
)

func releaseChildren(mgr manager.Manager, lanes *throttle.Scheduler, logs *podlogs.Watcher) error {
	owner := &v1alpha1.Stage{}
	return errors.Join(
		finalizer.Setup(mgr, lanes, finalizer.Rule[*v1alpha1.Stage, *corev1.Pod]{
			Name: "release-pod", Owner: owner, Child: &corev1.Pod{}, ChildList: &corev1.PodList{},
			IsNeeded: unrecorded[*corev1.Pod], Stop: pod.Stop, MustWait: logs.MustKeepPod, Source: logs, ShouldDelete: gc.NewPodDeletionCheck(mgr.GetClient()),
		}),
		finalizer.Setup(mgr, lanes, finalizer.Rule[*v1alpha1.Stage, *v1alpha1.TaskSet]{
			Name: "release-taskset", Owner: owner, Child: &v1alpha1.TaskSet{}, ChildList: &v1alpha1.TaskSetList{},
			IsNeeded: unrecordedCalls, Stop: call.CancelAll,
		}),
		finalizer.Setup(mgr, lanes, finalizer.Rule[*v1alpha1.Stage, *v1alpha1.WorkflowRun]{
			Name: "release-run", Owner: owner, Child: &v1alpha1.WorkflowRun{}, ChildList: &v1alpha1.WorkflowRunList{},
			IsNeeded: unrecorded[*v1alpha1.WorkflowRun], Stop: nested.Terminate,
		}),
		finalizer.Setup(mgr, lanes, finalizer.Rule[*v1alpha1.Stage, *v1alpha1.Stage]{
			Name: "release-shard", Owner: owner, Child: &v1alpha1.Stage{}, ChildList: &v1alpha1.StageList{},
			IsNeeded: func(loop, _ *v1alpha1.Stage) bool { return !loop.Status.Phase.Ended() }, Stop: workload.TerminateStage,
		}))
}

// unrecordedCalls is unrecorded for a TaskSet, which may be a batch. The records name that before it exists.
func unrecordedCalls(stage *v1alpha1.Stage, set *v1alpha1.TaskSet) bool {
	if tally := stage.Status.Loop; tally == nil || tally.Batches == 0 {
		return unrecorded(stage, set)
	}
	return !stage.Status.Phase.Ended() && (names.LaunchNumberOf(set.Name) > stage.Status.Loop.Batches ||
		slices.ContainsFunc(stage.Status.Items, func(item v1alpha1.ItemStatus) bool { return item.Launch.Batch == set.Name && !item.Phase.Ended() }))
}

// unrecorded reports whether a launch's outcome has yet to reach the Stage's status. The record
// only moves forward, so an old one errs on the side of holding on.
func unrecorded[Launch client.Object](stage *v1alpha1.Stage, launch Launch) bool {
	record := &stage.Status.ExecutionStatus
	if !record.Phase.Ended() && effective.IsLoop(&stage.Spec) {
		index := names.ItemIndexOf(launch.GetName())
		i := slices.IndexFunc(stage.Status.Items, func(item v1alpha1.ItemStatus) bool { return item.Index == index })
		if i < 0 {
			return true
		}
		record = &stage.Status.Items[i].ExecutionStatus
	}
	return !record.Phase.Ended() && names.LaunchNumberOf(launch.GetName()) >= record.Launch.Number
}

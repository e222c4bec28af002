package summarycache

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
)

// summaryMark is what a summary has in managedFields. The API server rejects this operation, so a stored object can
// never be mistaken for a summary.
var summaryMark = []metav1.ManagedFieldsEntry{{Operation: "Summary"}}

// IsSummary reports whether an object is the summary of a finished one. A summary must never be written back.
func IsSummary(object metav1.Object) bool {
	return slices.Equal(object.GetManagedFields(), summaryMark)
}

// summarize returns the summary of an object, or nil if the object has not finished. It does not change the object.
func summarize(object client.Object) client.Object {
	var summary client.Object
	switch typed := object.(type) {
	case *v1alpha1.Stage:
		if typed.Status.Phase.Ended() {
			summary = summarizeStage(*typed)
		}
	case *v1alpha1.WorkflowRun:
		// A run's conditions follow edits of its spec even after it has ended, and that write needs the whole status.
		completed := meta.FindStatusCondition(typed.Status.Conditions, v1alpha1.ConditionCompleted)
		if typed.IsFinished() && completed != nil && completed.ObservedGeneration == typed.Generation {
			summary = summarizeRun(*typed)
		}
	case *v1alpha1.TaskSet:
		isCompleted := meta.IsStatusConditionTrue(typed.Status.Conditions, v1alpha1.ConditionCompleted)
		if isCompleted && !hasWindlassFinalizer(typed) {
			summary = &v1alpha1.TaskSet{ObjectMeta: typed.ObjectMeta}
		}
	}
	if summary != nil {
		summary.SetAnnotations(summarizeAnnotations(object))
		summary.SetManagedFields(summaryMark)
	}
	return summary
}

// summarizeStage keeps the fields that the Stage's run or loop reads, and those that are needed to clean up after it.
func summarizeStage(stage v1alpha1.Stage) *v1alpha1.Stage {
	origin := stage.Spec.Origin
	inherited := v1alpha1.InheritedSettings{
		Root: origin.Root, RootUID: origin.RootUID, PodGC: origin.PodGC, Execution: origin.Execution,
	}
	stage.Spec = v1alpha1.StageSpec{
		RunControls: stage.Spec.RunControls,
		Result:      stage.Spec.Result,
		Origin:      v1alpha1.StageOrigin{InheritedSettings: inherited, Shard: origin.Shard},
	}
	stage.Status.Items = nil
	stage.Status.Worked = nil
	stage.Status.Periods = nil
	stage.Status.Conditions = nil
	// No run reads the outputs of a standalone Stage.
	if metav1.GetControllerOfNoCopy(&stage) == nil {
		stage.Status.Outputs = nil
		stage.Status.Loop = nil
	}
	return &stage
}

// summarizeRun keeps the fields that triggers, `ttl`, `podGC` and the metrics read.
func summarizeRun(run v1alpha1.WorkflowRun) *v1alpha1.WorkflowRun {
	run.Spec.Workflow = nil
	run.Spec.Definitions = nil
	run.Spec.Params = nil
	run.Spec.Targets = nil
	if nesting := run.Spec.Nesting; nesting != nil {
		inherited := v1alpha1.InheritedSettings{Root: nesting.Root, RootUID: nesting.RootUID}
		run.Spec.Nesting = &v1alpha1.NestedRunOrigin{InheritedSettings: inherited}
	}
	status := &run.Status
	status.Params = nil
	status.Outputs = nil
	status.OutputRefs = nil
	status.Stages = nil
	status.StagePhases = ""
	status.Conditions = nil
	status.Round = v1alpha1.RoundStatus{Number: status.Round.Number, BeganAt: status.Round.BeganAt}
	if frozen := status.Frozen; frozen != nil {
		status.Frozen = &v1alpha1.FrozenDefinitions{
			Hash: frozen.Hash, PodGC: frozen.PodGC, TTL: frozen.TTL,
			Repository: frozen.Repository, ArchiveLogs: frozen.ArchiveLogs,
		}
	}
	return &run
}

// summarizeAnnotations drops the annotations of other tools, such as kubectl's copy of the whole manifest.
// It also drops the one with a run's params, which is read only after a restore.
func summarizeAnnotations(object metav1.Object) map[string]string {
	var annotations map[string]string
	for key, value := range object.GetAnnotations() {
		hasUnusedParams := key == v1alpha1.AnnotationStartedWith && !v1alpha1.IsRestored(object)
		if !isInWindlassGroup(key) || hasUnusedParams {
			continue
		}
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[key] = value
	}
	return annotations
}

// isInWindlassGroup reports whether an annotation key, a finalizer or an apiVersion starts with "windlass.dev/".
func isInWindlassGroup(name string) bool {
	return strings.HasPrefix(name, v1alpha1.GroupVersion.Group+"/")
}

func hasWindlassFinalizer(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetFinalizers(), isInWindlassGroup)
}

// isEvictable reports whether an object is a finished child whose finalizers have been removed. No reconciler has
// anything left to do for such an object, unless it was restored or has yet to be marked as started.
func isEvictable(object client.Object) bool {
	if !IsSummary(object) || hasWindlassFinalizer(object) || !backup.MayStartWork(object) {
		return false
	}
	// An outermost run still has its ttl and podGC to apply, even if a Stage owns it.
	if run, isRun := object.(*v1alpha1.WorkflowRun); isRun && backup.IsOutermost(run) {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && isInWindlassGroup(owner.APIVersion)
}

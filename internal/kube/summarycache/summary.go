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

// summaryMark is the managedFields of a summary. The API server accepts no such operation, so no stored object
// can pass for a summary.
var summaryMark = []metav1.ManagedFieldsEntry{{Operation: "Summary"}}

// IsSummary reports whether an object is the summary of a finished one. A summary must never be written back.
func IsSummary(object metav1.Object) bool {
	return slices.Equal(object.GetManagedFields(), summaryMark)
}

// summarize returns the summary of an object, or nil if it has not finished. The object is left as it is.
func summarize(object client.Object) client.Object {
	var summary client.Object
	switch typed := object.(type) {
	case *v1alpha1.Stage:
		if typed.Status.Phase.Ended() {
			summary = summarizeStage(*typed)
		}
	case *v1alpha1.WorkflowRun:
		// The conditions of a run follow edits of its spec even after its end, and that write needs the whole status.
		completed := meta.FindStatusCondition(typed.Status.Conditions, v1alpha1.ConditionCompleted)
		if typed.IsFinished() && completed != nil && completed.ObservedGeneration == typed.Generation {
			summary = summarizeRun(*typed)
		}
	case *v1alpha1.TaskSet:
		if meta.IsStatusConditionTrue(typed.Status.Conditions, v1alpha1.ConditionCompleted) && !held(typed) {
			summary = &v1alpha1.TaskSet{ObjectMeta: typed.ObjectMeta}
		}
	}
	if summary != nil {
		summary.SetAnnotations(ownAnnotations(object))
		summary.SetManagedFields(summaryMark)
	}
	return summary
}

// summarizeStage keeps what the Stage's run or loop decides by, and what cleaning up after it takes.
func summarizeStage(stage v1alpha1.Stage) *v1alpha1.Stage {
	origin := stage.Spec.Origin
	lineage := v1alpha1.InheritedSettings{
		Root: origin.Root, RootUID: origin.RootUID, PodGC: origin.PodGC, Execution: origin.Execution,
	}
	stage.Spec = v1alpha1.StageSpec{
		RunControls: stage.Spec.RunControls,
		Result:      stage.Spec.Result,
		Origin:      v1alpha1.StageOrigin{InheritedSettings: lineage, Shard: origin.Shard},
	}
	stage.Status.Items = nil
	stage.Status.Worked = nil
	stage.Status.Periods = nil
	stage.Status.Conditions = nil
	if metav1.GetControllerOfNoCopy(&stage) == nil { // no run reads the outputs of a Stage that stands alone
		stage.Status.Outputs = nil
		stage.Status.Loop = nil
	}
	return &stage
}

// summarizeRun keeps what triggers, `ttl`, `podGC` and the metrics read.
func summarizeRun(run v1alpha1.WorkflowRun) *v1alpha1.WorkflowRun {
	run.Spec.Workflow = nil
	run.Spec.Definitions = nil
	run.Spec.Params = nil
	run.Spec.Targets = nil
	if nesting := run.Spec.Nesting; nesting != nil {
		run.Spec.Nesting = &v1alpha1.NestedRunOrigin{InheritedSettings: v1alpha1.InheritedSettings{Root: nesting.Root, RootUID: nesting.RootUID}}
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

// ownAnnotations leaves out those of other tools, one of which is kubectl's copy of the whole manifest.
// It also leaves out a run's params, which are read only after a restore.
func ownAnnotations(object metav1.Object) (own map[string]string) {
	for key, value := range object.GetAnnotations() {
		if !ownKey(key) || key == v1alpha1.AnnotationStartedWith && !v1alpha1.IsRestored(object) {
			continue
		}
		if own == nil {
			own = map[string]string{}
		}
		own[key] = value
	}
	return own
}

func ownKey(key string) bool { return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") }

func held(object metav1.Object) bool { return slices.ContainsFunc(object.GetFinalizers(), ownKey) }

// evictable reports whether an object is a finished part of other work, which has let go of it.
// No reconciler has anything left to do for such an object, unless it was restored or has yet to be marked as started.
func evictable(object client.Object) bool {
	if !IsSummary(object) || held(object) || !backup.MayStartWork(object) {
		return false
	}
	if run, isRun := object.(*v1alpha1.WorkflowRun); isRun && (run.Spec.Nesting == nil || run.Spec.Nesting.Root == "") {
		return false // an outermost run has policies to apply, even if a Stage owns it
	}
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && ownKey(owner.APIVersion)
}

// Package conditions decides how the state of a run or a Stage is shown in conditions and events.
package conditions

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// SetFromState sets `Completed` and `Succeeded`.
func SetFromState(conditions *[]metav1.Condition, state v1alpha1.State, generation int64) {
	completed := metav1.Condition{
		Type: v1alpha1.ConditionCompleted, Status: metav1.ConditionFalse, Reason: string(state.Phase), ObservedGeneration: generation,
	}
	succeeded := completed
	succeeded.Type, succeeded.Status = v1alpha1.ConditionSucceeded, metav1.ConditionUnknown
	if state.Phase.Ended() {
		completed.Status, succeeded.Status = metav1.ConditionTrue, metav1.ConditionFalse
		succeeded.Reason, succeeded.Message = cmp.Or(state.Reason, string(state.Phase)), state.Message
	}
	if state.Phase == v1alpha1.PhaseSucceeded {
		succeeded.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(conditions, completed)
	meta.SetStatusCondition(conditions, succeeded)
}

// RecordEvent announces an end, or a new reason to wait. Call it once the change has been written. An event is
// a write like any other, so there is none for the success of a mere part of a run or a loop.
func RecordEvent(recorder events.EventRecorder, object client.Object, before, after v1alpha1.State) {
	ended := after.Phase.Ended() && after.Phase != before.Phase
	owner := metav1.GetControllerOfNoCopy(object)
	part := owner != nil && (owner.Kind == v1alpha1.KindWorkflowRun || owner.Kind == v1alpha1.KindStage)
	if part && after.Phase == v1alpha1.PhaseSucceeded || !ended && (after.Reason == "" || after.Reason == before.Reason) {
		return
	}
	kind, action := corev1.EventTypeNormal, "Wait"
	if ended {
		action = "End"
	}
	if after.Phase == v1alpha1.PhaseFailed || after.Phase == v1alpha1.PhaseError || after.Reason == v1alpha1.ReasonBackoff {
		kind = corev1.EventTypeWarning
	}
	recorder.Eventf(object, nil, kind, cmp.Or(after.Reason, string(after.Phase)), action, "%s", cmp.Or(after.Message, string(after.Phase)))
}

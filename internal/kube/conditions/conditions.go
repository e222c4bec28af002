// Package conditions reports the state of a run or a Stage in the usual Kubernetes ways: as status conditions, and as
// events. The reconcilers call it when they write a status.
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

// SetFromState sets the conditions Completed and Succeeded to match a state. Succeeded is Unknown until the end.
func SetFromState(conditions *[]metav1.Condition, state v1alpha1.State, generation int64) {
	completed := metav1.Condition{
		Type:               v1alpha1.ConditionCompleted,
		Status:             metav1.ConditionFalse,
		Reason:             string(state.Phase),
		ObservedGeneration: generation,
	}
	succeeded := metav1.Condition{
		Type:               v1alpha1.ConditionSucceeded,
		Status:             metav1.ConditionUnknown,
		Reason:             string(state.Phase),
		ObservedGeneration: generation,
	}
	if state.Phase.Ended() {
		completed.Status = metav1.ConditionTrue
		succeeded.Status = metav1.ConditionFalse
		succeeded.Reason = cmp.Or(state.Reason, string(state.Phase))
		succeeded.Message = state.Message
	}
	if state.Phase == v1alpha1.PhaseSucceeded {
		succeeded.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(conditions, completed)
	meta.SetStatusCondition(conditions, succeeded)
}

// RecordEvent records an event if an object has just ended, or has a new reason to wait. Call it after the status has
// been written. Each event costs an API write, so there is none when a child of a run or a loop succeeds.
func RecordEvent(recorder events.EventRecorder, object client.Object, before, after v1alpha1.State) {
	hasJustEnded := after.Phase.Ended() && after.Phase != before.Phase
	hasNewReason := after.Reason != "" && after.Reason != before.Reason
	if !hasJustEnded && !hasNewReason {
		return
	}
	if after.Phase == v1alpha1.PhaseSucceeded && isChild(object) {
		return
	}

	action := "Wait"
	if hasJustEnded {
		action = "End"
	}
	eventType := corev1.EventTypeNormal
	hasFailed := after.Phase == v1alpha1.PhaseFailed || after.Phase == v1alpha1.PhaseError
	if hasFailed || after.Reason == v1alpha1.ReasonBackoff {
		eventType = corev1.EventTypeWarning
	}
	reason := cmp.Or(after.Reason, string(after.Phase))
	message := cmp.Or(after.Message, string(after.Phase))
	recorder.Eventf(object, nil, eventType, reason, action, "%s", message)
}

// isChild reports whether a run or a Stage controls the object.
func isChild(object client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && (owner.Kind == v1alpha1.KindWorkflowRun || owner.Kind == v1alpha1.KindStage)
}

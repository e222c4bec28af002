package pod

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=list

// conditionStopEvent says whether a pod's events show that the kubelet stopped the current step. It is
// added to a copy of the pod for Judge, and never stored.
const conditionStopEvent corev1.PodConditionType = "windlass.dev/StopEvent"

// The reasons of the events that the kubelet records when it has started a container, and before it stops one.
const (
	eventStarted = "Started"
	eventKilling = "Killing"
)

// NeedsEvents reports whether a pod's step has exited, and only the events can tell if it was told to stop.
// That is rare, so ordinary steps cost no request.
func NeedsEvents(pod *corev1.Pod) bool {
	step := progressOf(pod).current
	return Exited(step.State) && !causeOf(pod, step).isCertain()
}

// WithEvents returns a copy of a pod that NeedsEvents, with what they say, to be given to Judge.
func WithEvents(ctx context.Context, reader client.Reader, pod *corev1.Pod) (*corev1.Pod, error) {
	var events corev1.EventList
	err := reader.List(ctx, &events, client.InNamespace(pod.Namespace),
		client.MatchingFields{"involvedObject.uid": string(pod.UID)})
	// Another cluster may not grant the right. Events that cannot be read say as little as those that have expired.
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("listing the events of pod %s: %w", pod.Name, err)
	}
	informed := pod.DeepCopy()
	informed.Status.Conditions = append(informed.Status.Conditions, stopEvent(events.Items, progressOf(pod).current.Name))
	return informed, nil
}

// stopEvent takes the lack of a Killing event as evidence only while the earlier Started event is still there.
func stopEvent(events []corev1.Event, container string) corev1.PodCondition {
	var (
		started, killed   bool
		eviction, killing string
	)
	for _, event := range events {
		own := strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+container+"}")
		switch {
		case event.Reason == reasonEvicted:
			eviction = event.Message
		case own && event.Reason == eventStarted:
			started = true
		case own && event.Reason == eventKilling:
			killed, killing = true, event.Message
		}
	}
	condition := corev1.PodCondition{Type: conditionStopEvent, Status: corev1.ConditionUnknown}
	switch {
	case killed || eviction != "":
		condition.Status, condition.Message = corev1.ConditionTrue, strings.TrimSpace(cmp.Or(eviction, killing))
	case started:
		condition.Status = corev1.ConditionFalse
	}
	return condition
}

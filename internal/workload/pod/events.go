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

// The reasons of the kubelet's events: it has started a container, is about to stop one, or a probe has failed.
const (
	eventStarted   = "Started"
	eventKilling   = "Killing"
	eventUnhealthy = "Unhealthy"
)

// NeedsEvents reports whether a pod's step has exited, and only the events can tell if it was told to stop.
// That is rare, so ordinary steps cost no request.
func NeedsEvents(pod *corev1.Pod) bool {
	step := progressOf(pod).current
	return HasExited(step.State) && !causeOf(pod, step).isCertain()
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
	condition := stopEvent(events.Items, progressOf(pod).current.Name)
	informed.Status.Conditions = append(informed.Status.Conditions, condition)
	return informed, nil
}

// stopEvent takes the lack of a Killing event as evidence only while the earlier Started event is still there.
func stopEvent(events []corev1.Event, container string) corev1.PodCondition {
	var (
		started, killed bool
		eviction, probe string
	)
	for _, event := range events {
		own := strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+container+"}")
		switch {
		case event.Reason == reasonEvicted:
			eviction = event.Message
		case own && event.Reason == eventStarted:
			started = true
		case own && event.Reason == eventKilling:
			killed = true
		case own && event.Reason == eventUnhealthy && !strings.HasPrefix(event.Message, "Readiness"):
			probe = event.Message
		}
	}
	condition := corev1.PodCondition{Type: conditionStopEvent, Status: corev1.ConditionUnknown}
	switch {
	case killed || eviction != "":
		condition.Status = corev1.ConditionTrue
		condition.Message = strings.TrimSpace(cmp.Or(eviction, probe, "the kubelet stopped it"))
	case started:
		condition.Status = corev1.ConditionFalse
	}
	return condition
}

package gc_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/gc"
	"windlass.dev/windlass/internal/controller/stage"
)

func TestARemotePodIsKeptUntilItsOutcomeIsRecorded(t *testing.T) {
	type action struct{ release, remove bool }
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: "stage-abcde-0", Finalizers: []string{v1alpha1.FinalizerRemoteOutcome},
	}}
	for title, c := range map[string]struct {
		phase   v1alpha1.Phase
		launch  int32
		deleted *metav1.Time
		podGC   v1alpha1.PodGC
		want    action
	}{
		"running":              {phase: v1alpha1.PhaseRunning, podGC: v1alpha1.PodGCOnPodCompletion},
		"deleted and stopping": {phase: v1alpha1.PhaseRunning, deleted: &metav1.Time{}},
		"an earlier attempt":   {phase: v1alpha1.PhaseRunning, launch: 1, want: action{release: true}},
		"failed, and kept": {
			phase: v1alpha1.PhaseFailed, podGC: v1alpha1.PodGCOnPodSuccess, want: action{release: true},
		},
		"collected": {
			phase: v1alpha1.PhaseFailed, podGC: v1alpha1.PodGCOnPodCompletion,
			want: action{release: true, remove: true},
		},
		"deleted and ended": {
			phase: v1alpha1.PhaseCancelled, deleted: &metav1.Time{}, want: action{release: true, remove: true},
		},
	} {
		var owner v1alpha1.Stage
		owner.DeletionTimestamp = c.deleted
		owner.Spec.Origin.PodGC = c.podGC
		owner.Status.Phase = c.phase
		owner.Status.Launch.Number = c.launch
		var got action
		got.release, got.remove = gc.ChooseRemotePodAction(gc.Options{IsPodNeeded: stage.NeedsPod}, pod, &owner)
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", title, got, c.want)
		}
	}
}

package remotepods

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestAPodIsKeptUntilItsOutcomeIsRecorded(t *testing.T) {
	seen := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "stage-abcde-0", Finalizers: []string{v1alpha1.FinalizerRemoteOutcome}}}
	for title, c := range map[string]struct {
		phase   v1alpha1.Phase
		launch  int32
		deleted *metav1.Time
		podGC   v1alpha1.PodGC
		want    chore
	}{
		"running":              {phase: v1alpha1.PhaseRunning, podGC: v1alpha1.PodGCOnPodCompletion},
		"deleted and stopping": {phase: v1alpha1.PhaseRunning, deleted: &metav1.Time{}},
		"an earlier attempt":   {phase: v1alpha1.PhaseRunning, launch: 1, want: chore{release: true}},
		"failed, and kept":     {phase: v1alpha1.PhaseFailed, podGC: v1alpha1.PodGCOnPodSuccess, want: chore{release: true}},
		"collected":            {phase: v1alpha1.PhaseFailed, podGC: v1alpha1.PodGCOnPodCompletion, want: chore{release: true, remove: true}},
		"deleted and ended":    {phase: v1alpha1.PhaseCancelled, deleted: &metav1.Time{}, want: chore{release: true, remove: true}},
	} {
		var stage v1alpha1.Stage
		stage.DeletionTimestamp, stage.Spec.Origin.PodGC, stage.Status.Phase, stage.Status.Launch.Number = c.deleted, c.podGC, c.phase, c.launch
		if got := choreFor(seen, &stage, &v1alpha1.WorkflowRun{}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", title, got, c.want)
		}
	}
}

package backup

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestWhichStagesMayStartWork(t *testing.T) {
	markAs := func(value string) func(*v1alpha1.Stage) {
		return func(stage *v1alpha1.Stage) {
			stage.Annotations = map[string]string{v1alpha1.AnnotationStartedAs: value}
		}
	}
	for name, c := range map[string]struct {
		change                     func(*v1alpha1.Stage)
		wantMissing                string
		wantRestored, wantMayStart bool
	}{
		"new":       {change: func(*v1alpha1.Stage) {}, wantMissing: "s/uid"},
		"suspended": {change: func(stage *v1alpha1.Stage) { stage.Spec.Suspend = true }, wantMayStart: true},
		"marked":    {change: markAs("s/uid"), wantMayStart: true},
		"restored":  {change: markAs("s/original"), wantRestored: true},
		"a child": {wantMayStart: true, change: func(stage *v1alpha1.Stage) {
			v1alpha1.MarkChildAsStarted(stage)
			stage.OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}}
		}},
		"an orphaned child": {wantMayStart: true, change: func(stage *v1alpha1.Stage) {
			v1alpha1.MarkChildAsStarted(stage)
			stage.Status.Phase = v1alpha1.PhaseRunning
		}},
		"a child restored without the webhooks": {
			change:      func(stage *v1alpha1.Stage) { v1alpha1.MarkChildAsStarted(stage) },
			wantMissing: "s/" + string(v1alpha1.UnknownUID), wantRestored: true,
		},
	} {
		g, stage := NewWithT(t), &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Name: "s", UID: "uid"}}
		c.change(stage)
		g.Expect(MissingAnnotations(stage)[v1alpha1.AnnotationStartedAs]).To(Equal(c.wantMissing), name)
		g.Expect(IsRestored(stage)).To(Equal(c.wantRestored), name)
		g.Expect(MayStartWork(stage)).To(Equal(c.wantMayStart), name)
	}
}

func TestARestoredRunKnowsWhatItStartedWith(t *testing.T) {
	g, createdAt := NewWithT(t), metav1.NewTime(time.Unix(1000, 0))
	run := &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{Name: "r", UID: "original", CreationTimestamp: createdAt},
	}
	run.Spec.Params = v1alpha1.Values{"given": {Raw: []byte("1")}}
	run.Status.Params = v1alpha1.Values{"given": {Raw: []byte("1")}, "default": {Raw: []byte("2")}}
	run.Status.Frozen = &v1alpha1.FrozenDefinitions{TTL: &v1alpha1.TTL{Failed: "1h"}}
	run.Annotations = RunAnnotations(run)
	g.Expect(ReadStartedWith(run)).To(BeZero())

	run.UID = "new"
	g.Expect(ReadStartedWith(run)).To(Equal(StartedWith{
		ScheduledAt: &createdAt,
		Params:      v1alpha1.Values{"default": {Raw: []byte("2")}},
		TTL:         &v1alpha1.TTL{Failed: "1h"},
	}))

	run.Status.FinishedAt = &createdAt
	g.Expect(RetainedUntil(run)).To(BeZero())
	run.Status.Reason = v1alpha1.ReasonRestored
	g.Expect(RetainedUntil(run)).To(Equal(createdAt.Add(GracePeriod)))
}

package actions

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestASlotWithARestoredRunGetsNoSecond(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	workflow := &v1alpha1.Workflow{}
	workflow.Namespace, workflow.Name, workflow.UID = "n", "w", "before"
	workflow.Spec.Triggers = []v1alpha1.Trigger{{Name: "t", Cron: &v1alpha1.Cron{Schedules: []string{"@daily"}}}}
	backfill, now := Backfill{Workflow: workflow, From: "2027-01-01"}, time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	slots, err := backfill.Slots(now)
	g.Expect(err).NotTo(HaveOccurred())
	restored := slots[0].Run
	restored.Annotations[v1alpha1.AnnotationStartedAs] = restored.Name + "/before"
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(restored).Build()

	workflow.UID = "after"
	slots, err = backfill.Slots(now)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ReuseRestoredRuns(t.Context(), cluster, workflow, slots)).To(Succeed())
	g.Expect(slots[0].Start(t.Context(), cluster)).To(BeFalse())
	g.Expect(slots[1].Start(t.Context(), cluster)).To(BeTrue())
}

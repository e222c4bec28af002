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

func TestTheSlotsOfABackfill(t *testing.T) {
	workflow := &v1alpha1.Workflow{}
	workflow.Namespace, workflow.Name, workflow.UID = "n", "w", "uid"
	noon := &v1alpha1.Cron{Schedules: []string{"0 12 * * *"}, TimeZone: "Europe/Paris"}
	workflow.Spec.Triggers = []v1alpha1.Trigger{{Name: "noon", Cron: noon}}
	now := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

	for name, test := range map[string]struct {
		backfill Backfill
		wantDays []int
		wantErr  string
	}{
		"until now":          {backfill: Backfill{From: "2027-01-02"}, wantDays: []int{2, 3}},
		"whole days":         {backfill: Backfill{From: "2027-01-01", To: "2027-01-02"}, wantDays: []int{1, 2}},
		"a local time":       {backfill: Backfill{From: "2027-01-02 12:00"}, wantDays: []int{2, 3}},
		"a time in UTC":      {backfill: Backfill{From: "2027-01-02T12:00Z"}, wantDays: []int{3}},
		"never the future":   {backfill: Backfill{From: "2027-01-05"}, wantErr: "no past slot"},
		"not a time":         {backfill: Backfill{From: "May"}, wantErr: `from: "May" is not a time`},
		"too many":           {backfill: Backfill{From: "2000-01-01"}, wantErr: "more than 1000 slots"},
		"a misspelt trigger": {backfill: Backfill{Trigger: "nooon"}, wantErr: `did you mean "noon"`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			test.backfill.Workflow = workflow
			slots, err := test.backfill.Slots(now)
			if test.wantErr != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.wantErr)))
				return
			}
			var days []int
			for _, slot := range slots {
				days = append(days, slot.Time.Day())
				g.Expect(slot.Run.OwnerReferences).To(BeEmpty())
				g.Expect(slot.Run.Labels).To(HaveKeyWithValue(LabelBackfill, "noon"))
				g.Expect(slot.Run.Labels).NotTo(HaveKey(v1alpha1.LabelTrigger))
			}
			g.Expect(days, err).To(Equal(test.wantDays))
		})
	}
}

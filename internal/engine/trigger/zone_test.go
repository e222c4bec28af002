package trigger

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/cron"
)

func TestEachNightGetsItsOwnDate(t *testing.T) {
	g := NewWithT(t)
	var workflow v1alpha1.Workflow
	g.Expect(yaml.UnmarshalStrict([]byte(`
metadata: {name: report, namespace: ns, uid: u}
spec:
  params: [{name: day}]
  triggers:
    - name: nightly
      cron: {schedules: ["30 1 * * *"], timeZone: Europe/Berlin}
      params: {day: "${{ strftime(run.scheduledAt, '%F') }}"}
      when: "strftime(run.scheduledAt, '%H:%M') == '01:30'"
      concurrencyKey: "${{ strftime(run.scheduledAt, '%F') }}"
      run: {labels: {day: "${{ strftime(run.scheduledAt, '%F') }}"}}`), &workflow)).To(Succeed())
	in := Input{Workflow: &workflow, Trigger: &workflow.Spec.Triggers[0]}
	slots, err := cron.Parse(in.Trigger.Cron.Schedules, in.Trigger.Cron.TimeZone)
	g.Expect(err).NotTo(HaveOccurred())

	first := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	slot := first
	for night := range 365 {
		slot = slots.Next(slot)
		day := first.AddDate(0, 0, night).Format(time.DateOnly)
		run, err := BuildRunForSlot(in, slot.UTC())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(string(run.Spec.Params["day"].Raw)).To(Equal(`"` + day + `"`))
		g.Expect([]string{run.Labels["day"], concurrencyKey(run)}).To(HaveEach(day))
		g.Expect(run.Spec.TimeZone).To(Equal("Europe/Berlin"))
	}
}

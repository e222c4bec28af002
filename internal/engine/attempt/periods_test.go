package attempt

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

// note ends a reconcile at a second of the execution's life, with the execution as an item of a loop.
func (c *course) note(second int) {
	c.record.Worked = nil
	status := v1alpha1.StageStatus{Items: []v1alpha1.ItemStatus{{ExecutionStatus: c.record}}}
	RecordPeriods(&status, epoch.Add(time.Duration(second)*time.Second))
	c.record = status.Items[0].ExecutionStatus
}

func (c *course) see(second int, seen Observation) {
	c.in.Now = epoch.Add(time.Duration(second) * time.Second)
	Advance(&c.record, seen, c.in)
	c.note(second)
}

func TestPeriodsTellWorkFromEachKindOfWait(t *testing.T) {
	c := begin(t, `{container: {image: i}, retry: {limit: 1, backoff: {initial: 5s}}}`)
	Postpone(&c.record, v1alpha1.State{Reason: v1alpha1.ReasonLock})
	c.note(0)
	c.note(1)
	c.see(10, waiting(Pending, "", false))
	c.see(12, running)
	c.see(13, running)
	c.see(20, failed)
	c.see(25, waiting(Pending, "", false))
	neverSeenRunning := succeeded
	neverSeenRunning.WorkStartedAt = epoch.Add(26 * time.Second)
	c.see(28, neverSeenRunning)
	NewWithT(t).Expect(c.record.Periods).To(Equal([]v1alpha1.Period{
		{At: 0, Wait: "Lock"}, {At: 10_000, Wait: "Starting"}, {At: 12_000},
		{At: 20_000, Wait: "Backoff"}, {At: 25_000, Wait: "Starting"}, {At: 26_000},
	}))
}

func TestAnUnchangedStateAddsNoPeriod(t *testing.T) {
	for _, progress := range []Progress{Pending, Running, Waiting} {
		c := begin(t, `{container: {image: i}}`)
		seen := waiting(progress, v1alpha1.ReasonNotReady, false)
		seen.WorkStartedAt = epoch
		c.see(1, seen)
		before := c.record.Periods
		c.see(2, seen)
		NewWithT(t).Expect(c.record.Periods).To(Equal(before))
	}
}

func TestTheOldestPeriodsBecomeUnrecorded(t *testing.T) {
	g := NewWithT(t)
	c := begin(t, `{container: {image: i}, retry: {limit: 50}}`)
	for second := 0; second < 80; second += 2 {
		c.see(second, running)
		c.see(second+1, failed)
	}
	g.Expect(c.record.Periods).To(HaveLen(maxPeriods))
	g.Expect(c.record.Periods[0]).To(Equal(v1alpha1.Period{Wait: v1alpha1.WaitUnrecorded}))
	g.Expect(c.record.Periods[maxPeriods-1]).To(Equal(v1alpha1.Period{At: 79_000, Wait: "Backoff"}))
}

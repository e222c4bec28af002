package attempt

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

// recordPeriodsAt ends a reconcile at a second of the execution's life, with the execution as an item of a loop.
func (c *execution) recordPeriodsAt(second int) {
	c.status.Worked = nil
	status := v1alpha1.StageStatus{Items: []v1alpha1.ItemStatus{{ExecutionStatus: c.status}}}
	RecordPeriods(&status, epoch.Add(time.Duration(second)*time.Second))
	c.status = status.Items[0].ExecutionStatus
}

func (c *execution) observeAt(second int, observation Observation) {
	c.in.Now = epoch.Add(time.Duration(second) * time.Second)
	Advance(&c.status, observation, c.in)
	c.recordPeriodsAt(second)
}

func TestPeriodsTellWorkFromEachKindOfWait(t *testing.T) {
	c := beginExecution(t, `{container: {image: i}, retry: {limit: 1, backoff: {initial: 5s}}}`)
	Postpone(&c.status, v1alpha1.State{Reason: v1alpha1.ReasonLock})
	c.recordPeriodsAt(0)
	c.recordPeriodsAt(1)
	c.observeAt(10, waiting(Pending, "", false))
	c.observeAt(12, running)
	c.observeAt(13, running)
	c.observeAt(20, failed)
	c.observeAt(25, waiting(Pending, "", false))
	neverSeenRunning := succeeded
	neverSeenRunning.WorkStartedAt = epoch.Add(26 * time.Second)
	c.observeAt(28, neverSeenRunning)
	NewWithT(t).Expect(c.status.Periods).To(Equal([]v1alpha1.Period{
		{At: 0, Wait: "Lock"}, {At: 10_000, Wait: "Starting"}, {At: 12_000},
		{At: 20_000, Wait: "Backoff"}, {At: 25_000, Wait: "Starting"}, {At: 26_000},
	}))
}

func TestAnUnchangedStateAddsNoPeriod(t *testing.T) {
	for _, progress := range []Progress{Pending, Running, Waiting} {
		c := beginExecution(t, `{container: {image: i}}`)
		observation := waiting(progress, v1alpha1.ReasonNotReady, false)
		observation.WorkStartedAt = epoch
		c.observeAt(1, observation)
		before := c.status.Periods
		c.observeAt(2, observation)
		NewWithT(t).Expect(c.status.Periods).To(Equal(before))
	}
}

func TestTheOldestPeriodsBecomeUnrecorded(t *testing.T) {
	g := NewWithT(t)
	c := beginExecution(t, `{container: {image: i}, retry: {limit: 50}}`)
	for second := 0; second < 80; second += 2 {
		c.observeAt(second, running)
		c.observeAt(second+1, failed)
	}
	g.Expect(c.status.Periods).To(HaveLen(maxPeriods))
	g.Expect(c.status.Periods[0]).To(Equal(v1alpha1.Period{Wait: v1alpha1.WaitUnrecorded}))
	g.Expect(c.status.Periods[maxPeriods-1]).To(Equal(v1alpha1.Period{At: 79_000, Wait: "Backoff"}))
}

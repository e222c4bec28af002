package sleep

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

func TestASleepEndsOnTimeUnlessItsTimeoutCameFirst(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	end := start.Add(time.Minute)
	for name, c := range map[string]struct {
		now, deadline time.Time
		wantPhase     v1alpha1.Phase
		wantRecheckAt time.Time
	}{
		"before its end":        {now: start, wantPhase: v1alpha1.PhaseWaiting, wantRecheckAt: end},
		"at its end":            {now: end, wantPhase: v1alpha1.PhaseSucceeded},
		"with a later timeout":  {now: end.Add(time.Hour), deadline: end, wantPhase: v1alpha1.PhaseSucceeded},
		"with an early timeout": {now: end, deadline: start, wantPhase: v1alpha1.PhaseWaiting, wantRecheckAt: end},
	} {
		g := NewWithT(t)
		result, err := Definition.Evaluate(kind.Input{
			Work:      &v1alpha1.Work{Sleep: "${{ 30 * 2 }}s"},
			Vars:      expr.Vars{},
			StartedAt: start,
			Deadline:  c.deadline,
			Now:       c.now,
		})
		g.Expect(err).NotTo(HaveOccurred(), name)
		g.Expect(result.State.Phase).To(Equal(c.wantPhase), name)
		g.Expect(result.RecheckAt).To(Equal(c.wantRecheckAt), name)
	}
}

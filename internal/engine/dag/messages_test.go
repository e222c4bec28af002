package dag

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

// outerMessage returns the message of a run whose only stage runs a nested graph, and has ended with a message.
func outerMessage(g Gomega, stageName string, phase v1alpha1.Phase, message string) string {
	workflow := fmt.Sprintf(`
templates: [{name: graph, stages: [{name: a, sleep: 1s}, {name: b, sleep: 1s}]}]
stages: [{name: %s, uses: {template: graph}}]`, stageName)
	statuses := fmt.Sprintf(`{%s: {phase: %s, message: %q}}`, stageName, phase, message)
	return Decide(input(g, workflow, statuses)).State.Message
}

func TestANestedFailureHasOnePathAndOneCause(t *testing.T) {
	tests := []struct{ nested, want string }{
		{"stage a failed: exit code 3", "stage top/a failed: exit code 3"},
		{"stage a/b (and 2 more) failed: bad: very\nbad", "stage top/a/b (and 2 more) failed: bad: very\nbad"},
		{"2 of 9 items failed; item 4: stage a failed: exit", "stage top[4]/a (and 1 more) failed: exit"},
		{"stage a failed: 1 of 3 items failed; item 0: exit", "stage top/a failed: 1 of 3 items failed; item 0: exit"},
		{"1 of 3 items failed; item 0: timed out", "stage top failed: 1 of 3 items failed; item 0: timed out"},
		{"the run timed out after 1s", "stage top failed: the run timed out after 1s"},
	}
	for _, test := range tests {
		g := NewWithT(t)
		g.Expect(outerMessage(g, "top", v1alpha1.PhaseFailed, test.nested)).To(Equal(test.want))
	}
}

func TestARecursionIsNamedOnce(t *testing.T) {
	g := NewWithT(t)
	message := "stage leaf ended in error: too deep"
	for range 12 {
		message = outerMessage(g, "again", v1alpha1.PhaseError, message)
	}
	g.Expect(outerMessage(g, "top", v1alpha1.PhaseError, message)).
		To(Equal("stage top/again*12/leaf ended in error: too deep"))
}

func TestTheCauseOfACancellationReachesEveryLevel(t *testing.T) {
	tests := []struct {
		interruption v1alpha1.State
		want         string
	}{
		{CancelledState("by trigger nightly"), "by trigger nightly"},
		{
			v1alpha1.State{Reason: v1alpha1.ReasonTimedOut, Message: "the run timed out after 5s"},
			"because run ci timed out after 5s",
		},
		{
			v1alpha1.State{Reason: v1alpha1.ReasonStageFailed, Message: "stage test failed: exit code 1"},
			"by failFast in run ci, because stage test failed",
		},
	}
	for _, test := range tests {
		g := NewWithT(t)
		stage := CancelledStageState(InterruptionCause("ci", test.interruption))
		g.Expect(stage.Message).To(Equal("it was cancelled " + test.want))

		nestedRun := CancelledState(StopCause("ci-deploy", stage))
		g.Expect(nestedRun.Message).To(Equal("the run was cancelled " + test.want))
		g.Expect(InterruptionCause("ci-deploy-0", nestedRun)).To(Equal(test.want))
	}
}

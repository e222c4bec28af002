package admission

import "testing"

func TestARunCannotClaimToBeNested(t *testing.T) {
	run := `{metadata: {labels: {windlass.dev/run: other}}, spec: {workflow: {stages: [{name: a, sleep: 1s}]}}}`
	result := mustReview(t, Request{Kind: "WorkflowRun", Object: toJSON(t, run)})
	expect(t, run, result.Errors, "metadata.labels[windlass.dev/run]: only the manager sets this")
}

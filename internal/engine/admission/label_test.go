package admission

import "testing"

func TestARunCannotPassForAPartOfAnother(t *testing.T) {
	run := `{metadata: {labels: {windlass.dev/run: other}}, spec: {workflow: {stages: [{name: a, sleep: 1s}]}}}`
	verdict := ask(t, Request{Kind: "WorkflowRun", Object: toJSON(t, run)})
	expect(t, run, verdict.Errors, "metadata.labels[windlass.dev/run]: only the manager sets this")
}

package trigger

import "testing"

func TestARunHasItsTriggersExecution(t *testing.T) {
	run, err := newFixture(t, "run: {execution: {namespace: other}}", "").buildRun(epoch)
	if err != nil || run.Spec.Execution == nil || run.Spec.Execution.Namespace != "other" {
		t.Errorf("got %+v, %v", run, err)
	}
}

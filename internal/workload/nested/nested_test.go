package nested

import (
	"fmt"
	"testing"
	"time"

	"cel.dev/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/test/literal"
)

const templates = `
templates:
  - {name: graph, parallelism: 5, failFast: true, timeout: 5s, stages: [{name: a, sleep: 1s}]}
  - {name: wrapper, params: [{name: most, type: integer}], parallelism: "${{ params.most }}", uses: {template: graph}}
  - {name: again, when: false, timeout: 5s, retry: {limit: 5}, uses: {template: again}}
`

func TestTheCallersPolicyWins(t *testing.T) {
	for stage, want := range map[string]string{
		`uses: {template: graph}`: "5 true 5s",
		`uses: {template: graph}, parallelism: "${{ 1 + 1 }}", failFast: false, timeout: 1m`:   "2 false ",
		`uses: {template: graph}, forEach: [1], parallelism: 2, failFast: false`:               "5 true 5s",
		`uses: {template: wrapper}, with: {most: 3}, parallelism: 2`:                           "2 true 5s",
		`uses: {template: wrapper}, with: {most: "${{ item }}"}, forEach: [3], parallelism: 2`: "3 true 5s",
		`uses: {template: again}, timeout: 1m`:                                                 "1m0s 0",
	} {
		workflow := literal.Decode[v1alpha1.WorkflowSpec](t, templates+"stages: [{name: a, "+stage+"}]")
		program, errs := compile.Workflow(compile.Definitions{Workflow: workflow}, field.NewPath("spec"))
		if errs != nil {
			t.Fatal(errs)
		}
		node := program.Plan(v1alpha1.TemplateRef{}).Stages[0]
		owner := &v1alpha1.Stage{Spec: v1alpha1.StageSpec{Work: node.Work, Origin: node.Origin}}
		launch := attempt.Launch{Stage: owner, Spec: &owner.Spec, Work: node.InnermostWork(), Vars: expr.Vars{}}
		launch.Timeout, _ = launch.Vars.RenderTimeout(node.Timeout, 0)
		if node.HasLoop {
			launch.Index, launch.Item = new(int32(0)), types.Int(3)
		}
		run, err := Build(launch)
		if err != nil {
			t.Fatal(err)
		}
		plan := Plan(program, run)
		got := fmt.Sprint(plan.Parallelism, " ", plan.FailFast, " ", plan.Timeout)
		if plan.IsSingleStage {
			got = fmt.Sprint(plan.SortedStages[0].Timeout, " ", plan.SortedStages[0].Retry.Limit)
		}
		if got != want || run.Spec.Nesting.Depth != 1 {
			t.Errorf("%s: got %q at depth %d, want %q", stage, got, run.Spec.Nesting.Depth, want)
		}
	}
}

func TestObserveRun(t *testing.T) {
	for _, c := range []struct{ run, record, want string }{
		{`status: {phase: Pending, reason: Lock}`, "", "Lock timed=false"},
		{`status: {phase: Running, startedAt: "2030-01-01T00:00:00Z"}`, "", " timed=true"},
		{`status: {phase: Cancelled}`, "stop: {phase: Failed, reason: TimedOut}", "TimedOut timed=false"},
		{`status: {phase: Failed, reason: StageFailed}`, "stop: {reason: TimedOut}", "StageFailed timed=false"},
		{`metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`, "", "Deleted timed=false"},
	} {
		launch := attempt.Launch{Status: *literal.Decode[v1alpha1.Launch](t, c.record), Now: time.Unix(1, 0)}
		observation := ObserveRun(literal.Decode[v1alpha1.WorkflowRun](t, c.run), launch)
		timed := !observation.TimeoutStart.IsZero()
		got := fmt.Sprintf("%s%s timed=%t", observation.Wait.Reason, observation.Outcome.Reason, timed)
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.run, got, c.want)
		}
	}
}

func TestARunIsQueuedUntilOneOfItsStagesIsAtWork(t *testing.T) {
	for stages, want := range map[string]bool{
		``:                                     true,
		`{phase: Succeeded}, {phase: Pending}`: true,
		`{phase: Pending}, {phase: Running}`:   false,
		`{phase: Waiting}`:                     false,
	} {
		run := literal.Decode[v1alpha1.WorkflowRun](t, "status: {phase: Running, stages: ["+stages+"]}")
		if got := ObserveRun(run, attempt.Launch{}).Queued; got != want {
			t.Errorf("%s: got %t", stages, got)
		}
	}
}

// Package fail defines the `fail` workload, which ends its stage as Failed at once, with a message.
// Package kinds registers it.
package fail

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// Definition describes the `fail` workload.
var Definition = kind.Definition{
	Executor:         kind.ExecutorInProcess,
	Evaluate:         evaluate,
	Check:            check,
	CheckIneffective: checkIneffective,
	CheckOutput:      refuseOutput,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	c.CheckText(work.Fail, path, scope)
}

func checkIneffective(c kind.Checker, work *v1alpha1.Work, path *field.Path) {
	const message = "the stage fails at once, so this has no effect: remove it"
	if work.Timeout != "" {
		c.Invalidf(path.Child("timeout"), message)
	}
	if work.Cache != nil {
		c.Invalidf(path.Child("cache"), message)
	}
}

func refuseOutput(c kind.Checker, _ *v1alpha1.Work, _ v1alpha1.Output, path *field.Path) {
	c.Invalidf(path, "a stage that fails has no outputs: remove this")
}

func evaluate(in kind.Input) (kind.Result, error) {
	message, err := in.Vars.Render(in.Work.Fail)
	if err != nil {
		return kind.Result{}, fmt.Errorf("fail: %w", err)
	}
	return kind.Fail(v1alpha1.ReasonFail, message), nil
}

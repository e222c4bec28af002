// Package computed defines the workload of a stage that has only `outputs`. It computes their values without a pod.
// Package kinds registers it.
package computed

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// Definition describes the workload of a stage that has only `outputs`.
var Definition = kind.Definition{
	Executor:         kind.ExecutorInProcess,
	Evaluate:         func(in kind.Input) (kind.Result, error) { return kind.Succeed(in, nil), nil },
	Check:            func(kind.Checker, *v1alpha1.Work, *field.Path, *expr.Shape) {}, // It has no block of its own.
	CheckIneffective: checkIneffective,
	CheckOutput:      checkOutput,
}

func checkIneffective(c kind.Checker, work *v1alpha1.Work, path *field.Path) {
	const message = "a stage with only outputs ends at once, so this has no effect: remove it, or add a workload"
	if work.Timeout != "" {
		c.Invalidf(path.Child("timeout"), message)
	}
	if work.Retry != nil {
		c.Invalidf(path.Child("retry"), message)
	}
	if work.Cache != nil {
		c.Invalidf(path.Child("cache"), message)
	}
}

func checkOutput(c kind.Checker, _ *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	if output.Value == nil {
		c.Required(path.Child("value"),
			"a stage without a workload only computes values: give one, or add a workload such as container")
	}
}

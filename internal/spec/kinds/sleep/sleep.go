// Package sleep defines the `sleep` workload, which waits for a length of time without a pod.
// Package kinds registers it.
package sleep

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// Definition describes the `sleep` workload.
var Definition = kind.Definition{
	Executor:    kind.ExecutorInProcess,
	Evaluate:    evaluate,
	Check:       check,
	CheckOutput: kind.RequireOutputValue,
	WaitReason:  v1alpha1.ReasonSleep,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	c.CheckDuration(work.Sleep, path, scope)
}

func evaluate(in kind.Input) (kind.Result, error) {
	duration, err := in.Vars.RenderDuration(in.Work.Sleep, 0)
	if err != nil {
		return kind.Result{}, fmt.Errorf("sleep: %w", err)
	}
	endsAt := in.StartedAt.Add(duration)
	// If the manager was down until after both the timeout and the end of the sleep, the earlier one still counts.
	timesOutFirst := !in.Deadline.IsZero() && in.Deadline.Before(endsAt)
	if in.Now.Before(endsAt) || timesOutFirst {
		return kind.Wait(v1alpha1.ReasonSleep, fmt.Sprintf("sleeping for %s", duration), endsAt), nil
	}
	return kind.Succeed(in, nil), nil
}

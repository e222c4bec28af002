// Package approval defines the `approval` workload, which waits until a person sets the Stage's `spec.result`.
// Package kinds registers it. Admission, the CLI and the UI call Render to learn who is asked, and what.
package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// Definition describes the `approval` workload.
var Definition = kind.Definition{
	Executor: kind.ExecutorInProcess,
	Evaluate: evaluate,
	Check:    check,
	Refusals: kind.Refusals{
		Loop:  "a Stage takes one answer: to ask for each item, put the approval in a template and loop over that",
		Retry: "an approval is answered once: remove this, and rerun the run to ask again",
		Cache: "an approval is given for one run: remove this",
	},
	CheckOutput: kind.RefuseFileOutput,
	CacheLimits: func(*v1alpha1.Work) kind.CacheLimits { return kind.CacheLimits{UnknownInput: "asks a person"} },
	WaitReason:  v1alpha1.ReasonApproval,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	c.CheckText(work.Approval.Prompt, path.Child("prompt"), scope)
	checkNames(c, work.Approval.Users, path.Child("users"), scope)
	checkNames(c, work.Approval.Groups, path.Child("groups"), scope)
}

func checkNames(c kind.Checker, names []string, path *field.Path, scope *expr.Shape) {
	if i := slices.Index(names, ""); i >= 0 {
		c.Required(path.Index(i), "give a name, or remove the entry")
	}
	for i, name := range names {
		c.CheckText(name, path.Index(i), scope)
	}
}

func evaluate(in kind.Input) (kind.Result, error) {
	if in.StageResult != nil {
		return kind.FromStageResult(in, kind.ResultWording{
			SuccessMessage: "approved by " + in.StageResult.CompletedBy,
			FailureReason:  v1alpha1.ReasonRejected,
			FailureMessage: "rejected by " + in.StageResult.CompletedBy,
		}), nil
	}
	rendered, err := Render(in.Work.Approval, in.Vars)
	if err != nil {
		return kind.Result{}, err
	}
	message := "waiting for approval"
	if approvers := DescribeApprovers(rendered); approvers != "" {
		message += " by " + approvers
	}
	if rendered.Prompt != "" {
		message += ": " + rendered.Prompt
	}
	return kind.Wait(v1alpha1.ReasonApproval, message, time.Time{}), nil
}

// Render returns a copy of an approval with its expressions rendered, and the first error.
// It goes on after an error, so that all the large values that the approval reads are fetched at once.
func Render(approval *v1alpha1.Approval, vars expr.Vars) (*v1alpha1.Approval, error) {
	var firstErr error
	render := func(fieldName, text string) string {
		result, err := vars.Render(text)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("approval.%s: %w", fieldName, err)
		}
		return result
	}
	rendered := approval.DeepCopy()
	rendered.Prompt = render("prompt", approval.Prompt)
	for i, user := range approval.Users {
		rendered.Users[i] = render("users", user)
	}
	for i, group := range approval.Groups {
		rendered.Groups[i] = render("groups", group)
	}
	return rendered, firstErr
}

// DescribeApprovers names those who may answer a rendered approval, as in "ann or group ops".
// It returns "" if anyone may.
func DescribeApprovers(approval *v1alpha1.Approval) string {
	approvers := slices.Clone(approval.Users)
	for _, group := range approval.Groups {
		approvers = append(approvers, "group "+group)
	}
	return strings.Join(approvers, " or ")
}

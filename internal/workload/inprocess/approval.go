package inprocess

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
)

// Question returns an approval with its expressions rendered.
func Question(approval *v1alpha1.Approval, vars expr.Vars) (*v1alpha1.Approval, error) {
	question := approval.DeepCopy()
	var first error
	render := func(field string, text *string) {
		var err error
		if *text, err = vars.Render(*text); err != nil && first == nil {
			first = fmt.Errorf("approval.%s: %w", field, err)
		}
	}
	render("prompt", &question.Prompt)
	for i := range question.Users {
		render("users", &question.Users[i])
	}
	for i := range question.Groups {
		render("groups", &question.Groups[i])
	}
	return question, first
}

// Approvers names those who may answer a question. It is empty if anyone may.
func Approvers(question *v1alpha1.Approval) string {
	who := slices.Clone(question.Users)
	for _, group := range question.Groups {
		who = append(who, "group "+group)
	}
	return strings.Join(who, " or ")
}

func approval(seen attempt.Observation, launch attempt.Launch) attempt.Observation {
	if result := launch.Spec.Result; result != nil {
		by := " by " + result.CompletedBy
		return Answered(result, launch, "approved"+by, v1alpha1.State{Reason: v1alpha1.ReasonRejected, Message: "rejected" + by})
	}
	question, err := Question(launch.Work.Approval, launch.Vars)
	if err != nil {
		return attempt.EndedInError(v1alpha1.ReasonExpression, err.Error())
	}
	seen.Wait = attempt.Wait{Reason: v1alpha1.ReasonApproval, Message: "waiting for approval"}
	if who := Approvers(question); who != "" {
		seen.Wait.Message += " by " + who
	}
	if question.Prompt != "" {
		seen.Wait.Message += ": " + question.Prompt
	}
	return seen
}

// Answered is the end that a result gives a launch, with the words for either outcome.
func Answered(result *v1alpha1.StageResult, launch attempt.Launch, success string, failure v1alpha1.State) attempt.Observation {
	texts, artifacts := map[string]string{}, map[string]ref.Val{}
	for _, output := range launch.Work.Outputs {
		given, found := result.Outputs[output.Name]
		if value, err := expr.FromArgument(given, output.Type); found && err == nil && (output.Type == v1alpha1.TypeArtifact || expr.AsRef(value) != nil) {
			artifacts[output.Name] = value
		} else if value, err := expr.FromValue(given); found && err == nil {
			texts[output.Name], _ = expr.ToText(value) // it was read from JSON
		}
	}
	approved := result.Phase == v1alpha1.PhaseSucceeded
	values, problem := outputs.Collect(launch.Work.Outputs, launch.Vars, outputs.Source{
		Texts: texts, Stored: artifacts, Evaluate: approved, DescribeMissing: func(v1alpha1.Output) string { return "the result does not have it" },
	})
	noted := func(words string) string { return strings.Trim(words+": "+result.Message, ": ") }
	state := v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: failure.Reason, Message: noted(failure.Message)}
	if approved {
		state = *cmp.Or(problem, &v1alpha1.State{Phase: v1alpha1.PhaseSucceeded, Message: noted(success)})
	}
	return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: state}, Outputs: values}
}

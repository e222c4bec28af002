package kind

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
)

// Input is all that Definition.Evaluate may depend on. The manager may restart between two calls, so a kind can keep
// no state of its own.
type Input struct {
	// Work has the kind's block and the declared outputs.
	Work *v1alpha1.Work
	// Vars renders the work's expressions.
	Vars expr.Vars
	// StageResult is the Stage's `spec.result`, or nil.
	StageResult *v1alpha1.StageResult
	// StartedAt is when the attempt began.
	StartedAt time.Time
	// Deadline is when the attempt times out. It is zero if there is no timeout, and on the first call.
	Deadline time.Time
	Now      time.Time
}

// Result is the state of an attempt that runs in the manager. Make one with Wait, Succeed or Fail.
type Result struct {
	// State has the phase Waiting, or else the phase in which the attempt ends.
	State v1alpha1.State
	// Outputs are those of an attempt that has ended.
	Outputs v1alpha1.Values
	// RecheckAt is when to evaluate a waiting attempt again. If it is zero, that happens only when the Stage changes.
	RecheckAt time.Time
}

// Wait returns the result of an attempt that is still waiting. The reason is one word in CamelCase.
func Wait(reason, message string, recheckAt time.Time) Result {
	return Result{
		State:     v1alpha1.State{Phase: v1alpha1.PhaseWaiting, Reason: reason, Message: message},
		RecheckAt: recheckAt,
	}
}

// Fail returns the result of an attempt that has failed. The reason is one word in CamelCase.
func Fail(reason, message string) Result {
	return Result{State: v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: reason, Message: message}}
}

// Succeed returns the result of an attempt that has succeeded. It evaluates the declared outputs, and adds the values
// of the kind's BuiltInOutputs, which may be nil. If an output cannot be computed, the result is that failure instead.
func Succeed(in Input, builtIn map[string]ref.Val) Result {
	values, failure := outputs.Collect(in.Work.Outputs, in.Vars, outputs.Source{Evaluate: true})
	all := outputs.Set{Vars: in.Vars, Values: values}
	for _, name := range slices.Sorted(maps.Keys(builtIn)) {
		if _, isDeclared := values[name]; !isDeclared {
			failure = cmp.Or(failure, all.Add(name, builtIn[name]))
		}
	}
	if failure != nil {
		return Result{State: *failure, Outputs: all.Values}
	}
	return Result{State: v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}, Outputs: all.Values}
}

// ResultWording is how FromStageResult describes each outcome. The result's own message is appended.
type ResultWording struct {
	SuccessMessage string
	FailureReason  string
	FailureMessage string
}

// FromStageResult ends an attempt with the result that a person or a delegate has given, which is in.StageResult.
func FromStageResult(in Input, wording ResultWording) Result {
	source := outputSource(in.StageResult, in.Work.Outputs)
	values, outputFailure := outputs.Collect(in.Work.Outputs, in.Vars, source)
	withMessage := func(prefix string) string { return strings.Trim(prefix+": "+in.StageResult.Message, ": ") }

	result := Result{Outputs: values}
	switch {
	case in.StageResult.Phase != v1alpha1.PhaseSucceeded:
		result.State = Fail(wording.FailureReason, withMessage(wording.FailureMessage)).State
	case outputFailure != nil:
		result.State = *outputFailure
	default:
		result.State = v1alpha1.State{Phase: v1alpha1.PhaseSucceeded, Message: withMessage(wording.SuccessMessage)}
	}
	return result
}

// outputSource returns the values that a result has for the declared outputs.
func outputSource(result *v1alpha1.StageResult, declared []v1alpha1.Output) outputs.Source {
	source := outputs.Source{
		Texts:           map[string]string{},
		Stored:          map[string]ref.Val{},
		Evaluate:        result.Phase == v1alpha1.PhaseSucceeded,
		DescribeMissing: func(v1alpha1.Output) string { return "the result does not have it" },
	}
	for _, output := range declared {
		encoded, found := result.Outputs[output.Name]
		if !found {
			continue
		}
		value, err := expr.FromArgument(encoded, output.Type)
		if err == nil && (output.Type == v1alpha1.TypeArtifact || expr.AsRef(value) != nil) {
			source.Stored[output.Name] = value
		} else if value, err := expr.FromValue(encoded); err == nil {
			source.Texts[output.Name], _ = expr.ToText(value) // A value that was read from JSON always has a text.
		}
	}
	return source
}

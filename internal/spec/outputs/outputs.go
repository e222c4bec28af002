// Package outputs computes the values of a stage's declared outputs from what its workload produced. The workloads and
// the agent call Collect when an attempt ends.
//
// A function here reports a failure as the *v1alpha1.State that the attempt should end in, and success as nil.
package outputs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// MaxInlineSize is how many bytes the outputs in one status may take together. Further outputs are saved in the
// expr.ValueStore, and the status holds references to them.
const MaxInlineSize = 2 * expr.MaxInlineSize

// The built-in outputs of an http stage.
const (
	StatusCode = "statusCode"
	Body       = "body"
)

// PluginResult is the built-in output of a plugin stage.
const PluginResult = "result"

// Source holds what a workload produced.
type Source struct {
	// Texts holds the text of each output that was read from a file, a stream or a response.
	Texts map[string]string
	// Stored holds the outputs that are in the gateway already: artifacts, and references to large texts.
	Stored map[string]ref.Val
	// MaxInlineSize replaces the package's MaxInlineSize, unless it is 0.
	MaxInlineSize int
	// Evaluate says whether to compute the outputs that have a `value`. It is false for work that has failed.
	Evaluate bool
	// DescribeMissing says, for an error message, where the workload looked for an output that it did not find.
	DescribeMissing func(v1alpha1.Output) string
}

// Collect returns the value of every declared output that has one, defaults included. It also returns the first
// failure, if there is one, which keeps work that otherwise went well from succeeding.
func Collect(declared []v1alpha1.Output, vars expr.Vars, source Source) (v1alpha1.Values, *v1alpha1.State) {
	// A lower limit works as if the difference were used up already.
	set := Set{Vars: vars, size: MaxInlineSize - cmp.Or(source.MaxInlineSize, MaxInlineSize)}
	var firstFailure *v1alpha1.State
	for _, output := range declared {
		value, failure := readOutput(output, vars, source)
		switch {
		case failure != nil && failure.Reason == v1alpha1.ReasonOutputMissing && mayBeMissing(output):
			failure = nil
		case value != nil && output.Type == "":
			failure = set.AddUntyped(output.Name, value)
		case value != nil:
			failure = set.Add(output.Name, value)
		}
		firstFailure = cmp.Or(firstFailure, failure)
	}
	values, failure := WithDefaults(set.Values, declared, vars)
	return values, cmp.Or(firstFailure, failure)
}

func mayBeMissing(output v1alpha1.Output) bool { return output.Optional || output.Default != nil }

// readOutput returns one output's value, or a failure. It returns neither for a `value` that is not to be evaluated.
func readOutput(output v1alpha1.Output, vars expr.Vars, source Source) (ref.Val, *v1alpha1.State) {
	if output.Value != nil {
		if !source.Evaluate {
			return nil, nil
		}
		return evaluateOutput(output, vars)
	}
	if value, found := source.Stored[output.Name]; found {
		return value, nil
	}
	text, found := source.Texts[output.Name]
	if !found {
		return nil, outputFailure(v1alpha1.ReasonOutputMissing, output.Name, source.DescribeMissing(output))
	}
	if output.Type != "" && output.Type != v1alpha1.TypeString { // The text will be parsed as JSON.
		release := vars.Limiter().AcquireParsing(len(text))
		defer release()
	}
	value, err := expr.FromText(text, output.Type)
	if err != nil {
		return nil, outputFailure(v1alpha1.ReasonOutputInvalid, output.Name, err.Error())
	}
	return value, nil
}

func evaluateOutput(output v1alpha1.Output, vars expr.Vars) (ref.Val, *v1alpha1.State) {
	value, err := vars.RenderKeepingRef(*output.Value)
	// If a response lacks a field, the work has failed. If another stage lacks an output, the workflow has a mistake,
	// which is an expression error.
	absent, isAbsent := errors.AsType[*expr.AbsentError](err)
	if isAbsent && (mayBeMissing(output) || !strings.HasPrefix(absent.Path, "stages.")) {
		detail := absent.Path + " is absent; give the output a default, or make it optional"
		return nil, outputFailure(v1alpha1.ReasonOutputMissing, output.Name, detail)
	}
	if err != nil {
		return nil, ExpressionFailure(output.Name, err)
	}
	value, err = expr.Coerce(value, output.Type)
	if err != nil {
		return nil, outputFailure(v1alpha1.ReasonOutputInvalid, output.Name, err.Error())
	}
	return value, nil
}

// WithDefaults returns a copy of values, with the default added for each declared output that has no value.
func WithDefaults(
	values v1alpha1.Values, declared []v1alpha1.Output, vars expr.Vars,
) (v1alpha1.Values, *v1alpha1.State) {
	set := Set{Vars: vars, Values: maps.Clone(values)}
	for _, value := range values {
		set.size += value.StoredSize()
	}
	var firstFailure *v1alpha1.State
	for _, output := range declared {
		if _, hasValue := values[output.Name]; !hasValue && output.Default != nil {
			firstFailure = cmp.Or(firstFailure, set.addDefault(output))
		}
	}
	return set.Values, firstFailure
}

// Set builds the outputs of one status. It saves the values that the status has no room for in the expr.ValueStore.
type Set struct {
	// Vars provides the ValueStore.
	Vars   expr.Vars
	Values v1alpha1.Values
	// size is how much of MaxInlineSize has been used.
	size int
}

// Add adds an output, or returns a failure if its value cannot be stored.
func (s *Set) Add(name string, value ref.Val) *v1alpha1.State {
	encoded, err := s.Vars.EncodeOrSave(value, min(expr.MaxInlineSize, MaxInlineSize-s.size))
	if err != nil {
		return StoreFailure(name, err)
	}
	s.put(name, encoded)
	return nil
}

func (s *Set) addDefault(output v1alpha1.Output) *v1alpha1.State {
	value, err := s.Vars.RenderAs(*output.Default, output.Type)
	if err != nil {
		return ExpressionFailure(output.Name, fmt.Errorf("default: %w", err))
	}
	return s.Add(output.Name, value)
}

// AddUntyped is Add for an output that declares no type. It stores a whole number as 1.0, because nothing else would
// tell a reader that the value is not an integer.
func (s *Set) AddUntyped(name string, value ref.Val) *v1alpha1.State {
	if expr.TypeOf(value) != v1alpha1.TypeNumber {
		return s.Add(name, value)
	}
	encoded, err := expr.ToStoredUntyped(value)
	if err != nil {
		return StoreFailure(name, err)
	}
	s.put(name, encoded)
	return nil
}

func (s *Set) put(name string, encoded v1alpha1.Value) {
	if s.Values == nil {
		s.Values = v1alpha1.Values{}
	}
	s.Values[name] = encoded
	s.size += encoded.StoredSize()
}

// StoreFailure returns the state of work whose output could not be stored.
func StoreFailure(name string, err error) *v1alpha1.State {
	state := outputFailure(v1alpha1.ReasonOutputInvalid, name, err.Error())
	if errors.Is(err, expr.ErrTooLarge) || errors.Is(err, expr.ErrNoStore) {
		state.Reason = v1alpha1.ReasonOutputTooLarge
	} else if errors.As(err, new(*expr.StoreError)) {
		state.Phase = v1alpha1.PhaseError
		state.Reason = v1alpha1.ReasonTransferFailed
	}
	return state
}

// ToPlainJSON removes the type marks from stored outputs; see expr.ToStored. It is for an outermost run, and for a
// standalone Stage or TaskSet, whose outputs are read by people and programs and not by further expressions.
func ToPlainJSON(values v1alpha1.Values) v1alpha1.Values {
	plain := maps.Clone(values)
	for name, value := range values {
		plain[name] = expr.ToPlainJSON(value)
	}
	return plain
}

// SplitRefs separates a run's outputs into `status.outputs` and `status.outputRefs`. OfRun joins them again.
func SplitRefs(values v1alpha1.Values) (inline v1alpha1.Values, refs map[string]v1alpha1.ValueRef) {
	inline = maps.Clone(values)
	refs = map[string]v1alpha1.ValueRef{}
	for name, value := range values {
		if stored := value.Ref(); stored != nil {
			refs[name] = *stored
			delete(inline, name)
		}
	}
	return inline, refs
}

// OfRun returns all the outputs of a run. A large one is returned as its reference.
func OfRun(status *v1alpha1.WorkflowRunStatus) v1alpha1.Values {
	values := v1alpha1.Values{}
	maps.Copy(values, status.Outputs)
	for name, stored := range status.OutputRefs {
		values[name] = stored.Value()
	}
	return values
}

// ExpressionFailure returns the state of work whose output has an expression that could not be evaluated.
func ExpressionFailure(name string, err error) *v1alpha1.State {
	state := outputFailure(v1alpha1.ReasonExpression, name, err.Error())
	state.Phase = v1alpha1.PhaseError
	return state
}

func outputFailure(reason, name, detail string) *v1alpha1.State {
	return &v1alpha1.State{
		Phase:   v1alpha1.PhaseFailed,
		Reason:  reason,
		Message: fmt.Sprintf("output %s: %s", name, detail),
	}
}

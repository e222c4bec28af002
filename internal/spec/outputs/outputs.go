// Package outputs decides what a stage's declared outputs are worth, given what its workload produced.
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

// MaxInlineSize is how much room outputs may take together in an object. The rest are shelved.
const MaxInlineSize = 2 * expr.MaxInlineSize

// The built-in outputs of an http stage.
const (
	StatusCode = "statusCode"
	Body       = "body"
)

// PluginResult is the built-in output of a plugin stage.
const PluginResult = "result"

// Source is what a workload left behind.
type Source struct {
	// Texts holds the text of each output that was read from a file, a stream or a response.
	Texts map[string]string
	// Stored holds the artifacts, and the references to texts that are large.
	Stored map[string]ref.Val
	// MaxInlineSize is what the outputs may take together before they are shelved, MaxInlineSize by default.
	MaxInlineSize int
	// Evaluate is true if the outputs with a `value` are to be computed.
	Evaluate bool
	// DescribeMissing says where an output that has no text was looked for.
	DescribeMissing func(v1alpha1.Output) string
}

// Collect returns every output that has a value. It also returns the first reason, if any, why
// work that went well must still not count as a success.
func Collect(declared []v1alpha1.Output, vars expr.Vars, produced Source) (v1alpha1.Values, *v1alpha1.State) {
	var (
		set   = Set{Vars: vars, size: MaxInlineSize - cmp.Or(produced.MaxInlineSize, MaxInlineSize)}
		first *v1alpha1.State
	)
	for _, output := range declared {
		value, problem := readOutput(output, vars, produced)
		if problem != nil && problem.Reason == v1alpha1.ReasonOutputMissing && (output.Optional || output.Default != nil) {
			problem = nil
		}
		if value != nil && output.Type == "" {
			problem = set.AddUntyped(output.Name, value)
		} else if value != nil {
			problem = set.Add(output.Name, value)
		}
		if first == nil {
			first = problem
		}
	}
	values, problem := WithDefaults(set.Values, declared, vars)
	if first == nil {
		first = problem
	}
	return values, first
}

func readOutput(output v1alpha1.Output, vars expr.Vars, produced Source) (ref.Val, *v1alpha1.State) {
	if output.Value != nil {
		if !produced.Evaluate {
			return nil, nil
		}
		return evaluate(output, vars)
	}
	if value, found := produced.Stored[output.Name]; found {
		return value, nil
	}
	text, found := produced.Texts[output.Name]
	if !found {
		return nil, outputFailure(v1alpha1.ReasonOutputMissing, output.Name, produced.DescribeMissing(output))
	}
	value, err := expr.FromText(text, output.Type)
	if err != nil {
		return nil, outputFailure(v1alpha1.ReasonOutputInvalid, output.Name, err.Error())
	}
	return value, nil
}

func evaluate(output v1alpha1.Output, vars expr.Vars) (ref.Val, *v1alpha1.State) {
	value, err := vars.RenderKeepingRef(*output.Value)
	if absent, ok := errors.AsType[*expr.AbsentError](err); ok {
		// What a response lacks is the work's failure. What another stage lacks is the workflow's mistake.
		if output.Optional || output.Default != nil || !strings.HasPrefix(absent.Path, "stages.") {
			return nil, outputFailure(v1alpha1.ReasonOutputMissing, output.Name, absent.Path+" is absent; give the output a default, or make it optional")
		}
	}
	if err != nil {
		return nil, ExpressionFailure(output.Name, err)
	}
	if value, err = expr.Coerce(value, output.Type); err != nil {
		return nil, outputFailure(v1alpha1.ReasonOutputInvalid, output.Name, err.Error())
	}
	return value, nil
}

// WithDefaults returns values together with the default of each declared output that it lacks.
func WithDefaults(values v1alpha1.Values, declared []v1alpha1.Output, vars expr.Vars) (v1alpha1.Values, *v1alpha1.State) {
	set := Set{Vars: vars, Values: maps.Clone(values)}
	for _, value := range values {
		set.size += value.StoredSize()
	}
	var first *v1alpha1.State
	for _, output := range declared {
		if _, present := values[output.Name]; present || output.Default == nil {
			continue
		}
		var problem *v1alpha1.State
		if value, err := vars.RenderAs(*output.Default, output.Type); err != nil {
			problem = ExpressionFailure(output.Name, fmt.Errorf("default: %w", err))
		} else {
			problem = set.Add(output.Name, value)
		}
		if first == nil {
			first = problem
		}
	}
	return set.Values, first
}

// Set gathers outputs, and shelves those that an object has no room for.
type Set struct {
	// Vars has the shelf.
	Vars   expr.Vars
	Values v1alpha1.Values
	size   int
}

// Add stores a value, or says why it cannot be stored.
func (s *Set) Add(name string, value ref.Val) *v1alpha1.State {
	encoded, err := s.Vars.EncodeOrSave(value, min(expr.MaxInlineSize, MaxInlineSize-s.size))
	if err != nil {
		return StoreFailure(name, err)
	}
	s.put(name, encoded)
	return nil
}

// AddUntyped is Add for an output that declares no type, so that a whole number must show that it is a number.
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

// StoreFailure is the state of work whose output could not be stored.
func StoreFailure(name string, err error) *v1alpha1.State {
	state := outputFailure(v1alpha1.ReasonOutputInvalid, name, err.Error())
	if errors.Is(err, expr.ErrTooLarge) || errors.Is(err, expr.ErrNoStore) {
		state.Reason = v1alpha1.ReasonOutputTooLarge
	} else if errors.As(err, new(*expr.StoreError)) {
		state.Phase, state.Reason = v1alpha1.PhaseError, v1alpha1.ReasonTransferFailed
	}
	return state
}

// ToPlainJSON returns outputs as plain JSON. It is for an outermost run and for a Stage or a TaskSet that stands alone,
// whose outputs are read by people and programs, and not by further expressions.
func ToPlainJSON(values v1alpha1.Values) v1alpha1.Values {
	plain := maps.Clone(values)
	for name, value := range values {
		plain[name] = expr.ToPlainJSON(value)
	}
	return plain
}

// SplitRefs parts a run's outputs into those that its status holds, and the references to the rest.
func SplitRefs(values v1alpha1.Values) (inline v1alpha1.Values, refs map[string]v1alpha1.ValueRef) {
	inline, refs = maps.Clone(values), map[string]v1alpha1.ValueRef{}
	for name, value := range values {
		if stored := value.Ref(); stored != nil {
			refs[name] = *stored
			delete(inline, name)
		}
	}
	return inline, refs
}

// OfRun returns all the outputs of a run.
func OfRun(status *v1alpha1.WorkflowRunStatus) v1alpha1.Values {
	values := v1alpha1.Values{}
	maps.Copy(values, status.Outputs)
	for name, stored := range status.OutputRefs {
		values[name] = stored.Value()
	}
	return values
}

// ExpressionFailure is the state of work whose output has an expression that failed.
func ExpressionFailure(name string, err error) *v1alpha1.State {
	return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonExpression, Message: fmt.Sprintf("output %s: %v", name, err)}
}

func outputFailure(reason, name, detail string) *v1alpha1.State {
	return &v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: reason, Message: fmt.Sprintf("output %s: %s", name, detail)}
}

// Package loop decides what the items of a loop are, and what their ends add up to. It has no client
// and no clock.
package loop

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// MaxItems is the length of the longest loop.
const MaxItems = 1_000_000

var errTooLong = errors.New("the loop is over the limit of 1,000,000 items: give each item a batch of the work")

// List is the items of a loop. A matrix is never multiplied out: an item is computed from its index.
type List struct {
	// Len is the number of items.
	Len int32
	// keys is nil for `evaluateForEach`, which has one axis.
	keys []string
	axes []traits.Lister
}

// At returns one item.
func (l List) At(index int32) ref.Val {
	if l.keys == nil {
		return l.axes[0].Get(types.Int(index))
	}
	fields, rest := map[string]ref.Val{}, types.Int(index)
	for i, axis := range slices.Backward(l.axes) {
		fields[l.keys[i]] = axis.Get(rest % size(axis))
		rest /= size(axis)
	}
	return expr.NewMap(fields)
}

// EstimateMemory estimates the bytes of memory that the list takes.
func (l List) EstimateMemory() (bytes int64) {
	for _, axis := range l.axes {
		bytes += expr.EstimateMemory(axis)
	}
	return bytes
}

func size(list traits.Lister) types.Int { return list.Size().(types.Int) }

// TypeAdvice says how to get the list, or for a matrix the map, that a loop needs.
func TypeAdvice(want v1alpha1.ValueType) string {
	if want == v1alpha1.TypeObject {
		return "not a map of lists: write one such as {os: [linux, darwin]}"
	}
	return "not a list: write one, give the output or param `type: array`, or use range() or fromJSON()"
}

// Evaluate returns the items of a `evaluateForEach` or a `matrix`.
func Evaluate(work *v1alpha1.Work, vars expr.Vars) (List, error) {
	field, source, evaluate := "forEach", work.ForEach, evaluateForEach
	if source == nil {
		field, source, evaluate = "matrix", work.Matrix, evaluateMatrix
	}
	var list List
	written, err := expr.FromValue(*source)
	if err == nil {
		list, err = evaluate(written, vars)
	}
	if err == nil {
		list.Len, err = countCombinations(list.axes)
	}
	if err != nil {
		return List{}, fmt.Errorf("%s: %w", field, err)
	}
	return list, nil
}

func evaluateForEach(written ref.Val, vars expr.Vars) (List, error) {
	axis, err := asList(evaluateSource(written, vars))
	return List{axes: []traits.Lister{axis}}, err
}

func evaluateMatrix(written ref.Val, vars expr.Vars) (list List, err error) {
	entry := func(axis ref.Val) (ref.Val, error) { return evaluateSource(axis, vars) }
	if _, computed := written.(types.String); computed {
		if written, err = evaluateSource(written, vars); err != nil {
			return list, err
		}
		entry = func(axis ref.Val) (ref.Val, error) { return axis, nil } // a value is not scanned again
	}
	members := expr.MapEntries(written)
	if len(members) == 0 {
		return list, fmt.Errorf("it is %s, %s", expr.Describe(written), TypeAdvice(v1alpha1.TypeObject))
	}
	list.keys = slices.Sorted(maps.Keys(members))
	for _, key := range list.keys {
		axis, err := asList(entry(members[key]))
		if err != nil {
			return list, fmt.Errorf("%s: %w", key, err)
		}
		list.axes = append(list.axes, axis)
	}
	return list, nil
}

// evaluateSource evaluates an expression, with or without braces, or renders a literal.
func evaluateSource(written ref.Val, vars expr.Vars) (ref.Val, error) {
	source, ok := written.(types.String)
	if !ok {
		return vars.RenderTree(written)
	}
	parsed, err := expr.ParseCondition(string(source))
	if err != nil {
		return nil, err
	}
	return parsed.Eval(vars)
}

func asList(value ref.Val, err error) (traits.Lister, error) {
	list, ok := value.(traits.Lister)
	if err == nil && !ok {
		err = fmt.Errorf("it is %s, %s", expr.Describe(value), TypeAdvice(v1alpha1.TypeArray))
	}
	return list, err
}

func countCombinations(axes []traits.Lister) (int32, error) {
	count := types.Int(1)
	for _, axis := range axes {
		count = min(count*size(axis), MaxItems+1)
	}
	if count > MaxItems {
		return 0, errTooLong
	}
	return int32(count), nil
}

// CheckLiteralProduct refuses a matrix whose literal lists alone make too many items.
func CheckLiteralProduct(members map[string]ref.Val) error {
	var axes []traits.Lister
	for _, member := range members {
		if axis, ok := member.(traits.Lister); ok {
			axes = append(axes, axis)
		}
	}
	_, err := countCombinations(axes)
	return err
}

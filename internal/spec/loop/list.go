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

// MaxItems is the most items that a loop may have.
const MaxItems = 1_000_000

var errTooLong = errors.New("the loop is over the limit of 1,000,000 items: give each item a batch of the work")

// List holds the items of a loop. It does not store the combinations of a matrix, but computes each from its index.
type List struct {
	// Len is the number of items.
	Len int32
	// keys holds the sorted keys of a matrix. It is nil for `forEach`.
	keys []string
	// axes holds the list for each key of a matrix, or the one list of `forEach`.
	axes []traits.Lister
}

// At returns the item with an index. In a matrix, the last key varies fastest.
func (l List) At(index int32) ref.Val {
	if l.keys == nil {
		return l.axes[0].Get(types.Int(index))
	}
	combination := map[string]ref.Val{}
	remainder := types.Int(index)
	for i, axis := range slices.Backward(l.axes) {
		combination[l.keys[i]] = axis.Get(remainder % size(axis))
		remainder /= size(axis)
	}
	return expr.NewMap(combination)
}

// EstimateMemory estimates how many bytes of memory the list takes.
func (l List) EstimateMemory() int64 {
	var total int64
	for _, axis := range l.axes {
		total += expr.EstimateMemory(axis)
	}
	return total
}

func size(list traits.Lister) types.Int { return list.Size().(types.Int) }

// TypeAdvice returns the end of the error for a loop over a value of the wrong type. expected is TypeObject for a
// whole matrix, and TypeArray for a list.
func TypeAdvice(expected v1alpha1.ValueType) string {
	if expected == v1alpha1.TypeObject {
		return "not a map of lists: write one such as {os: [linux, darwin]}"
	}
	return "not a list: write one, give the output or param `type: array`, or use range() or fromJSON()"
}

// Evaluate returns the items of work that has `forEach` or `matrix`.
func Evaluate(work *v1alpha1.Work, vars expr.Vars) (List, error) {
	if work.ForEach != nil {
		list, err := evaluateForEach(*work.ForEach, vars)
		if err != nil {
			return List{}, fmt.Errorf("forEach: %w", err)
		}
		return list, nil
	}
	list, err := evaluateMatrix(*work.Matrix, vars)
	if err != nil {
		return List{}, fmt.Errorf("matrix: %w", err)
	}
	return list, nil
}

func evaluateForEach(forEach v1alpha1.Value, vars expr.Vars) (List, error) {
	source, err := expr.FromValue(forEach)
	if err != nil {
		return List{}, err
	}
	value, err := evaluateSource(source, vars)
	if err != nil {
		return List{}, err
	}
	axis, err := asList(value)
	if err != nil {
		return List{}, err
	}
	return newList(nil, []traits.Lister{axis})
}

func evaluateMatrix(matrix v1alpha1.Value, vars expr.Vars) (List, error) {
	source, err := expr.FromValue(matrix)
	if err != nil {
		return List{}, err
	}
	// If one expression gives the whole matrix, its lists are values, and must not be evaluated again.
	_, isComputed := source.(types.String)
	if isComputed {
		source, err = evaluateSource(source, vars)
		if err != nil {
			return List{}, err
		}
	}
	entries := expr.MapEntries(source)
	if len(entries) == 0 {
		return List{}, fmt.Errorf("it is %s, %s", expr.Describe(source), TypeAdvice(v1alpha1.TypeObject))
	}
	keys := slices.Sorted(maps.Keys(entries))
	axes := make([]traits.Lister, len(keys))
	for i, key := range keys {
		value := entries[key]
		if !isComputed {
			value, err = evaluateSource(value, vars)
		}
		if err == nil {
			axes[i], err = asList(value)
		}
		if err != nil {
			return List{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	return newList(keys, axes)
}

func newList(keys []string, axes []traits.Lister) (List, error) {
	count, err := countCombinations(axes)
	return List{Len: count, keys: keys, axes: axes}, err
}

// evaluateSource evaluates a string as one expression, with or without braces. It renders any other value.
func evaluateSource(source ref.Val, vars expr.Vars) (ref.Val, error) {
	text, isString := source.(types.String)
	if !isString {
		return vars.RenderTree(source)
	}
	parsed, err := expr.ParseCondition(string(text))
	if err != nil {
		return nil, err
	}
	return parsed.Eval(vars)
}

func asList(value ref.Val) (traits.Lister, error) {
	list, ok := value.(traits.Lister)
	if !ok {
		return nil, fmt.Errorf("it is %s, %s", expr.Describe(value), TypeAdvice(v1alpha1.TypeArray))
	}
	return list, nil
}

func countCombinations(axes []traits.Lister) (int32, error) {
	count := types.Int(1)
	for _, axis := range axes {
		count = min(count*size(axis), MaxItems+1) // The cap prevents an overflow. A later empty axis still gives 0.
	}
	if count > MaxItems {
		return 0, errTooLong
	}
	return int32(count), nil
}

// CheckLiteralProduct returns an error if the literal lists of a matrix alone give more than MaxItems combinations.
func CheckLiteralProduct(entries map[string]ref.Val) error {
	var axes []traits.Lister
	for _, entry := range entries {
		if axis, ok := entry.(traits.Lister); ok {
			axes = append(axes, axis)
		}
	}
	_, err := countCombinations(axes)
	return err
}

package expr

import (
	"slices"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// JSON does not distinguish 1 from 1.0, so the same expression can meet an integer in one run and a double in the
// next. Most of CEL's functions accept only one of the two. The adapters in this file wrap those functions so that
// they accept every kind of number, largeInteger included. widen.go does the same for the type checker.

// implementation is the Go code behind a CEL function or operator.
type implementation = func(args ...ref.Val) ref.Val

// numberAdapters holds the adapter for each function that needs one, by the function's name in CEL.
var numberAdapters = map[string]func(original implementation) implementation{
	operators.Add:      promoteToDouble,
	operators.Subtract: promoteToDouble,
	operators.Multiply: promoteToDouble,
	operators.Divide:   promoteToDouble,
	operators.Negate:   promoteToDouble,
	"int":              promoteToDouble,
	"uint":             promoteToDouble,
	"math.abs":         promoteToDouble,
	"math.sign":        promoteToDouble,

	"math.@min": adaptMinMax,
	"math.@max": adaptMinMax,

	"math.ceil":     convertToDoubles,
	"math.floor":    convertToDoubles,
	"math.round":    convertToDoubles,
	"math.trunc":    convertToDoubles,
	"math.pow":      convertToDoubles,
	"math.sqrt":     convertToDoubles,
	"math.isInf":    convertToDoubles,
	"math.isNaN":    convertToDoubles,
	"math.isFinite": convertToDoubles,

	operators.Modulo:     convertToIntegers,
	"range":              convertToIntegers,
	"lists.range":        convertToIntegers,
	"timestamp":          convertToIntegers,
	"slice":              convertToIntegers,
	"substring":          convertToIntegers,
	"charAt":             convertToIntegers,
	"math.bitAnd":        convertToIntegers,
	"math.bitOr":         convertToIntegers,
	"math.bitXor":        convertToIntegers,
	"math.bitNot":        convertToIntegers,
	"math.bitShiftLeft":  convertToIntegers,
	"math.bitShiftRight": convertToIntegers,

	operators.Less:          adaptComparison,
	operators.LessEquals:    adaptComparison,
	operators.Greater:       adaptComparison,
	operators.GreaterEquals: adaptComparison,
	operators.Equals:        adaptEquality(true),
	operators.NotEquals:     adaptEquality(false),

	"sort":                  adaptSort,
	"@sortByAssociatedKeys": adaptSort,

	"string": adaptString,
	"format": adaptFormat,
	"double": adaptDouble,

	durationFunction: adaptDuration,
}

// convertArguments wraps original so that each argument goes through convert first. The wrapper returns an error
// if an argument is too large to compute with.
func convertArguments(original implementation, convert func(arg ref.Val, args []ref.Val) ref.Val) implementation {
	return func(args ...ref.Val) ref.Val {
		for i := range args {
			args[i] = toComputable(args[i])
			if types.IsError(args[i]) {
				return args[i]
			}
		}
		for i := range args {
			args[i] = convert(args[i], args)
		}
		return original(args...)
	}
}

// toComputable turns a largeInteger into a double if it fits in 64 signed bits, and into an error if it does not.
// It returns any other value unchanged.
func toComputable(value ref.Val) ref.Val {
	large, ok := value.(largeInteger)
	if !ok {
		return value
	}
	if !isLarge(asInteger(large)) {
		return large.rounded()
	}
	return types.NewErr("the integer %s is too large to compute with, since it is outside -2^63 to 2^63-1: "+
		"pass it on as it is, make it text with string(), or round it with double()",
		names.Truncate(large.digits, maxQuoted))
}

func isDouble(value ref.Val) bool {
	_, ok := value.(types.Double)
	return ok
}

func toDouble(value ref.Val) ref.Val {
	if whole, ok := value.(types.Int); ok {
		return types.Double(whole)
	}
	return value
}

// promoteToDouble converts all the arguments to doubles if any of them is a double.
func promoteToDouble(original implementation) implementation {
	return convertArguments(original, func(arg ref.Val, args []ref.Val) ref.Val {
		if slices.ContainsFunc(args, isDouble) {
			return toDouble(arg)
		}
		return arg
	})
}

func convertToDoubles(original implementation) implementation {
	return convertArguments(original, func(arg ref.Val, _ []ref.Val) ref.Val { return toDouble(arg) })
}

func convertToIntegers(original implementation) implementation {
	return convertArguments(original, func(arg ref.Val, _ []ref.Val) ref.Val { return asInteger(arg) })
}

// adaptMinMax is promoteToDouble for math.least() and math.greatest(), which take their numbers either as separate
// arguments or as one list.
func adaptMinMax(original implementation) implementation {
	promoted := promoteToDouble(func(numbers ...ref.Val) ref.Val { return original(newList(numbers)) })
	return func(args ...ref.Val) ref.Val {
		if list, ok := args[0].(traits.Lister); ok && len(args) == 1 {
			return promoted(listEntries(list)...)
		}
		return promoted(args...)
	}
}

// adaptComparison lets <, <=, > and >= compare a largeInteger with any other number.
func adaptComparison(original implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		if slices.ContainsFunc(args, isLarge) && isNumeric(args[0]) && isNumeric(args[1]) {
			return original(types.Int(compareNumbers(args[0], args[1])), types.IntZero)
		}
		return original(args...)
	}
}

// adaptEquality replaces == or !=. CEL calls Equal on the left operand, and its own numbers cannot compare
// themselves with a largeInteger, so the replacement moves a largeInteger to the left.
func adaptEquality(resultIfEqual bool) func(implementation) implementation {
	return func(implementation) implementation {
		return func(args ...ref.Val) ref.Val {
			left, right := args[0], args[1]
			if isLarge(right) {
				left, right = right, left
			}
			isEqual := types.Equal(left, right) == types.True
			return types.Bool(isEqual == resultIfEqual)
		}
	}
}

// adaptSort lets sort() and sortBy() order numbers of different kinds. The first argument is the list to sort. The
// last one holds the sort keys, and for sort() it is the same list.
func adaptSort(original implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		list, isList := args[0].(traits.Lister)
		keyList, hasKeys := args[len(args)-1].(traits.Lister)
		if !isList || !hasKeys || !mixesNumbers(keyList) {
			return original(args...)
		}
		keys := listEntries(keyList)
		order := make([]types.Int, len(keys))
		for i := range order {
			order[i] = types.Int(i)
		}
		slices.SortStableFunc(order, func(a, b types.Int) int { return compareNumbers(keys[a], keys[b]) })
		sorted := make([]ref.Val, len(order))
		for i, index := range order {
			sorted[i] = list.Get(index)
		}
		return newList(sorted)
	}
}

// mixesNumbers reports whether a list holds only numbers, of kinds that CEL cannot sort together.
func mixesNumbers(list traits.Lister) bool {
	mixed := false
	first := list.Get(types.IntZero)
	for it := list.Iterator(); it.HasNext() == types.True; {
		entry := it.Next()
		if !isNumeric(entry) {
			return false
		}
		mixed = mixed || isLarge(entry) || entry.Type() != first.Type()
	}
	return mixed
}

// adaptString makes string() write a whole number in plain digits. CEL would write 1000000.0 as 1e+06.
func adaptString(original implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		if large, ok := args[0].(largeInteger); ok {
			return types.String(large.digits)
		}
		return original(asInteger(args[0]))
	}
}

// adaptFormat lets format() write a large integer: with %d up to 64 bits, and with %s at any size.
func adaptFormat(original implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		list, ok := args[len(args)-1].(traits.Lister)
		if !ok {
			return original(args...)
		}
		values := listEntries(list)
		for i, value := range values {
			if large, ok := value.(largeInteger); ok {
				values[i] = large.toFormatArgument()
			}
		}
		return original(args[0], newList(values))
	}
}

// toFormatArgument returns a value of one of CEL's own types that has the same digits.
func (l largeInteger) toFormatArgument() ref.Val {
	if whole := asInteger(l); l.declared == v1alpha1.TypeNumber && !isLarge(whole) {
		return whole
	}
	if unsigned, err := strconv.ParseUint(l.digits, 10, 64); err == nil {
		return types.Uint(unsigned)
	}
	return types.String(l.digits)
}

// adaptDouble lets double() round a largeInteger, because rounding is what the author asked for.
func adaptDouble(original implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		if large, ok := args[0].(largeInteger); ok {
			return large.rounded()
		}
		return original(args...)
	}
}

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

// implementation is the implementation of a CEL function or operator.
type implementation = func(args ...ref.Val) ref.Val

// numberAdapters wraps CEL's own functions, each of which takes only one kind of number, so that they take all.
// JSON does not tell 1 from 1.0, so the kind of a number can change with the data.
var numberAdapters = map[string]func(plain implementation) implementation{
	operators.Add: promoteToDouble, operators.Subtract: promoteToDouble, operators.Multiply: promoteToDouble, operators.Divide: promoteToDouble,
	operators.Negate: promoteToDouble, "int": promoteToDouble, "uint": promoteToDouble, "math.abs": promoteToDouble, "math.sign": promoteToDouble,
	"math.@min": adaptMinMax, "math.@max": adaptMinMax,

	"math.ceil": convertToDoubles, "math.floor": convertToDoubles, "math.round": convertToDoubles, "math.trunc": convertToDoubles,
	"math.sqrt": convertToDoubles, "math.isInf": convertToDoubles, "math.isNaN": convertToDoubles, "math.isFinite": convertToDoubles,

	operators.Modulo: convertToIntegers, "range": convertToIntegers, "lists.range": convertToIntegers, "timestamp": convertToIntegers,
	"slice": convertToIntegers, "substring": convertToIntegers, "charAt": convertToIntegers,
	"math.bitAnd": convertToIntegers, "math.bitOr": convertToIntegers, "math.bitXor": convertToIntegers, "math.bitNot": convertToIntegers,
	"math.bitShiftLeft": convertToIntegers, "math.bitShiftRight": convertToIntegers,

	operators.Less: adaptComparison, operators.LessEquals: adaptComparison,
	operators.Greater: adaptComparison, operators.GreaterEquals: adaptComparison,
	operators.Equals: adaptEquality(true), operators.NotEquals: adaptEquality(false),
	"sort": adaptSort, "@sortByAssociatedKeys": adaptSort,

	"string": adaptString, "format": adaptFormat, "double": adaptDouble,
}

// convertArguments returns a function that converts each argument first, and refuses one that is too large.
func convertArguments(plain implementation, convert func(arg ref.Val, args []ref.Val) ref.Val) implementation {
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
		return plain(args...)
	}
}

// toComputable returns an error for an integer beyond 64 signed bits, and a double for a smaller one that is a `number`.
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
	_, double := value.(types.Double)
	return double
}

func toDouble(value ref.Val) ref.Val {
	if whole, ok := value.(types.Int); ok {
		return types.Double(whole)
	}
	return value
}

// promoteToDouble computes in doubles if any argument is one.
func promoteToDouble(plain implementation) implementation {
	return convertArguments(plain, func(arg ref.Val, args []ref.Val) ref.Val {
		if slices.ContainsFunc(args, isDouble) {
			return toDouble(arg)
		}
		return arg
	})
}

func convertToDoubles(plain implementation) implementation {
	return convertArguments(plain, func(arg ref.Val, _ []ref.Val) ref.Val { return toDouble(arg) })
}

func convertToIntegers(plain implementation) implementation {
	return convertArguments(plain, func(arg ref.Val, _ []ref.Val) ref.Val { return asInteger(arg) })
}

// adaptMinMax is mixing for a function that takes its numbers either one by one or in a list.
func adaptMinMax(plain implementation) implementation {
	mixed := promoteToDouble(func(numbers ...ref.Val) ref.Val { return plain(newList(numbers)) })
	return func(args ...ref.Val) ref.Val {
		if list, ok := args[0].(traits.Lister); ok && len(args) == 1 {
			return mixed(listEntries(list)...)
		}
		return mixed(args...)
	}
}

func adaptComparison(plain implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		if slices.ContainsFunc(args, isLarge) && isNumeric(args[0]) && isNumeric(args[1]) {
			return plain(types.Int(compareNumbers(args[0], args[1])), types.IntZero)
		}
		return plain(args...)
	}
}

// adaptEquality replaces == or !=. CEL asks the left value, and its own numbers do not know a largeInteger.
func adaptEquality(wanted types.Bool) func(implementation) implementation {
	return func(implementation) implementation {
		return func(args ...ref.Val) ref.Val {
			left, right := args[0], args[1]
			if isLarge(right) {
				left, right = right, left
			}
			equal := types.Equal(left, right) == types.True
			return types.Bool(equal == bool(wanted))
		}
	}
}

// adaptSort sorts the first argument by the last, which is the same list for sort() and the keys for sortBy().
func adaptSort(plain implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		list, isList := args[0].(traits.Lister)
		keyList, hasKeys := args[len(args)-1].(traits.Lister)
		if !isList || !hasKeys || !mixesNumbers(keyList) {
			return plain(args...)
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

// mixesNumbers reports whether a list holds only numbers, and CEL cannot sort them.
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

// adaptString has string() write a whole number in digits, whatever its kind. CEL writes 1000000.0 as 1e+06.
func adaptString(plain implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		if large, ok := args[0].(largeInteger); ok {
			return types.String(large.digits)
		}
		return plain(asInteger(args[0]))
	}
}

// adaptFormat lets format() write a large integer: with %d up to 64 bits, and with %s at any size.
func adaptFormat(plain implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		list, ok := args[len(args)-1].(traits.Lister)
		if !ok {
			return plain(args...)
		}
		values := listEntries(list)
		for i, value := range values {
			if large, ok := value.(largeInteger); ok {
				values[i] = large.toFormatArgument()
			}
		}
		return plain(args[0], newList(values))
	}
}

func (l largeInteger) toFormatArgument() ref.Val {
	if whole := asInteger(l); l.declared == v1alpha1.TypeNumber && !isLarge(whole) {
		return whole
	}
	if unsigned, err := strconv.ParseUint(l.digits, 10, 64); err == nil {
		return types.Uint(unsigned)
	}
	return types.String(l.digits)
}

// adaptDouble lets double() round a large integer, which is what its caller asks for.
func adaptDouble(plain implementation) implementation {
	return func(args ...ref.Val) ref.Val {
		if large, ok := args[0].(largeInteger); ok {
			return large.rounded()
		}
		return plain(args...)
	}
}

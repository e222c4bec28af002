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

// function is the implementation of a CEL function or operator.
type function = func(args ...ref.Val) ref.Val

// acrossNumbers wraps CEL's own functions, each of which takes only one kind of number, so that they take all.
// JSON does not tell 1 from 1.0, so the kind of a number can change with the data.
var acrossNumbers = map[string]func(plain function) function{
	operators.Add: mixing, operators.Subtract: mixing, operators.Multiply: mixing, operators.Divide: mixing,
	operators.Negate: mixing, "int": mixing, "uint": mixing, "math.abs": mixing, "math.sign": mixing,
	"math.@min": choosing, "math.@max": choosing,

	"math.ceil": onDoubles, "math.floor": onDoubles, "math.round": onDoubles, "math.trunc": onDoubles,
	"math.sqrt": onDoubles, "math.isInf": onDoubles, "math.isNaN": onDoubles, "math.isFinite": onDoubles,

	operators.Modulo: onIntegers, "range": onIntegers, "lists.range": onIntegers, "timestamp": onIntegers,
	"slice": onIntegers, "substring": onIntegers, "charAt": onIntegers,
	"math.bitAnd": onIntegers, "math.bitOr": onIntegers, "math.bitXor": onIntegers, "math.bitNot": onIntegers,
	"math.bitShiftLeft": onIntegers, "math.bitShiftRight": onIntegers,

	operators.Less: comparing, operators.LessEquals: comparing,
	operators.Greater: comparing, operators.GreaterEquals: comparing,
	operators.Equals: equating(true), operators.NotEquals: equating(false),
	"sort": sorting, "@sortByAssociatedKeys": sorting,

	"string": printing, "format": formatting, "double": rounding,
}

// computing returns a function that converts each argument first, and refuses one that is too large.
func computing(plain function, convert func(arg ref.Val, args []ref.Val) ref.Val) function {
	return func(args ...ref.Val) ref.Val {
		for i := range args {
			args[i] = computable(args[i])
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

// computable returns an error for an integer beyond 64 signed bits, and a double for a smaller one that is a `number`.
func computable(value ref.Val) ref.Val {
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

// mixing computes in doubles if any argument is one.
func mixing(plain function) function {
	return computing(plain, func(arg ref.Val, args []ref.Val) ref.Val {
		if slices.ContainsFunc(args, isDouble) {
			return toDouble(arg)
		}
		return arg
	})
}

func onDoubles(plain function) function {
	return computing(plain, func(arg ref.Val, _ []ref.Val) ref.Val { return toDouble(arg) })
}

func onIntegers(plain function) function {
	return computing(plain, func(arg ref.Val, _ []ref.Val) ref.Val { return asInteger(arg) })
}

// choosing is mixing for a function that takes its numbers either one by one or in a list.
func choosing(plain function) function {
	mixed := mixing(func(numbers ...ref.Val) ref.Val { return plain(newList(numbers)) })
	return func(args ...ref.Val) ref.Val {
		if list, ok := args[0].(traits.Lister); ok && len(args) == 1 {
			return mixed(entries(list)...)
		}
		return mixed(args...)
	}
}

func comparing(plain function) function {
	return func(args ...ref.Val) ref.Val {
		if slices.ContainsFunc(args, isLarge) && isNumeric(args[0]) && isNumeric(args[1]) {
			return plain(types.Int(compareNumbers(args[0], args[1])), types.IntZero)
		}
		return plain(args...)
	}
}

// equating replaces == or !=. CEL asks the left value, and its own numbers do not know a largeInteger.
func equating(wanted types.Bool) func(function) function {
	return func(function) function {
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

// sorting sorts the first argument by the last, which is the same list for sort() and the keys for sortBy().
func sorting(plain function) function {
	return func(args ...ref.Val) ref.Val {
		list, isList := args[0].(traits.Lister)
		keyList, hasKeys := args[len(args)-1].(traits.Lister)
		if !isList || !hasKeys || !mixesNumbers(keyList) {
			return plain(args...)
		}
		keys := entries(keyList)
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

// printing has string() write a whole number in digits, whatever its kind. CEL writes 1000000.0 as 1e+06.
func printing(plain function) function {
	return func(args ...ref.Val) ref.Val {
		if large, ok := args[0].(largeInteger); ok {
			return types.String(large.digits)
		}
		return plain(asInteger(args[0]))
	}
}

// formatting lets format() write a large integer: with %d up to 64 bits, and with %s at any size.
func formatting(plain function) function {
	return func(args ...ref.Val) ref.Val {
		list, ok := args[len(args)-1].(traits.Lister)
		if !ok {
			return plain(args...)
		}
		values := entries(list)
		for i, value := range values {
			if large, ok := value.(largeInteger); ok {
				values[i] = large.formattable()
			}
		}
		return plain(args[0], newList(values))
	}
}

func (l largeInteger) formattable() ref.Val {
	if whole := asInteger(l); l.declared == v1alpha1.TypeNumber && !isLarge(whole) {
		return whole
	}
	if unsigned, err := strconv.ParseUint(l.digits, 10, 64); err == nil {
		return types.Uint(unsigned)
	}
	return types.String(l.digits)
}

// rounding lets double() round a large integer, which is what its caller asks for.
func rounding(plain function) function {
	return func(args ...ref.Val) ref.Val {
		if large, ok := args[0].(largeInteger); ok {
			return large.rounded()
		}
		return plain(args...)
	}
}

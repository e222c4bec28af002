package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/parser"
)

// This file has the functions that reduce a list to one value: sum, min and max, and their forms with a key.

// minBy and maxBy are macros that expand to these functions, which take a list and the list of its entries' keys.
const (
	minByKeysFunction = "@minByKeys"
	maxByKeysFunction = "@maxByKeys"
)

func declareAggregates() []cel.EnvOption {
	var sumOverloads []cel.FunctionOpt
	for _, typ := range []*cel.Type{cel.IntType, cel.DoubleType, cel.DurationType} {
		sumOverloads = append(sumOverloads,
			cel.MemberOverload("sum_"+typ.String(), []*cel.Type{cel.ListType(typ)}, typ))
	}
	options := []cel.EnvOption{
		cel.Function("sum", append(sumOverloads, cel.SingletonUnaryBinding(sum, traits.ListerType))...),
		cel.Macros(cel.ReceiverMacro("sumBy", 2, expandSumBy)),
	}
	options = append(options, declareExtreme("min", minByKeysFunction, -1)...)
	return append(options, declareExtreme("max", maxByKeysFunction, 1)...)
}

// declareExtreme declares min and minBy if direction is -1, and max and maxBy if it is 1.
func declareExtreme(name, byKeysFunction string, direction int) []cel.EnvOption {
	entry := cel.TypeParamType("T")
	list, keys := cel.ListType(entry), cel.ListType(cel.TypeParamType("K"))
	ofEntries := func(list ref.Val) ref.Val { return findExtreme(name, list, list, direction) }
	byKeys := func(list, keys ref.Val) ref.Val { return findExtreme(name+"By", list, keys, direction) }

	// The macro binds the list to a variable, so that it is evaluated only once.
	expand := func(factory cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		const variable = "@list"
		keys, err := parser.MakeMap(factory, factory.NewIdent(variable), args)
		if err != nil {
			return nil, err
		}
		result := factory.NewMemberCall(byKeysFunction, factory.NewIdent(variable), keys)
		never := factory.NewLiteral(types.False)
		return factory.NewComprehension(
			factory.NewList(), "#unused", variable, target, never, factory.NewIdent(variable), result), nil
	}
	// Other languages have min(a, b), and CEL's own error for that would not say what to write.
	refuseGlobalCall := func(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		return nil, factory.NewError(args[0].ID(), name+" is called on a list: write it as list."+name+"()")
	}
	return []cel.EnvOption{
		cel.Macros(cel.GlobalMacro(name, 1, refuseGlobalCall), cel.GlobalMacro(name, 2, refuseGlobalCall)),
		cel.Function(name, cel.MemberOverload(name, []*cel.Type{list}, entry),
			cel.SingletonUnaryBinding(ofEntries, traits.ListerType)),
		cel.Function(byKeysFunction, cel.MemberOverload(byKeysFunction, []*cel.Type{list, keys}, entry),
			cel.SingletonBinaryBinding(byKeys, traits.ListerType)),
		cel.Macros(cel.ReceiverMacro(name+"By", 2, expand)),
	}
}

// expandSumBy turns list.sumBy(x, key) into list.map(x, key).sum().
func expandSumBy(factory cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
	keys, err := parser.MakeMap(factory, target, args)
	if err != nil {
		return nil, err
	}
	return factory.NewMemberCall("sum", keys), nil
}

// sum adds up a list of numbers or of durations. The sum of an empty list is the integer 0.
func sum(list ref.Val) ref.Val {
	add := promoteToDouble(func(args ...ref.Val) ref.Val { return args[0].(traits.Adder).Add(args[1]) })
	var total ref.Val = types.IntZero
	for i, entry := range listEntries(list.(traits.Lister)) {
		isDuration := entry.Type() == types.DurationType
		if i == 0 && isDuration {
			total = types.Duration{}
		}
		canAdd := isNumeric(total) && isNumeric(entry) || total.Type() == types.DurationType && isDuration
		if !canAdd {
			return newEntryError("sum", i, entry, "added up")
		}
		total = add(total, entry)
		if types.IsError(total) {
			break
		}
	}
	return total
}

// findExtreme returns the first entry of a list whose key is the smallest if direction is -1, or the largest if it
// is 1.
func findExtreme(function string, list, keyList ref.Val, direction int) ref.Val {
	keys := listEntries(keyList.(traits.Lister))
	if len(keys) == 0 {
		return types.NewErr("%s: the list is empty: test its size() first", function)
	}
	best := 0
	for i, key := range keys {
		order, isComparable := compareKeys(key, keys[best])
		if !isComparable {
			return newEntryError(function, i, key, "compared")
		}
		if order == direction {
			best = i
		}
	}
	return list.(traits.Lister).Get(types.Int(best))
}

// compareKeys returns -1, 0 or 1 for two values that have an order, such as two numbers or two strings.
func compareKeys(a, b ref.Val) (order int, isComparable bool) {
	if isNumeric(a) && isNumeric(b) {
		return compareNumbers(a, b), true
	}
	comparer, hasOrder := a.(traits.Comparer)
	if !hasOrder {
		return 0, false
	}
	result, isComparable := comparer.Compare(b).(types.Int)
	return int(result), isComparable
}

// newEntryError is the error for an entry of the wrong type. A null is common, since a loop's failed item leaves one.
func newEntryError(function string, index int, value ref.Val, verb string) ref.Val {
	if value == types.NullValue {
		return types.NewErr("%s: entry %d gives null: leave such entries out first, as in .filter(x, x != null)",
			function, index)
	}
	return types.NewErr("%s: entry %d gives %s, which cannot be %s here: convert it, as with double()",
		function, index, Describe(value), verb)
}

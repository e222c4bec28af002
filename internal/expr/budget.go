package expr

import (
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

const (
	// costBudget is what one evaluation may spend: a unit for each operation, and for each
	// element or bytesPerUnit of text that an operation is given.
	costBudget   = 10_000_000
	bytesPerUnit = 16

	overBudget = "it is over the cost budget of 10,000,000 operations; do this work in a stage"
)

// meter prices calls by their arguments. CEL's own prices go by overload, which an unchecked
// program does not know, so they would make doubling a string as cheap as adding two numbers.
type meter struct{}

func (meter) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	cost := uint64(1)
	switch function {
	case "size", "type", "dyn":
		return &cost
	case "range", "lists.range", "fromJSON", "split":
		cost += weight(result, costBudget)
	}
	for i, arg := range args {
		_, accumulator := arg.(traits.MutableLister)
		_, isMap := arg.(traits.Mapper)
		if !accumulator && (function != operators.In || i != 1 || !isMap) {
			cost += weight(arg, costBudget)
		}
	}
	return &cost
}

// weight is a value's size in cost units. It stops counting past limit, since lists that share
// their elements can stand for far more than memory holds.
func weight(value ref.Val, limit uint64) uint64 {
	total := uint64(1)
	switch v := value.(type) {
	case types.String:
		total += uint64(len(v)) / bytesPerUnit
	case types.Bytes:
		total += uint64(len(v)) / bytesPerUnit
	case *types.Optional:
		if v.HasValue() {
			total += weight(v.GetValue(), limit)
		}
	case traits.Lister:
		for it := v.Iterator(); total <= limit && it.HasNext() == types.True; {
			total += weight(it.Next(), limit-total)
		}
	case traits.Mapper:
		for it := v.Iterator(); total <= limit && it.HasNext() == types.True; {
			key := it.Next()
			total += weight(key, limit-total) + weight(v.Get(key), limit-total)
		}
	}
	return total
}

// products prices, before they run, the calls whose work is the product of their arguments'
// sizes. The meter sees a call only once it has returned.
var products = map[string]func(args []ref.Val) uint64{
	"replace": func(args []ref.Val) uint64 {
		text, _ := args[0].(types.String)
		old, _ := args[1].(types.String)
		return uint64(strings.Count(string(text), string(old))) * length(args[2]) / bytesPerUnit
	},
	"join":        textProduct,
	"matches":     textProduct,
	"indexOf":     textProduct,
	"lastIndexOf": textProduct,
	"distinct":    func(args []ref.Val) uint64 { return length(args[0]) * length(args[0]) / bytesPerUnit },
	"hasAll":      listProduct,
	"hasAny":      listProduct,
	"hasOnly":     listProduct,
	"hasExactly":  listProduct,
}

func textProduct(args []ref.Val) uint64 {
	if len(args) < 2 {
		return 0
	}
	return length(args[0]) * (length(args[1]) / bytesPerUnit) / bytesPerUnit
}

func listProduct(args []ref.Val) uint64 { return length(args[0]) * length(args[1]) }

func length(value ref.Val) uint64 {
	switch v := value.(type) {
	case types.String:
		return uint64(len(v))
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		return uint64(size)
	}
	return 0
}

// guardProducts wraps each call in products with a check of its price.
func guardProducts(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || products[call.Function()] == nil {
		return node, nil
	}
	name := call.Function()
	bindings, err := environment().Functions()[name].Bindings()
	if err != nil {
		return nil, err
	}
	for _, binding := range bindings {
		if binding.Operator != name {
			continue
		}
		return interpreter.NewCall(call.ID(), name, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			switch {
			case products[name](args) > costBudget:
				return types.NewErr(overBudget)
			case binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait):
				return types.NoSuchOverloadErr()
			case len(args) == 1 && binding.Unary != nil:
				return binding.Unary(args[0])
			case len(args) == 2 && binding.Binary != nil:
				return binding.Binary(args[0], args[1])
			}
			return binding.Function(args...)
		}), nil
	}
	return node, nil
}

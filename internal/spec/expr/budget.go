package expr

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"k8s.io/utils/lru"
)

const (
	// costBudget is what one evaluation may spend: a unit for each operation, and for each
	// element or bytesPerUnit of text that an operation is given.
	costBudget   = 10_000_000
	bytesPerUnit = 16
	// cheapBudget is what one may spend beside any number of others. See Expr.Eval.
	cheapBudget = 100_000
	// stepsPerUnit is how many turns of a library's inner loop count as one operation.
	stepsPerUnit = 16

	// timeLimit stops the loops whose work CEL does not report, such as a long chain of `&&`.
	// Spending the whole budget takes about a tenth of it.
	timeLimit = 10 * time.Second

	// literalCall is the call that stands for writing out a list or a map.
	literalCall = "@literal"
)

var errOverBudget = errors.New("it is over the cost budget of 10,000,000 operations; do this work in a stage")

// cancelEvaluation ends an evaluation, as CEL's own cost limit does. An error value could be swallowed by `||`.
func cancelEvaluation(why string) { panic(interpreter.EvalCancelledError{Message: why}) }

func isCostLimitError(err error) bool {
	cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err)
	return ok && cancelled.Cause == interpreter.CostLimitExceeded
}

// costMeter prices calls by their arguments. CEL's own prices go by overload, which an unchecked
// program does not know, so they would make doubling a string as cheap as adding two numbers.
type costMeter struct{ budget uint64 }

// lazyProgram returns what plans an expression, once, to run within the budget.
func (m costMeter) lazyProgram(tree *cel.Ast) func() (cel.Program, error) {
	return sync.OnceValues(func() (cel.Program, error) {
		return environment().Program(tree, cel.CustomDecoratorV2(m.decorate), cel.CostTracking(m), cel.CostLimit(m.budget), cel.InterruptCheckFrequency(16))
	})
}

func (m costMeter) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	if textLength(result) > MaxValueSize {
		cancelEvaluation(ErrTooLarge.Error())
	}
	cost := uint64(1)
	switch function {
	case "size", "type", "dyn":
		return new(cost + textLength(args[0])/bytesPerUnit)
	case "range", "lists.range", "fromJSON", "split":
		cost += weight(result, m.budget)
	case operators.Add:
		if _, accumulator := args[0].(traits.MutableLister); accumulator {
			return &cost // a macro adds a literal, which has been paid for
		}
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			args = args[:1]
		}
	}
	if price := callCosts[function]; price != nil {
		cost += price(args)
	}
	for _, arg := range args {
		cost += weight(arg, m.budget)
	}
	return &cost
}

// weight is a value's size in cost units. It stops counting past limit, since lists that share
// their elements can stand for far more than memory holds.
func weight(value ref.Val, limit uint64) uint64 {
	total := 1 + textLength(value)/bytesPerUnit
	switch v := value.(type) {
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

// callCosts prices the calls that can do far more work than their arguments weigh. Each is asked
// before the call runs as well, since the meter sees a call only once it has returned.
var callCosts = map[string]func(args []ref.Val) uint64{
	"replace": func(args []ref.Val) uint64 { return textCost(countOccurrences(args, 3) * length(args[2])) },
	"split":   func(args []ref.Val) uint64 { return countOccurrences(args, 2) },
	"join": func(args []ref.Val) uint64 {
		return textCost(length(args[0]) * textLength(args[len(args)-1]))
	},
	strftimeFunction: func(args []ref.Val) uint64 { return length(args[1]) },
	"matches": func(args []ref.Val) uint64 {
		return regexSize(args[1]) * (1 + length(args[0])/stepsPerUnit)
	},
	"indexOf": searchCost, "lastIndexOf": searchCost,
	"sort": sortCost, "@sortByAssociatedKeys": sortCost,
	"distinct": pairsCost, "hasAll": pairsCost, "hasAny": pairsCost, "hasOnly": pairsCost, "hasExactly": pairsCost,
}

// textCost prices text that is about to be made.
func textCost(size uint64) uint64 {
	if size > MaxValueSize {
		cancelEvaluation(ErrTooLarge.Error())
	}
	return size / bytesPerUnit
}

// countOccurrences counts the second argument in the first, up to the limit that may stand at limitAt.
func countOccurrences(args []ref.Val, limitAt int) uint64 {
	text, _ := args[0].(types.String)
	part, _ := args[1].(types.String)
	count := uint64(strings.Count(string(text), string(part)))
	if limit, limited := args[len(args)-1].(types.Int); limited && len(args) > limitAt && limit >= 0 {
		return min(count, uint64(limit))
	}
	return count
}

func searchCost(args []ref.Val) uint64 {
	return length(args[0]) * (length(args[1]) / bytesPerUnit) / stepsPerUnit
}

func sortCost(args []ref.Val) uint64 {
	return weight(args[len(args)-1], costBudget) * uint64(bits.Len64(length(args[0]))) / 4
}

func pairsCost(args []ref.Val) uint64 {
	return length(args[0]) * weight(args[len(args)-1], costBudget) / stepsPerUnit
}

var regexSizeCache = lru.New(256)

// regexSize is the number of instructions in a pattern, which repeats such as `a{1000}` multiply.
func regexSize(pattern ref.Val) uint64 {
	text, _ := pattern.(types.String)
	if len(text) > MaxSourceLength {
		cancelEvaluation("the pattern is over the limit of 16 KiB")
	}
	if size, known := regexSizeCache.Get(text); known {
		return size.(uint64)
	}
	size, _ := types.RegexProgramSize(string(text)) // the call reports a bad pattern
	regexSizeCache.Add(types.String(strings.Clone(string(text))), uint64(size))
	return uint64(size)
}

func textLength(value ref.Val) uint64 {
	switch v := value.(type) {
	case types.String:
		return uint64(len(v))
	case types.Bytes:
		return uint64(len(v))
	}
	return 0
}

func length(value ref.Val) uint64 {
	if list, ok := value.(traits.Lister); ok {
		return uint64(list.Size().(types.Int))
	}
	return textLength(value)
}

// decorate rewrites the nodes that the meter would see too late, or not at all.
func (m costMeter) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	switch n := node.(type) {
	case interpreter.InterpretableConstructor:
		// A literal is paid for by its weight, so no later call meets a value larger than the budget.
		return interpreter.NewCall(n.ID(), literalCall, "", []interpreter.InterpretableV2{n}, func(args ...ref.Val) ref.Val {
			if mapper, ok := args[0].(traits.Mapper); ok {
				return sortKeys(mapper)
			}
			return args[0]
		}), nil
	case interpreter.InterpretableCall:
		return m.wrapCall(n)
	}
	return node, nil
}

// wrapCall returns a call that takes numbers of any kind, and that does not start if its price alone is over the budget.
func (m costMeter) wrapCall(call interpreter.InterpretableCall) (interpreter.InterpretableV2, error) {
	name := call.Function()
	price, adapt := callCosts[name], numberAdapters[name]
	if price == nil && adapt == nil {
		return call, nil
	}
	run, err := findImplementation(name)
	if err != nil {
		return nil, err
	}
	if adapt != nil {
		run = adapt(run)
	}
	return interpreter.NewCall(call.ID(), name, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		if price != nil && price(args) > m.budget {
			panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
		}
		return run(args...)
	}), nil
}

// declarations is kept because the environment copies them for each caller.
var declarations = sync.OnceValue(func() map[string]*decls.FunctionDecl { return environment().Functions() })

// findImplementation returns what CEL itself runs for a function.
func findImplementation(name string) (implementation, error) {
	bindings, err := declarations()[name].Bindings()
	if err != nil {
		return nil, fmt.Errorf("finding the function %s: %w", name, err)
	}
	for _, binding := range bindings {
		if binding.Operator != name {
			continue
		}
		return func(args ...ref.Val) ref.Val {
			switch {
			case binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait):
				return types.NoSuchOverloadErr()
			case len(args) == 1 && binding.Unary != nil:
				return binding.Unary(args[0])
			case len(args) == 2 && binding.Binary != nil:
				return binding.Binary(args[0], args[1])
			}
			return binding.Function(args...)
		}, nil
	}
	return nil, fmt.Errorf("the function %s has no implementation", name)
}

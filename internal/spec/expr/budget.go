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
	// costBudget is the most that one evaluation may cost. Each operation costs one unit, plus one for each element
	// and for each bytesPerUnit bytes of text in its arguments.
	costBudget   = 10_000_000
	bytesPerUnit = 16
	// cheapBudget is the most that an evaluation may cost without waiting for the Limiter. See Expr.Eval.
	cheapBudget = 100_000
	// stepsPerUnit is how many iterations of a library function's inner loop cost one unit.
	stepsPerUnit = 16

	// timeLimit stops a loop whose work CEL does not report as cost, such as one over a long chain of `&&`.
	// Spending the whole of costBudget takes about a tenth of this time.
	timeLimit = 10 * time.Second
	// interruptCheckFrequency is how many iterations of a loop run between two checks of timeLimit.
	interruptCheckFrequency = 16

	// literalCall names the call that decorate wraps around each list or map literal, so that the literal has a cost.
	literalCall = "@literal"
)

var errOverBudget = errors.New("it is over the cost budget of 10,000,000 operations; do this work in a stage")

// cancelEvaluation ends the current evaluation with a panic that CEL recovers from, as CEL's own cost limit does.
// Returning an error value would not be enough, because `||` can discard one.
func cancelEvaluation(message string) { panic(interpreter.EvalCancelledError{Message: message}) }

func isCostLimitError(err error) bool {
	cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err)
	return ok && cancelled.Cause == interpreter.CostLimitExceeded
}

// costMeter computes the cost of each call from its arguments. CEL's own costs depend on the overload, which an
// unchecked program does not know, so they would make doubling a long string as cheap as adding two numbers.
type costMeter struct{ budget uint64 }

// lazyProgram returns a function that builds the program for a syntax tree on its first call, and then reuses it.
func (m costMeter) lazyProgram(tree *cel.Ast) func() (cel.Program, error) {
	return sync.OnceValues(func() (cel.Program, error) {
		return environment().Program(tree,
			cel.CustomDecoratorV2(m.decorate),
			cel.CostTracking(m),
			cel.CostLimit(m.budget),
			cel.InterruptCheckFrequency(interruptCheckFrequency))
	})
}

// CallCost implements interpreter.ActualCostEstimator. CEL calls it after each call has returned.
func (m costMeter) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	if textLength(result) > MaxValueSize {
		cancelEvaluation(ErrTooLarge.Error())
	}
	cost := uint64(1)
	switch function {
	case "size", "type", "dyn":
		return new(cost + textLength(args[0])/bytesPerUnit)
	case "range", "lists.range", fromJSONFunction, "split":
		cost += weight(result, m.budget)
	case operators.Add:
		if _, isAccumulator := args[0].(traits.MutableLister); isAccumulator {
			return &cost // A macro such as map() is appending a list literal, which has been counted already.
		}
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			args = args[:1]
		}
	}
	if extraCost := callCosts[function]; extraCost != nil {
		cost += extraCost(args)
	}
	for _, arg := range args {
		cost += weight(arg, m.budget)
	}
	return &cost
}

// weight returns a value's size in cost units. It stops counting once it passes limit, because lists that share
// their elements can describe far more data than fits in memory.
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

// callCosts holds the extra cost of the functions that can do far more work than their arguments weigh. wrapCall
// also computes it before the call starts, because CallCost runs only when the work has been done.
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
	"indexOf":               searchCost,
	"lastIndexOf":           searchCost,
	"sort":                  sortCost,
	"@sortByAssociatedKeys": sortCost,
	"distinct":              pairsCost,
	"hasAll":                pairsCost,
	"hasAny":                pairsCost,
	"hasOnly":               pairsCost,
	"hasExactly":            pairsCost,
}

// textCost returns the cost of building a string of size bytes. It cancels the evaluation if that is too large.
func textCost(size uint64) uint64 {
	if size > MaxValueSize {
		cancelEvaluation(ErrTooLarge.Error())
	}
	return size / bytesPerUnit
}

// countOccurrences counts how often the second argument occurs in the first. If the call has an argument at
// limitIndex, that is the most that replace() or split() will process, and so the most that is counted.
func countOccurrences(args []ref.Val, limitIndex int) uint64 {
	text, _ := args[0].(types.String)
	part, _ := args[1].(types.String)
	count := uint64(strings.Count(string(text), string(part)))
	if limit, isInt := args[len(args)-1].(types.Int); isInt && len(args) > limitIndex && limit >= 0 {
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

// pairsCost is the cost of comparing each entry of the first list with each entry of the last.
func pairsCost(args []ref.Val) uint64 {
	return length(args[0]) * weight(args[len(args)-1], costBudget) / stepsPerUnit
}

// regexSizeCache saves regexSize from compiling the same pattern for each item of a loop.
var regexSizeCache = lru.New(256)

// regexSize returns the number of instructions in a compiled pattern. A repeat such as `a{1000}` multiplies it.
func regexSize(pattern ref.Val) uint64 {
	text, _ := pattern.(types.String)
	if len(text) > MaxSourceLength {
		cancelEvaluation("the pattern is over the limit of 16 KiB")
	}
	if size, known := regexSizeCache.Get(text); known {
		return size.(uint64)
	}
	size, _ := types.RegexProgramSize(string(text)) // matches() itself reports an invalid pattern.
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

// length returns the number of entries in a list or of bytes in a text, and 0 for any other value.
func length(value ref.Val) uint64 {
	if list, ok := value.(traits.Lister); ok {
		return uint64(list.Size().(types.Int))
	}
	return textLength(value)
}

// decorate is called by CEL for each node while it builds a program. It wraps the nodes whose cost CallCost would
// see too late or not at all, and the calls that need a number adapter.
func (m costMeter) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	switch n := node.(type) {
	case interpreter.InterpretableConstructor:
		// As the argument of a call, a literal costs its weight. So no later call meets a value over the budget.
		return interpreter.NewCall(n.ID(), literalCall, "", []interpreter.InterpretableV2{n}, finishLiteral), nil
	case interpreter.InterpretableCall:
		return m.wrapCall(n)
	}
	return node, nil
}

// finishLiteral implements literalCall. It also gives a map literal a fixed order of iteration.
func finishLiteral(args ...ref.Val) ref.Val {
	if mapper, ok := args[0].(traits.Mapper); ok {
		return sortKeys(mapper)
	}
	return args[0]
}

// wrapCall returns a call that accepts numbers of any kind, and that does not start if it alone is over the budget.
func (m costMeter) wrapCall(call interpreter.InterpretableCall) (interpreter.InterpretableV2, error) {
	name := call.Function()
	extraCost, adapt := callCosts[name], numberAdapters[name]
	// Parsing a large text takes several times its size in memory, so it must wait for the Limiter.
	refusesLargeText := name == fromJSONFunction && m.budget == cheapBudget
	if extraCost == nil && adapt == nil && !refusesLargeText {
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
		isOverBudget := extraCost != nil && extraCost(args) > m.budget
		if isOverBudget || refusesLargeText && textLength(args[0]) > MaxInlineSize {
			panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
		}
		return run(args...)
	}), nil
}

// declarations holds the environment's functions by name. Env.Functions would copy them on each call.
var declarations = sync.OnceValue(func() map[string]*decls.FunctionDecl { return environment().Functions() })

// findImplementation returns the code that CEL itself would run for a function.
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

package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"windlass.dev/windlass/api/v1alpha1"
)

// CEL's checker refuses a call that mixes integers and doubles, although the adapters in arithmetic.go let a run
// evaluate it. So when the checker refuses a call, the code in this file "widens" the call's integers to doubles and
// checks again.

const (
	// widenFunction turns an integer into a double. It exists only for the checker, and no expression can name it.
	widenFunction = "@widen"
	// maxChecks limits how often one expression is checked. Each check resolves one more level of nested calls.
	maxChecks = 20

	// noOverload starts the checker's message about a call whose arguments have the wrong types.
	noOverload = "found no matching overload for "
)

// declareWiden declares widenFunction for numbers, lists of numbers and optional numbers.
func declareWiden() cel.EnvOption {
	var overloads []cel.FunctionOpt
	for _, from := range []*cel.Type{cel.IntType, cel.DoubleType} {
		for _, pair := range [][2]*cel.Type{
			{from, cel.DoubleType},
			{cel.ListType(from), cel.ListType(cel.DoubleType)},
			{cel.OptionalType(from), cel.OptionalType(cel.DoubleType)},
		} {
			overloads = append(overloads, cel.Overload(widenFunction+pair[0].String(), pair[:1], pair[1]))
		}
	}
	return cel.Function(widenFunction, overloads...)
}

// checkAcrossNumbers runs CEL's checker, but lets integers and doubles mix. It modifies tree.
func checkAcrossNumbers(tree *cel.Ast) (*cel.Ast, error) {
	// widened maps the ID of each widened call, and of the wrappers around its operands, to the checker's first
	// message about the call. If widening does not help, that message is the one that matches what the author wrote.
	widened := map[int64]string{}
	for check := 1; ; check++ {
		checked, issues := environment().Check(tree)
		if issues.Err() == nil {
			return checked, nil
		}
		refused := map[int64]string{}
		for _, issue := range issues.Errors() {
			if firstMessage, found := widened[issue.ExprID]; found {
				return nil, newTypeError(firstMessage)
			}
			if !strings.HasPrefix(issue.Message, noOverload) || check == maxChecks {
				return nil, newTypeError(issue.Message)
			}
			refused[issue.ExprID] = issue.Message
		}
		widen(tree.NativeRep(), refused, widened)
	}
}

// newTypeError turns a message from CEL's checker into an error for the workflow's author.
func newTypeError(message string) error {
	call, found := strings.CutPrefix(rewordCELMessage(message), noOverload)
	if !found {
		return errors.New(call)
	}
	return fmt.Errorf("%s; convert a value with string(), int() or double(), or declare its type",
		strings.Replace(call, " applied to ", " cannot be applied to ", 1))
}

// widen wraps each operand of the refused calls in widenFunction, and records the calls in widened.
func widen(tree *ast.AST, refused, widened map[int64]string) {
	factory := ast.NewExprFactory()
	id := ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		message, found := refused[node.ID()]
		if !found {
			return
		}
		widened[node.ID()] = message
		for _, operand := range operands(node.AsCall()) {
			// The wrapper takes the operand's place in the tree, and the operand keeps its ID.
			inner := factory.NewUnspecifiedExpr(operand.ID())
			inner.SetKindCase(operand)
			id++
			operand.SetKindCase(factory.NewCall(id, widenFunction))
			operand.RenumberIDs(func(int64) int64 { return id })
			operand.SetKindCase(factory.NewCall(id, widenFunction, inner))
			widened[id] = message
		}
	}))
}

// operands returns the values that a call works on. That leaves out the condition of `? :`, and the `math` of
// math.ceil(), which the parser takes for a receiver.
func operands(call ast.CallExpr) []ast.Expr {
	switch {
	case call.FunctionName() == operators.Conditional:
		return call.Args()[1:]
	case call.IsMemberFunction() && !environment().HasFunction(call.Target().AsIdent()+"."+call.FunctionName()):
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}

var arithmeticOperators = []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide}

// assumesIntegers reports whether the checker assumed that a value of unknown type is an integer, as it does in
// `item.size * 2`.
func assumesIntegers(checked *ast.AST) bool {
	assumes := false
	isDynamic := func(arg ast.Expr) bool { return checked.GetType(arg.ID()).Kind() == types.DynKind }
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		call := node.AsCall()
		if slices.Contains(arithmeticOperators, call.FunctionName()) && slices.ContainsFunc(call.Args(), isDynamic) {
			assumes = assumes || checked.GetType(node.ID()).Kind() == types.IntKind
		}
	}))
	return assumes
}

// allowFractions returns a shape in which integers are only likely, because at run time they may have a fraction.
func (s *Shape) allowFractions() *Shape {
	switch {
	case s.element != nil:
		return ListOf(s.element.allowFractions())
	case s.Type() == v1alpha1.TypeInteger:
		return s.OrNull()
	}
	return s
}

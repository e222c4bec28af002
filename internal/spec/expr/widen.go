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

// CEL's checker refuses a call that mixes integers and doubles, which numberAdapters lets a run evaluate.
// So a call that it refuses is checked again with its integers taken for doubles.

const (
	// widenFunction exists only for the checker, and no source can spell it.
	widenFunction = "@widen"
	// maxChecks bounds the work. Each check deals with one more level of calls that mix the two kinds.
	maxChecks = 20

	noOverload = "found no matching overload for "
)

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

// checkAcrossNumbers checks the types of a tree, which it changes.
func checkAcrossNumbers(tree *cel.Ast) (*cel.Ast, error) {
	// widened has the first complaint about each call that has been widened, also under the IDs of its arguments.
	widened := map[int64]string{}
	for check := 1; ; check++ {
		checked, issues := environment().Check(tree)
		if issues.Err() == nil {
			return checked, nil
		}
		refused := map[int64]string{}
		for _, issue := range issues.Errors() {
			if complaint, found := widened[issue.ExprID]; found {
				return nil, typeError(complaint)
			}
			if !strings.HasPrefix(issue.Message, noOverload) || check == maxChecks {
				return nil, typeError(issue.Message)
			}
			refused[issue.ExprID] = issue.Message
		}
		widen(tree.NativeRep(), refused, widened)
	}
}

func typeError(message string) error {
	operands, found := strings.CutPrefix(message, noOverload)
	if !found {
		return errors.New(message)
	}
	return fmt.Errorf("%s; convert a value with string(), int() or double(), or declare its type",
		strings.Replace(operands, " applied to ", " cannot be applied to ", 1))
}

// widen wraps the operands of the refused calls in widenFunction, and notes that in widened.
func widen(tree *ast.AST, refused, widened map[int64]string) {
	factory := ast.NewExprFactory()
	id := ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		complaint, found := refused[node.ID()]
		if !found {
			return
		}
		widened[node.ID()] = complaint
		for _, operand := range operands(node.AsCall()) {
			// The wrapper takes the operand's place in the tree, and the operand keeps its ID.
			inner := factory.NewUnspecifiedExpr(operand.ID())
			inner.SetKindCase(operand)
			id++
			operand.SetKindCase(factory.NewCall(id, widenFunction))
			operand.RenumberIDs(func(int64) int64 { return id })
			operand.SetKindCase(factory.NewCall(id, widenFunction, inner))
			widened[id] = complaint
		}
	}))
}

// operands returns the values that a call works on. A condition, and the `math` of math.ceil(), are not among them.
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

// assumesIntegers reports whether the checker took a value of unknown type for an integer, as in `item.size * 2`.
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

// allowFractions returns the shape with its integers only likely, since they may turn out to have a fraction.
func (s *Shape) allowFractions() *Shape {
	switch {
	case s.element != nil:
		return ListOf(s.element.allowFractions())
	case s.Type() == v1alpha1.TypeInteger:
		return s.OrNull()
	}
	return s
}

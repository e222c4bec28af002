package translate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"windlass.dev/windlass/internal/spec/suggest"
)

// Results lists the results of a task that `depends` can test for.
var Results = []string{
	"Succeeded", "Failed", "Errored", "Skipped", "Omitted", "Daemoned", "AnySucceeded", "AllFailed",
}

var dependsTerm = regexp.MustCompile(`[a-zA-Z0-9_][-a-zA-Z0-9_]*(\.[a-zA-Z]+)?`)

// Term is one test in a `depends`, such as build.Failed. Result is empty for a bare task name.
type Term struct{ Task, Result string }

// Depends is a condition on the results of other tasks. The zero value is always true.
type Depends struct {
	Terms []Term
	// tree joins the terms, each of which stands in it as its index. If it is nil, all terms must be true.
	tree ast.Node
}

// ParseDepends parses a `depends`. It replaces each term by its index, and has expr-lang parse the rest.
func ParseDepends(text string) (depends Depends, err error) {
	if strings.TrimSpace(text) == "" {
		return depends, nil
	}
	code := dependsTerm.ReplaceAllStringFunc(text, func(term string) string {
		task, result, _ := strings.Cut(term, ".")
		if result != "" && !slices.Contains(Results, result) {
			err = fmt.Errorf("%q is not the result of a task: %s", result, suggest.Advice(result, Results))
		}
		depends.Terms = append(depends.Terms, Term{task, result})
		return strconv.Itoa(len(depends.Terms) - 1)
	})
	if err != nil {
		return Depends{}, err
	}
	depends.tree, err = parse(code)
	hasOnlyLogic := strings.Trim(code, "0123456789&|!() \t\n") == ""
	if err != nil || depends.Fold(func(Term) Value { return Name(Bool, "x") }).Type != Bool || !hasOnlyLogic {
		return Depends{}, fmt.Errorf("%.80q is not valid: join tasks and their results with `&&`, `||` and `!`", text)
	}
	return depends, nil
}

// Fold builds the condition in CEL. The function gives the condition for each term.
func (d Depends) Fold(meaning func(Term) Value) Value {
	var fold func(ast.Node) Value
	fold = func(node ast.Node) Value {
		switch n := node.(type) {
		case *ast.IntegerNode:
			return meaning(d.Terms[n.Value])
		case *ast.UnaryNode:
			return Not(fold(n.Node))
		case *ast.BinaryNode:
			if n.Operator == "&&" {
				return And(fold(n.Left), fold(n.Right))
			}
			return Or(fold(n.Left), fold(n.Right))
		}
		return Name(Any, "null")
	}
	if d.tree != nil {
		return fold(d.tree)
	}
	all := make([]Value, len(d.Terms))
	for i, term := range d.Terms {
		all[i] = meaning(term)
	}
	return And(all...)
}

// IsList reports whether the condition is only bare task names joined by &&.
func (d Depends) IsList() bool {
	asked := func(term Term) Value { return Name(Bool, term.Task+"."+term.Result) }
	plain := Depends{Terms: d.Terms}.Fold(func(term Term) Value { return asked(Term{Task: term.Task}) })
	return strings.NewReplacer("(", "", ")", "").Replace(d.Fold(asked).Code) == plain.Code
}

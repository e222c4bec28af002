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

// Results lists what `depends` can ask of a task.
var Results = []string{"Succeeded", "Failed", "Errored", "Skipped", "Omitted", "Daemoned", "AnySucceeded", "AllFailed"}

var dependsTerm = regexp.MustCompile(`[a-zA-Z0-9_][-a-zA-Z0-9_]*(\.[a-zA-Z]+)?`)

// Term asks whether a task had a result. Without one, it asks whether the task went well.
type Term struct{ Task, Result string }

// Depends is a condition over the results of other tasks. The zero value always holds.
type Depends struct {
	Terms []Term
	// tree is nil for the conjunction of the terms.
	tree ast.Node
}

// ParseDepends reads a `depends`.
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
	if depends.tree, err = parse(code); err != nil || depends.Fold(func(Term) Value { return Name(Bool, "x") }).Type != Bool || strings.Trim(code, "0123456789&|!() \t\n") != "" {
		return Depends{}, fmt.Errorf("%.80q is not valid: join tasks and their results with `&&`, `||` and `!`", text)
	}
	return depends, nil
}

// Fold builds the condition from what each term means.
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

// IsList reports whether the condition only asks that each of some tasks went well.
func (d Depends) IsList() bool {
	asked := func(term Term) Value { return Name(Bool, term.Task+"."+term.Result) }
	plain := Depends{Terms: d.Terms}.Fold(func(term Term) Value { return asked(Term{Task: term.Task}) })
	return strings.NewReplacer("(", "", ")", "").Replace(d.Fold(asked).Code) == plain.Code
}

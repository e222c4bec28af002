package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/suggest"
)

// Check checks the expression's names and types against a scope. It returns the type of its
// value, or "" if only the run can tell. Several mistakes come joined in one error.
func (e *Expr) Check(scope *Shape) (v1alpha1.ValueType, error) {
	shape, err := e.infer(scope)
	if err != nil {
		return "", err
	}
	return shape.Type(), nil
}

func (e *Expr) infer(scope *Shape) (*Shape, error) {
	errs := e.checkFunctions()
	resolved := map[int64]*Shape{}
	for _, reference := range e.References {
		node, shape, err := resolveReference(reference, scope)
		if err != nil {
			errs = append(errs, err)
		}
		resolved[node] = shape
	}
	for _, zone := range e.zones {
		_, err := findZone(zone)
		errs = append(errs, err)
	}
	for _, test := range e.Comparisons {
		errs = append(errs, checkComparison(test, scope))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if shape := resolved[e.tree.NativeRep().Expr().ID()]; shape != nil {
		return shape, nil
	}
	shape, err := e.checkTypes(resolved, false)
	if err != nil {
		return nil, err
	}
	return e.refineShape(shape, resolved, scope), nil
}

// refineShape says more of a sound expression's value than CEL does, which must treat whatever may be
// null as dynamic: the sum of two entries of a loop's integers is an integer.
func (e *Expr) refineShape(shape *Shape, resolved map[int64]*Shape, scope *Shape) *Shape {
	if e.filteredList != nil {
		if list, depth, _ := followPath(e.filteredList.Path, scope); depth == len(e.filteredList.Path) && list.element != nil {
			return ListOf(list.element)
		}
	}
	isVague := func(s *Shape) bool { return s.Type() == "" || s.likelyType == v1alpha1.TypeInteger }
	vague := isVague(shape) || shape.element != nil && isVague(shape.element)
	if !vague || !slices.ContainsFunc(slices.Collect(maps.Values(resolved)), func(s *Shape) bool { return s.nonNullType() != s.typ }) {
		return shape
	}
	hoped, err := e.checkTypes(resolved, true)
	if err != nil {
		return shape
	}
	return hoped.AfterStorage().OrNull()
}

// lazyError is worded only if it is shown. Finding the nearest name is a search of them all, and a
// spec may hold far more mistakes than are reported.
type lazyError func() string

func (e lazyError) Error() string { return e() }

func (e *Expr) checkFunctions() []error {
	var errs []error
	for _, name := range e.functions {
		if environment().HasFunction(name) {
			continue
		}
		errs = append(errs, lazyError(func() string {
			advice := "see the list of functions in the documentation"
			if nearest, ok := suggest.Nearest(name, slices.Collect(maps.Keys(environment().Functions()))); ok {
				advice = fmt.Sprintf("did you mean %q?", nearest)
			}
			return fmt.Sprintf("unknown function %q in %s: %s", name, e, advice)
		}))
	}
	return errs
}

// followPath follows path through a shape as far as the shape goes, and returns how far that was.
func followPath(path Path, scope *Shape) (*Shape, int, error) {
	shape := scope
	for depth, name := range path {
		switch {
		case name == anyIndex && shape.element != nil:
			shape = shape.element
		case name == anyIndex || shape.fields == nil:
			return shape, depth, nil
		case shape.fields[name] == nil:
			return shape, depth, lazyError(func() string { return unknownNameMessage(path[:depth+1], shape, scope) })
		default:
			shape = shape.fields[name]
		}
	}
	return shape, len(path), nil
}

// unknownNameMessage words the mistake in a path whose last name is not among a record's.
func unknownNameMessage(path Path, record, scope *Shape) string {
	name, where, advice := path[len(path)-1], "", ""
	if len(path) > 1 {
		where = " in " + path.String()
	}
	if scope.hint != nil {
		advice = scope.hint(path)
	}
	if advice == "" {
		advice = suggest.Advice(name, slices.Collect(maps.Keys(record.fields)))
	}
	return fmt.Sprintf("unknown %s %q%s: %s", record.noun, name, where, advice)
}

// resolveReference returns the outermost node of a reference whose shape the scope knows, with that shape.
func resolveReference(reference Reference, scope *Shape) (int64, *Shape, error) {
	if reference.implied {
		return reference.steps[len(reference.steps)-1].node, stringShape, nil
	}
	shape, depth, err := followPath(reference.Path, scope)
	// To ask whether a map has a key is sound, even if it is known not to.
	if err != nil && (shape.noun != NounKey || !reference.steps[depth].inHas && !reference.steps[depth].optional) {
		return 0, nil, err
	}
	if shape.namedOnly {
		return 0, nil, fmt.Errorf("%s must be followed by a name, as in %[1]s.build, so that what it needs is known", reference.Path[:depth])
	}
	switch last := reference.steps[depth-1]; {
	case last.inHas:
		return last.node, ShapeOf(v1alpha1.TypeBoolean), nil
	case last.optional:
		return last.node, &Shape{typ: cel.OptionalType(shape.typ), optionalValue: shape}, nil
	default:
		return last.node, shape, nil
	}
}

// checkComparison refuses a comparison with a value that can never occur, such as a misspelt phase.
func checkComparison(test Comparison, scope *Shape) error {
	shape, depth, _ := followPath(test.Path, scope)
	if depth < len(test.Path) || shape.allowedValues == nil {
		return nil
	}
	for _, literal := range test.Literals {
		if text, ok := literal.(types.String); ok && !slices.Contains(shape.allowedValues, string(text)) {
			return fmt.Errorf("%s is never %q: %s", test.Path, text, suggest.Advice(string(text), shape.allowedValues))
		}
	}
	return nil
}

// checkTypes asks CEL. If hopeful, it supposes that no reference holds a null.
func (e *Expr) checkTypes(resolved map[int64]*Shape, hopeful bool) (*Shape, error) {
	// Going through the protobuf form is the one way to copy a tree that is cheaper than parsing.
	original, err := cel.AstToParsedExpr(e.tree)
	if err != nil {
		return nil, err
	}
	tree := cel.ParsedExprToAstWithSource(original, e.tree.Source())
	factory := ast.NewExprFactory()
	ast.PreOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		var typ *cel.Type
		switch shape := resolved[node.ID()]; {
		case shape != nil && hopeful:
			typ = shape.nonNullType()
		case shape != nil:
			typ = shape.typ
		case hopeful && node.AsLiteral() == ref.Val(types.NullValue):
			typ = cel.DynType
		default:
			return
		}
		node.SetKindCase(factory.NewIdent(node.ID(), placeholderName(typ)))
	}))
	limitTypeSize(tree.NativeRep())
	checked, err := checkAcrossNumbers(tree)
	if err != nil {
		return nil, fmt.Errorf("type error in %s: %w", e, err)
	}
	shape := shapeOfType(checked.OutputType())
	if assumesIntegers(checked.NativeRep()) {
		return shape.allowFractions(), nil
	}
	return shape, nil
}

// limitTypeSize hides the types of what the lists, maps and optionals hold, past the first few. Each
// `.map(x, {x: x})` doubles the size of a type, and checking a large type takes minutes.
func limitTypeSize(tree *ast.AST) {
	const maxTyped = 8
	factory, id, containers := ast.NewExprFactory(), ast.MaxID(tree), 0
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		held := containedNodes(node)
		if containers += min(len(held), 1); containers <= maxTyped {
			return
		}
		for _, each := range held {
			id++
			typed := factory.NewUnspecifiedExpr(id)
			typed.SetKindCase(each)
			each.SetKindCase(factory.NewCall(each.ID(), "dyn", typed))
		}
	}))
}

func containedNodes(node ast.Expr) []ast.Expr {
	if strings.HasPrefix(node.AsCall().FunctionName(), "of") { // optional.of and optional.ofNonZeroValue
		return node.AsCall().Args()
	}
	held := slices.Clone(node.AsList().Elements())
	for _, entry := range node.AsMap().Entries() {
		held = append(held, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
	}
	return held
}

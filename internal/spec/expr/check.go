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

// Check checks the expression's names and types against the shape of a scope. It returns the type of the result, or
// "" if that is known only at run time. If there are several mistakes, the error joins them with errors.Join.
func (e *Expr) Check(scope *Shape) (v1alpha1.ValueType, error) {
	shape, err := e.infer(scope)
	if err != nil {
		return "", err
	}
	return shape.Type(), nil
}

// infer checks the expression and returns the shape of its result.
func (e *Expr) infer(scope *Shape) (*Shape, error) {
	errs := e.checkFunctions()
	resolved := map[int64]*Shape{} // the shape of each reference, by the ID of its node in the syntax tree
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
	for _, comparison := range e.Comparisons {
		errs = append(errs, checkComparison(comparison, scope))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if shape := resolved[e.tree.NativeRep().Expr().ID()]; shape != nil {
		return shape, nil // The whole expression is one reference.
	}
	shape, err := e.checkTypes(resolved, false)
	if err != nil {
		return nil, err
	}
	return e.refineShape(shape, resolved, scope), nil
}

// refineShape improves on the shape that CEL found for a valid expression. CEL must treat a value that may be null
// as dynamic, so it cannot tell that the sum of two entries of a loop's integer output is an integer.
func (e *Expr) refineShape(shape *Shape, resolved map[int64]*Shape, scope *Shape) *Shape {
	if e.filteredList != nil {
		list, depth, _ := followPath(e.filteredList.Path, scope)
		if depth == len(e.filteredList.Path) && list.element != nil {
			return ListOf(list.element)
		}
	}
	isVague := func(s *Shape) bool { return s.Type() == "" || s.likelyType == v1alpha1.TypeInteger }
	mayBeNull := func(s *Shape) bool { return s.nonNullType() != s.typ }
	needsRefining := isVague(shape) || shape.element != nil && isVague(shape.element)
	if !needsRefining || !slices.ContainsFunc(slices.Collect(maps.Values(resolved)), mayBeNull) {
		return shape
	}
	refined, err := e.checkTypes(resolved, true)
	if err != nil {
		return shape
	}
	return refined.AfterStorage().OrNull()
}

// lazyError builds its message only when it is asked for. Suggesting a name means searching all the valid names,
// and a spec may have far more mistakes than are reported.
type lazyError func() string

func (e lazyError) Error() string { return e() }

// checkFunctions returns an error for each call of a function that does not exist.
func (e *Expr) checkFunctions() []error {
	var errs []error
	for _, name := range e.functions {
		if !environment().HasFunction(name) {
			errs = append(errs, lazyError(func() string { return unknownFunctionMessage(name, e) }))
		}
	}
	return errs
}

// followPath follows a path into a scope's shape for as long as the shape has details. It returns the last shape
// that it reached, and the number of path elements that it followed.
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

// unknownNameMessage describes a path whose last element is not a field of record, and says what to write instead.
func unknownNameMessage(path Path, record, scope *Shape) string {
	name := path[len(path)-1]
	var where, advice string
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

// resolveReference finds the longest part of a reference whose shape the scope knows. It returns the ID of that
// part's node in the syntax tree, and the shape.
func resolveReference(reference Reference, scope *Shape) (int64, *Shape, error) {
	if reference.implied {
		return reference.steps[len(reference.steps)-1].node, stringShape, nil
	}
	shape, depth, err := followPath(reference.Path, scope)
	if err != nil {
		// It is valid to ask whether a map has a key, with has() or .?, even when the map is known not to have it.
		step := reference.steps[depth]
		asksForKey := shape.noun == NounKey && (step.inHas || step.optional)
		if !asksForKey {
			return 0, nil, err
		}
	}
	if shape.namedOnly {
		return 0, nil, fmt.Errorf("%s must be followed by a name, as in %[1]s.build, so that what it needs is known",
			reference.Path[:depth])
	}
	last := reference.steps[depth-1]
	switch {
	case last.inHas:
		return last.node, ShapeOf(v1alpha1.TypeBoolean), nil
	case last.optional:
		return last.node, &Shape{typ: cel.OptionalType(shape.typ), optionalValue: shape}, nil
	default:
		return last.node, shape, nil
	}
}

// checkComparison refuses a comparison with a value that can never occur, such as a misspelt phase.
func checkComparison(comparison Comparison, scope *Shape) error {
	shape, depth, _ := followPath(comparison.Path, scope)
	if depth < len(comparison.Path) || shape.allowedValues == nil {
		return nil
	}
	for _, literal := range comparison.Literals {
		if text, ok := literal.(types.String); ok && !slices.Contains(shape.allowedValues, string(text)) {
			advice := suggest.Advice(string(text), shape.allowedValues)
			return fmt.Errorf("%s is never %q: %s", comparison.Path, text, advice)
		}
	}
	return nil
}

// checkTypes runs CEL's type checker on a copy of the syntax tree, in which each resolved reference is replaced by a
// placeholder variable of its type. If assumeNonNull is true, the references have the types that they would have if
// nothing in them could be null.
func (e *Expr) checkTypes(resolved map[int64]*Shape, assumeNonNull bool) (*Shape, error) {
	// Converting to protobuf and back is the only way to copy a tree that is cheaper than parsing it again.
	original, err := cel.AstToParsedExpr(e.tree)
	if err != nil {
		return nil, fmt.Errorf("copying the syntax tree of %s: %w", e, err)
	}
	tree := cel.ParsedExprToAstWithSource(original, e.tree.Source())
	factory := ast.NewExprFactory()
	ast.PreOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		var typ *cel.Type
		shape := resolved[node.ID()]
		switch {
		case shape != nil && assumeNonNull:
			typ = shape.nonNullType()
		case shape != nil:
			typ = shape.typ
		case assumeNonNull && node.AsLiteral() == ref.Val(types.NullValue):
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

// limitTypeSize wraps the contents of every list, map and optional after the first few in dyn(), which hides their
// types. Each `.map(x, {x: x})` doubles the size of a type, and CEL takes minutes to check a large one.
func limitTypeSize(tree *ast.AST) {
	const maxTypedContainers = 8
	factory := ast.NewExprFactory()
	lastID := ast.MaxID(tree)
	containers := 0
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		children := containedNodes(node)
		if len(children) > 0 {
			containers++
		}
		if containers <= maxTypedContainers {
			return
		}
		for _, child := range children {
			lastID++
			original := factory.NewUnspecifiedExpr(lastID)
			original.SetKindCase(child)
			child.SetKindCase(factory.NewCall(child.ID(), "dyn", original))
		}
	}))
}

// containedNodes returns the nodes that a list, a map or an optional is built from. Other nodes have none.
func containedNodes(node ast.Expr) []ast.Expr {
	if strings.HasPrefix(node.AsCall().FunctionName(), "of") { // optional.of and optional.ofNonZeroValue
		return node.AsCall().Args()
	}
	children := slices.Clone(node.AsList().Elements())
	for _, entry := range node.AsMap().Entries() {
		children = append(children, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
	}
	return children
}

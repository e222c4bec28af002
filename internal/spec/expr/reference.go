package expr

import (
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// anyIndex stands in a Path for an index that is not a literal string.
const anyIndex = "[]"

// Path names something in the scope, as in stages, build, outputs, digest.
type Path []string

func (p Path) String() string {
	return strings.ReplaceAll(strings.Join(p, "."), "."+anyIndex, anyIndex)
}

// Overlaps reports whether reading p may read other, or anything in it.
func (p Path) Overlaps(other ...string) bool {
	for i := range min(len(p), len(other)) {
		if p[i] != other[i] && p[i] != anyIndex {
			return false
		}
	}
	return true
}

// Reference is one place where an expression reads the scope.
type Reference struct {
	Path Path
	// steps has the syntax of each element of Path.
	steps []pathStep
	// implied is true of the time zone that strftime() reads by default, which needs no `run` in the scope.
	implied bool
}

type pathStep struct {
	node     int64 // 0 for the part of a path that a loop variable stands for
	optional bool  // reached through .? or [?]
	inHas    bool  // the argument of has()
}

func (r *Reference) extend(name string, next pathStep) *Reference {
	next.optional = next.optional || r.steps[len(r.steps)-1].optional
	return &Reference{Path: append(slices.Clip(r.Path), name), steps: append(slices.Clip(r.steps), next)}
}

// Comparison is a comparison of a reference with literals: `==`, `!=` or `in`. A bound that rules out
// zero, as in `exitCode > 0`, counts as `!= 0`.
type Comparison struct {
	Path     Path
	Literals []ref.Val
	// Negated is true if the test holds for anything but the literals.
	Negated bool
}

// loopVariables maps each loop variable to the elements it ranges over, or to nil if those are computed.
type loopVariables map[string]*Reference

// referenceCollector gathers an expression's references, tests and function names.
type referenceCollector struct {
	target *Expr
	// filters maps each call of filter() to the list that its entries come from.
	filters map[int64]*Reference
}

// collect walks node, and records it if it is a reference.
func (c *referenceCollector) collect(node ast.Expr, bound loopVariables, negated bool) *Reference {
	reference := c.walk(node, bound, negated)
	if reference != nil {
		c.target.References = append(c.target.References, *reference)
	}
	return reference
}

// walk returns the reference that node is, for its parent to extend or record.
func (c *referenceCollector) walk(node ast.Expr, bound loopVariables, negated bool) *Reference {
	switch node.Kind() { //nolint:exhaustive // the other kinds read nothing
	case ast.IdentKind:
		return identifierReference(node, bound)
	case ast.SelectKind:
		selection := node.AsSelect()
		if operand := c.walk(selection.Operand(), bound, negated); operand != nil {
			return operand.extend(selection.FieldName(), pathStep{node: node.ID(), inHas: selection.IsTestOnly()})
		}
	case ast.CallKind:
		return c.walkCall(node, bound, negated)
	case ast.ListKind:
		for _, element := range node.AsList().Elements() {
			c.collect(element, bound, negated)
		}
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			c.collect(entry.AsMapEntry().Key(), bound, negated)
			c.collect(entry.AsMapEntry().Value(), bound, negated)
		}
	case ast.ComprehensionKind:
		c.walkComprehension(node, bound, negated)
	}
	return nil
}

func identifierReference(node ast.Expr, bound loopVariables) *Reference {
	name := node.AsIdent()
	if name == zoneKey {
		return &Reference{Path: Path{"run", "timeZone"}, steps: []pathStep{{}, {node: node.ID()}}, implied: true}
	}
	if elements, local := bound[name]; local {
		if elements == nil {
			return nil
		}
		steps := make([]pathStep, len(elements.Path))
		return (&Reference{Path: elements.Path, steps: steps}).extend(anyIndex, pathStep{node: node.ID()})
	}
	if _, isType := environment().CELTypeProvider().FindIdent(name); isType {
		return nil
	}
	return &Reference{Path: Path{name}, steps: []pathStep{{node: node.ID()}}}
}

func (c *referenceCollector) walkCall(node ast.Expr, bound loopVariables, negated bool) *Reference {
	call := node.AsCall()
	name, args := call.FunctionName(), call.Args()
	switch name {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		c.collect(args[1], bound, negated)
		operand := c.walk(args[0], bound, negated)
		if operand == nil {
			return nil
		}
		key := anyIndex
		if literal, ok := args[1].AsLiteral().(types.String); ok {
			key = string(literal)
		}
		return operand.extend(key, pathStep{node: node.ID(), optional: name != operators.Index})
	case operators.Equals, operators.NotEquals, operators.In:
		negated = negated != (name == operators.NotEquals)
		c.recordComparison(c.collect(args[0], bound, negated), args[1], negated)
		if right := c.collect(args[1], bound, negated); name != operators.In {
			c.recordComparison(right, args[0], negated)
		}
		return nil
	case operators.Greater, operators.GreaterEquals:
		reference := c.collect(args[0], bound, negated)
		if limit, ok := args[1].AsLiteral().(types.Int); ok && reference != nil && (limit > 0 || limit == 0 && name == operators.Greater) {
			c.target.Comparisons = append(c.target.Comparisons, Comparison{Path: reference.Path, Literals: []ref.Val{types.IntZero}, Negated: !negated})
		}
		c.collect(args[1], bound, negated)
		return nil
	case operators.LogicalNot:
		negated = !negated
	case strftimeFunction:
		if len(args) != 3 {
			break
		}
		if zone, ok := args[2].AsLiteral().(types.String); ok {
			c.target.zones = append(c.target.zones, string(zone))
		}
	}
	if call.IsMemberFunction() {
		if qualified := call.Target().AsIdent() + "." + name; environment().HasFunction(qualified) {
			name = qualified
		} else {
			c.collect(call.Target(), bound, negated)
		}
	}
	c.target.functions = append(c.target.functions, name)
	for _, arg := range args {
		c.collect(arg, bound, negated)
	}
	return nil
}

func (c *referenceCollector) recordComparison(reference *Reference, other ast.Expr, negated bool) {
	if reference == nil {
		return
	}
	candidates := []ast.Expr{other}
	if other.Kind() == ast.ListKind {
		candidates = other.AsList().Elements()
	}
	test := Comparison{Path: reference.Path, Negated: negated}
	for _, candidate := range candidates {
		if candidate.Kind() != ast.LiteralKind {
			return
		}
		test.Literals = append(test.Literals, candidate.AsLiteral())
	}
	c.target.Comparisons = append(c.target.Comparisons, test)
}

func (c *referenceCollector) walkComprehension(whole ast.Expr, bound loopVariables, negated bool) {
	loop, inner := whole.AsComprehension(), loopVariables{}
	maps.Copy(inner, bound)
	source := c.collect(loop.IterRange(), bound, negated)
	if source == nil {
		source = c.filters[loop.IterRange().ID()]
	}
	if inner[loop.IterVar()] = source; isFilter(loop) {
		c.filters[whole.ID()] = source
	}
	inner[loop.AccuVar()] = nil
	c.collect(loop.AccuInit(), bound, negated)
	for _, node := range []ast.Expr{loop.LoopCondition(), loop.LoopStep(), loop.Result()} {
		c.collect(node, inner, negated)
	}
}

// isFilter recognises the step that filter() expands to: `condition ? result + [entry] : result`.
func isFilter(loop ast.ComprehensionExpr) bool {
	choice := loop.LoopStep().AsCall()
	if choice.FunctionName() != operators.Conditional || choice.Args()[1].AsCall().FunctionName() != operators.Add {
		return false
	}
	added := choice.Args()[1].AsCall().Args()[1].AsList().Elements()
	return len(added) == 1 && added[0].AsIdent() == loop.IterVar()
}

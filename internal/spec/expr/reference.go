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

// anyIndex is the element of a Path for an index that is not a string literal, as in `list[0]` or `map[name]`.
const anyIndex = "[]"

// Path names a value in the scope. `stages.build.outputs.digest` is Path{"stages", "build", "outputs", "digest"}.
type Path []string

func (p Path) String() string {
	return strings.ReplaceAll(strings.Join(p, "."), "."+anyIndex, anyIndex)
}

// Overlaps reports whether one of the two paths may be a prefix of the other, so that reading p may read other.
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
	// steps says how each element of Path was written.
	steps []pathStep
	// implied is true for the run's time zone when strftime() reads it by default. That is valid even in a scope
	// without `run`.
	implied bool
}

// AllowsAbsence reports whether the expression copes if the value at the first length elements of the path is absent,
// because it tests for that value with has() or selects it with .?.
func (r *Reference) AllowsAbsence(length int) bool {
	step := r.steps[length-1]
	return step.optional || step.inHas
}

// pathStep describes the syntax of one element of a Reference's path.
type pathStep struct {
	// node is the ID of the element's node in the syntax tree. It is 0 for the elements that a loop variable replaces.
	node int64
	// optional is true if this element, or an earlier one, is selected with .? or [?].
	optional bool
	// inHas is true if the path up to this element is the argument of has().
	inHas bool
}

// extend returns a copy of the reference with one more element.
func (r *Reference) extend(name string, next pathStep) *Reference {
	next.optional = next.optional || r.steps[len(r.steps)-1].optional
	return &Reference{Path: append(slices.Clip(r.Path), name), steps: append(slices.Clip(r.steps), next)}
}

// Comparison is a comparison of a reference with literals, written with `==`, `!=` or `in`. A bound that rules out
// zero, such as `exitCode > 0`, is recorded as `!= 0`. The compiler uses it to find conditions that cannot hold.
type Comparison struct {
	Path     Path
	Literals []ref.Val
	// Negated is true if the comparison holds for every value except the literals.
	Negated bool
}

// loopVariables maps each variable of a macro such as map() to the list that it ranges over. The entry is nil if that
// list is computed, and not a reference.
type loopVariables map[string]*Reference

// referenceCollector walks a syntax tree, and records its references, comparisons and function names in target.
//
// In its methods, bound holds the loop variables that are in scope, and negated is true under an odd number of `!`.
type referenceCollector struct {
	target *Expr
	// filters maps the node ID of each call of filter() to the list that its entries come from.
	filters map[int64]*Reference
}

// collect walks node. If node is a reference, it records and returns it.
func (c *referenceCollector) collect(node ast.Expr, bound loopVariables, negated bool) *Reference {
	reference := c.walk(node, bound, negated)
	if reference != nil {
		c.target.References = append(c.target.References, *reference)
	}
	return reference
}

// walk records the references inside node. If node is itself a reference, walk returns it without recording it,
// because the parent node may extend it.
func (c *referenceCollector) walk(node ast.Expr, bound loopVariables, negated bool) *Reference {
	switch node.Kind() { //nolint:exhaustive // The other kinds read nothing.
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

// identifierReference returns the reference that an identifier stands for. It returns nil for the name of a type,
// and for a loop variable that ranges over a computed list.
func identifierReference(node ast.Expr, bound loopVariables) *Reference {
	name := node.AsIdent()
	if name == zoneKey {
		return &Reference{Path: Path{"run", "timeZone"}, steps: []pathStep{{}, {node: node.ID()}}, implied: true}
	}
	if list, isBound := bound[name]; isBound {
		if list == nil {
			return nil
		}
		prefix := &Reference{Path: list.Path, steps: make([]pathStep, len(list.Path))}
		return prefix.extend(anyIndex, pathStep{node: node.ID()})
	}
	if _, isType := environment().CELTypeProvider().FindIdent(name); isType {
		return nil
	}
	return &Reference{Path: Path{name}, steps: []pathStep{{node: node.ID()}}}
}

// walkCall is walk for a call. In CEL's syntax tree, operators and indexing are calls too.
func (c *referenceCollector) walkCall(node ast.Expr, bound loopVariables, negated bool) *Reference {
	call := node.AsCall()
	name, args := call.FunctionName(), call.Args()
	switch name {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return c.walkIndex(node, bound, negated)
	case operators.Equals, operators.NotEquals, operators.In:
		if name == operators.NotEquals {
			negated = !negated
		}
		left := c.collect(args[0], bound, negated)
		c.recordComparison(left, args[1], negated)
		right := c.collect(args[1], bound, negated)
		if name != operators.In {
			c.recordComparison(right, args[0], negated)
		}
	case operators.Greater, operators.GreaterEquals:
		left := c.collect(args[0], bound, negated)
		limit, isInt := args[1].AsLiteral().(types.Int)
		rulesOutZero := isInt && (limit > 0 || limit == 0 && name == operators.Greater)
		if left != nil && rulesOutZero {
			notZero := Comparison{Path: left.Path, Literals: []ref.Val{types.IntZero}, Negated: !negated}
			c.target.Comparisons = append(c.target.Comparisons, notZero)
		}
		c.collect(args[1], bound, negated)
	case operators.LogicalNot:
		c.walkFunction(call, bound, !negated)
	default:
		c.walkFunction(call, bound, negated)
	}
	return nil
}

// walkIndex is walk for `a[b]`, `a[?b]` and `a.?b`.
func (c *referenceCollector) walkIndex(node ast.Expr, bound loopVariables, negated bool) *Reference {
	call := node.AsCall()
	container, index := call.Args()[0], call.Args()[1]
	c.collect(index, bound, negated)
	reference := c.walk(container, bound, negated)
	if reference == nil {
		return nil
	}
	key := anyIndex
	if literal, ok := index.AsLiteral().(types.String); ok {
		key = string(literal)
	}
	return reference.extend(key, pathStep{node: node.ID(), optional: call.FunctionName() != operators.Index})
}

// walkFunction records the name of a function, and the references in its receiver and its arguments.
func (c *referenceCollector) walkFunction(call ast.CallExpr, bound loopVariables, negated bool) {
	name, args := call.FunctionName(), call.Args()
	if name == strftimeFunction && len(args) == 3 {
		if zone, ok := args[2].AsLiteral().(types.String); ok {
			c.target.zones = append(c.target.zones, string(zone))
		}
	}
	if call.IsMemberFunction() {
		// The parser reads math.ceil(x) as a method of a variable named math.
		receiver := call.Target().AsIdent()
		_, isBound := bound[receiver]
		qualified := receiver + "." + name
		if environment().HasFunction(qualified) || !isBound && isNamespace(receiver) {
			name = qualified
		} else {
			c.collect(call.Target(), bound, negated)
		}
	}
	c.target.functions = append(c.target.functions, name)
	for _, arg := range args {
		c.collect(arg, bound, negated)
	}
}

// recordComparison records that reference, which may be nil, is compared with other. It does nothing unless other is
// a literal or a list of literals.
func (c *referenceCollector) recordComparison(reference *Reference, other ast.Expr, negated bool) {
	if reference == nil {
		return
	}
	candidates := []ast.Expr{other}
	if other.Kind() == ast.ListKind {
		candidates = other.AsList().Elements()
	}
	comparison := Comparison{Path: reference.Path, Negated: negated}
	for _, candidate := range candidates {
		if candidate.Kind() != ast.LiteralKind {
			return
		}
		comparison.Literals = append(comparison.Literals, candidate.AsLiteral())
	}
	c.target.Comparisons = append(c.target.Comparisons, comparison)
}

// walkComprehension walks the loop that a macro such as map() or filter() expands to.
func (c *referenceCollector) walkComprehension(comprehension ast.Expr, bound loopVariables, negated bool) {
	loop := comprehension.AsComprehension()
	source := c.collect(loop.IterRange(), bound, negated)
	if source == nil {
		source = c.filters[loop.IterRange().ID()]
	}
	if isFilter(loop) {
		c.filters[comprehension.ID()] = source
	}
	inner := loopVariables{}
	maps.Copy(inner, bound)
	inner[loop.IterVar()] = source
	inner[loop.AccuVar()] = nil
	c.collect(loop.AccuInit(), bound, negated)
	for _, node := range []ast.Expr{loop.LoopCondition(), loop.LoopStep(), loop.Result()} {
		c.collect(node, inner, negated)
	}
}

// isFilter reports whether a loop has the step that filter() expands to: `condition ? result + [entry] : result`.
func isFilter(loop ast.ComprehensionExpr) bool {
	choice := loop.LoopStep().AsCall()
	if choice.FunctionName() != operators.Conditional || choice.Args()[1].AsCall().FunctionName() != operators.Add {
		return false
	}
	added := choice.Args()[1].AsCall().Args()[1].AsList().Elements()
	return len(added) == 1 && added[0].AsIdent() == loop.IterVar()
}

package translate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"windlass.dev/windlass/internal/spec/expr"
)

// ErrTooLong means that the translation of an expression is over Windlass's limit.
var ErrTooLong = errors.New("in CEL it is over the limit of 16 KiB for an expression: split it")

// Expression translates an expr-lang expression. As in Argo, the tags in it are substituted first.
func Expression(code string, scope Scope) (Value, error) {
	masked, err := Mask(code, scope)
	if err != nil {
		return Value{}, err
	}
	tree, err := parse(masked.Text)
	if err != nil {
		return Value{}, err
	}
	w := walker{scope: scope, masked: masked}
	return w.value(tree), w.err
}

func parse(code string) (ast.Node, error) {
	tree, err := parser.Parse(code)
	if err != nil {
		problem, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("not a valid expression: %s", problem)
	}
	return tree.Node, nil
}

// walker translates the syntax tree of an expr-lang expression. It keeps the first error.
type walker struct {
	scope  Scope
	masked Masked
	// bound holds the names that `let` defines, and `#` within a predicate.
	bound map[string]Value
	// depth is the number of predicates around the current node.
	depth int
	err   error
}

// failf records an error, and returns a value with which the translation can go on.
func (w *walker) failf(format string, args ...any) Value {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
	return Name(Any, "null")
}

func (w *walker) values(nodes []ast.Node) []Value {
	values := make([]Value, len(nodes))
	for i, node := range nodes {
		values[i] = w.value(node)
	}
	return values
}

// value translates a node, and checks the length of the result.
func (w *walker) value(node ast.Node) Value {
	value := w.translate(node)
	if len(value.Code) > expr.MaxSourceLength {
		return w.failf("%w", ErrTooLong)
	}
	return value
}

func (w *walker) translate(node ast.Node) Value {
	switch n := node.(type) {
	case *ast.NilNode:
		return Name(Null, "null")
	case *ast.BoolNode:
		return Boolean(n.Value)
	case *ast.IntegerNode:
		return Integer(n.Value)
	case *ast.FloatNode:
		return float(n.Value)
	case *ast.StringNode:
		return w.masked.Fill(n.Value)
	case *ast.IdentifierNode, *ast.MemberNode:
		return w.reference(node)
	case *ast.ChainNode:
		return w.value(n.Node).ElseOptional(Name(Null, "null"))
	case *ast.PointerNode:
		if element, found := w.bound["#"+n.Name]; found {
			return element
		}
		return w.failf("#%s has no counterpart", n.Name)
	case *ast.UnaryNode:
		return w.unary(n)
	case *ast.BinaryNode:
		return w.binary(n)
	case *ast.ConditionalNode:
		return IfElse(w.condition(n.Cond), w.value(n.Exp1), w.value(n.Exp2))
	case *ast.SliceNode:
		return w.slice(n)
	case *ast.ArrayNode:
		return ListOf(w.values(n.Nodes)...)
	case *ast.MapNode:
		var pairs []ast.Node
		for _, pair := range n.Pairs {
			pairs = append(pairs, pair.(*ast.PairNode).Key, pair.(*ast.PairNode).Value)
		}
		return MapOf(w.values(pairs)...)
	case *ast.VariableDeclaratorNode:
		return w.withBinding(n.Name, w.value(n.Value), n.Expr)
	case *ast.BuiltinNode:
		return w.call(n.Name, n.Arguments)
	case *ast.CallNode:
		return w.callNode(n)
	}
	return w.failf("`%s` has no counterpart", node)
}

// withBinding translates body with one more name defined.
func (w *walker) withBinding(name string, value Value, body ast.Node) Value {
	outer := w.bound
	defer func() { w.bound = outer }()
	w.bound = map[string]Value{}
	maps.Copy(w.bound, outer)
	w.bound[name] = value
	return w.value(body)
}

// condition translates a node that is used as a boolean.
func (w *walker) condition(node ast.Node) Value {
	value := w.value(node)
	if value.isUnquoted {
		return value.Bool()
	}
	return value
}

// staticPath returns the names in a chain such as `a.b['c'][0]`, or nil if a part of it is computed.
func (w *walker) staticPath(node ast.Node) []string {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if _, isBound := w.bound[n.Value]; !isBound && !w.masked.HasTags(n.Value) {
			return []string{n.Value}
		}
	case *ast.MemberNode:
		if path, key := w.staticPath(n.Node), w.staticKey(n.Property); path != nil && key != "" {
			return append(path, key)
		}
	}
	return nil
}

func (w *walker) staticKey(node ast.Node) string {
	switch key := node.(type) {
	case *ast.StringNode:
		if !w.masked.HasTags(key.Value) {
			return key.Value
		}
	case *ast.IntegerNode:
		return strconv.Itoa(key.Value)
	}
	return ""
}

// reference translates a name, a field selection or an index.
func (w *walker) reference(node ast.Node) Value {
	if path := w.staticPath(node); path != nil {
		value, err := w.scope.Variable(path)
		if err != nil {
			// The error is not wrapped. In text, ErrNotArgoVariable leaves a tag alone, but here it is a mistake.
			return w.failf("%s: %s", strings.Join(path, "."), err.Error())
		}
		return value
	}
	member, isMember := node.(*ast.MemberNode)
	if !isMember {
		name := node.(*ast.IdentifierNode).Value
		if value, isBound := w.bound[name]; isBound {
			return value
		}
		return w.masked.Fill(name).asUnquoted()
	}
	if path := w.staticPath(member.Node); path != nil && path[0] != "item" && path[0] != "response" {
		return w.failf("%s is indexed by a computed name, which Windlass must know before the run: name each case",
			strings.Join(path, "."))
	}
	of, key := w.value(member.Node).Origin(), w.value(member.Property)
	switch text, known := key.Constant(); {
	case known && key.Type == Int && key.precedence == unary:
		// A negative index counts from the end.
		return Code(Any, "%[1]s[size(%[1]v) - %[2]v]", of, constant(Int, text[1:]))
	case known && (key.Type == Int || !position.MatchString(text)):
		return of.Select(text)
	case key.Type == Float:
		key = key.Int()
	}
	indexed := Code(Any, "%s[%v]", of, key)
	indexed.Optional = Code(Any, "%s[?%v]", of, key).Code
	return indexed
}

// asUnquoted returns what a text means when Argo pastes it into an expression without quotes.
func (v Value) asUnquoted() Value {
	text, known := v.Constant()
	switch {
	case known && (text == "true" || text == "false"):
		return v.Bool()
	case known && numeral.MatchString(text) && strings.Contains(text, "."):
		return v.Float()
	case known && numeral.MatchString(text):
		return v.Int()
	case v.Origin().Type == Bool:
		return v.Origin()
	}
	v.isUnquoted = !known
	return v
}

func (w *walker) unary(node *ast.UnaryNode) Value {
	switch node.Operator {
	case "-":
		return negative(w.value(node.Node))
	case "+":
		return w.value(node.Node).number()
	}
	return Not(w.condition(node.Node))
}

func (w *walker) binary(node *ast.BinaryNode) Value {
	switch node.Operator {
	case "&&", "and":
		return And(w.condition(node.Left), w.condition(node.Right))
	case "||", "or":
		return Or(w.condition(node.Left), w.condition(node.Right))
	}
	left, right := w.value(node.Left), w.value(node.Right)
	switch node.Operator {
	case "==", "!=", "<", "<=", ">", ">=":
		return Compare(left, node.Operator, right)
	case "+", "-", "*", "/", "%":
		return Arithmetic(left, node.Operator, right)
	case "contains", "startsWith", "endsWith", "matches":
		return Code(Bool, "%s."+node.Operator+"(%v)", left, right)
	case "in":
		if list, isList := node.Right.(*ast.ArrayNode); isList && (left.literal != nil || left.isUnquoted) {
			return equalsAny(left, w.values(list.Nodes))
		}
		return binary(Bool, relation, left, "in", right)
	case "??":
		return left.Else(right)
	case "..":
		return Code(List, "range(%v, %v)", left.Int(), Arithmetic(right.Int(), "+", Integer(1)))
	}
	return w.failf("the operator %s has no counterpart", node.Operator)
}

// equalsAny returns the condition that a value equals one of the choices.
func equalsAny(value Value, choices []Value) Value {
	tests := make([]Value, len(choices))
	for i, each := range choices {
		tests[i] = Compare(value, "==", each)
	}
	return Or(tests...)
}

// slice translates x[from:to]. As in expr-lang, a negative bound counts from the end, and a large one is cut down.
func (w *walker) slice(node *ast.SliceNode) Value {
	of := w.value(node.Node)
	size := Code(Int, "size(%v)", of)
	bound := func(node ast.Node, otherwise Value) Value {
		if node == nil {
			return otherwise
		}
		at := w.value(node).Int()
		text, _ := at.Constant()
		if strings.HasPrefix(text, "-") {
			return Code(Int, "math.greatest(0, %v - %v)", size, constant(Int, text[1:]))
		}
		if text == "0" {
			return at
		}
		return Code(Int, "math.least(%v, %v)", at, size)
	}
	from, to := bound(node.From, Integer(0)), bound(node.To, size)
	if of.Type == String {
		return Code(String, "%s.substring(%v, %v)", of, from, to)
	}
	return Code(List, "%s.slice(%v, %v)", of, from, to)
}

// callNode translates a call. A method is looked up as ".Name", with its receiver as the first argument.
func (w *walker) callNode(node *ast.CallNode) Value {
	switch callee := node.Callee.(type) {
	case *ast.IdentifierNode:
		return w.call(callee.Value, node.Arguments)
	case *ast.MemberNode:
		if slices.Equal(w.staticPath(callee.Node), []string{"sprig"}) {
			return w.call("sprig."+w.staticKey(callee.Property), node.Arguments)
		}
		return w.call("."+w.staticKey(callee.Property), append([]ast.Node{callee.Node}, node.Arguments...))
	}
	return w.failf("`%s` has no counterpart", node)
}

package compile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/loop"
)

// checkLoop checks `forEach` and `matrix`, and returns the scope of one item.
func (c *checker) checkLoop(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) *expr.Shape {
	if !work.IsLoop() {
		return scope
	}
	return scope.WithItem(c.checkLoopSource(work, path, scope))
}

// checkLoopSource checks a loop, and returns the shape of its items.
func (c *checker) checkLoopSource(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) *expr.Shape {
	switch {
	case work.ForEach != nil && work.Matrix != nil:
		c.invalidf(path, "a stage has one loop, but this has forEach and matrix: make the list one more key of the matrix")
	case work.ForEach != nil:
		if list := c.parseValue(*work.ForEach, path.Child("forEach")); list != nil {
			return c.checkList(list, path.Child("forEach"), scope)
		}
	default:
		if matrix := c.parseValue(*work.Matrix, path.Child("matrix")); matrix != nil {
			return c.checkMatrix(matrix, path.Child("matrix"), scope)
		}
	}
	return expr.ShapeOf("")
}

func (c *checker) parseValue(value v1alpha1.Value, path *field.Path) ref.Val {
	tree, err := expr.FromValue(value)
	c.report(path, err)
	return tree
}

// checkLoopExpression checks an expression, with or without braces, that must give a value of some type.
func (c *checker) checkLoopExpression(source types.String, want v1alpha1.ValueType, path *field.Path, scope *expr.Shape) *expr.Shape {
	parsed, err := expr.ParseCondition(string(source))
	if err != nil {
		c.report(path, err)
		return expr.ShapeOf("")
	}
	if typ, _ := c.checkExpression(parsed, path, scope); typ != "" && typ != want {
		c.invalidf(path, "%s is %s, %s", parsed, expr.TypeWithArticle(typ), loop.TypeAdvice(want))
	}
	return parsed.InferShape(scope)
}

// isPlainText reports whether a string was hardly meant as an expression: it names nothing in the scope.
func isPlainText(source string, scope *expr.Shape) bool {
	if strings.ContainsAny(source, "{(.[") {
		return false
	}
	parsed, err := expr.ParseCondition(source)
	if err == nil {
		_, err = parsed.Check(scope)
	}
	return err != nil
}

// hasNoItems reports whether a loop's list, or one of a matrix, is written as empty.
func hasNoItems(work *v1alpha1.Work) bool {
	source := cmp.Or(work.ForEach, work.Matrix)
	if source == nil {
		return false
	}
	tree, _ := expr.FromValue(*source) // a mistake is reported by the check of the loop
	return slices.ContainsFunc(slices.AppendSeq([]ref.Val{tree}, maps.Values(expr.MapEntries(tree))), func(value ref.Val) bool {
		list, ok := value.(traits.Lister)
		return ok && list.Size() == types.IntZero
	})
}

// checkList checks a list, and returns the shape of its entries.
func (c *checker) checkList(list ref.Val, path *field.Path, scope *expr.Shape) *expr.Shape {
	if source, ok := list.(types.String); ok {
		if isPlainText(string(source), scope) {
			c.invalidf(path, "it is %s, not a list: write one such as [a, b], or an expression that gives one", expr.Describe(list))
			return expr.ShapeOf("")
		}
		return c.checkLoopExpression(source, v1alpha1.TypeArray, path, scope).Element()
	}
	if expr.TypeOf(list) != v1alpha1.TypeArray {
		c.invalidf(path, "it is %s, %s", expr.Describe(list), loop.TypeAdvice(v1alpha1.TypeArray))
	}
	_, _ = expr.MapStrings(list, "", func(within, text string) (ref.Val, error) {
		c.checkText(text, extendPath(path, within), scope, nil)
		return types.String(text), nil
	})
	return expr.ShapeOfLiteral(list, scope).Element()
}

func (c *checker) checkMatrix(matrix ref.Val, path *field.Path, scope *expr.Shape) *expr.Shape {
	if source, ok := matrix.(types.String); ok {
		c.checkLoopExpression(source, v1alpha1.TypeObject, path, scope)
		return expr.ShapeOf(v1alpha1.TypeObject)
	}
	axes := expr.MapEntries(matrix)
	if len(axes) == 0 {
		c.invalidf(path, "it is %s, %s", expr.Describe(matrix), loop.TypeAdvice(v1alpha1.TypeObject))
		return expr.ShapeOf("")
	}
	keys := map[string]*expr.Shape{}
	for _, key := range slices.Sorted(maps.Keys(axes)) {
		keys[key] = c.checkList(axes[key], path.Child(key), scope)
	}
	c.report(path, loop.CheckLiteralProduct(axes))
	return expr.RecordOf(expr.NounKey, keys)
}

// checkLoopPolicy checks the fields that mean something only for a loop or a graph.
func (c *checker) checkLoopPolicy(node *Node, scope *expr.Shape) {
	c.checkCount(node.Parallelism, 1, node.path.Child("parallelism"), scope)
	c.checkCount(node.MaxFailures, 0, node.path.Child("maxFailures"), scope)
	if node.HasLoop || node.usesUnknown() && node.plan.key != standaloneKey {
		return
	}
	last := node.innermost()
	// A template's settings serve the loop of a stage that uses it, before any item gives it params.
	forCaller := node.plan.IsSingleStage && last.Uses == nil && allowsLoop(&last.Work)
	for _, count := range []struct {
		name  string
		value *intstr.IntOrString
	}{{"parallelism", node.Parallelism}, {"maxFailures", node.MaxFailures}} {
		if forCaller && count.value != nil && expr.HasExpr(count.value.String()) {
			c.invalidf(node.path.Child(count.name), "a template without a loop cannot compute this: write a number, or move it to the stage that loops")
		}
	}
	if forCaller {
		return
	}
	graph := last.Uses != nil
	for _, name := range namesOfSet(
		optionalField{"parallelism", node.Parallelism != nil && !graph}, optionalField{"failFast", node.FailFast != nil && !graph}, optionalField{"maxFailures", node.MaxFailures != nil},
	) {
		c.invalidf(node.path.Child(name), "on a stage, this is for a loop: add forEach or matrix, or remove it")
	}
}

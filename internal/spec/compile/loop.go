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

// checkLoop checks `forEach` and `matrix`. It returns scope with `item` and `index` added, if the work is a loop.
func (c *checker) checkLoop(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) *expr.Shape {
	if !work.IsLoop() {
		return scope
	}
	return scope.WithItem(c.checkLoopSource(work, path, scope))
}

// checkLoopSource checks the `forEach` or the `matrix` of a loop, and returns the shape of one item.
func (c *checker) checkLoopSource(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) *expr.Shape {
	switch {
	case work.ForEach != nil && work.Matrix != nil:
		c.invalidf(path,
			"a stage has one loop, but this has forEach and matrix: make the list one more key of the matrix")
	case work.ForEach != nil:
		list, err := expr.FromValue(*work.ForEach)
		if err == nil {
			return c.checkList(list, path.Child("forEach"), scope)
		}
		c.report(path.Child("forEach"), err)
	default:
		matrix, err := expr.FromValue(*work.Matrix)
		if err == nil {
			return c.checkMatrix(matrix, path.Child("matrix"), scope)
		}
		c.report(path.Child("matrix"), err)
	}
	return expr.ShapeOf("")
}

// checkLoopExpression checks an expression, written with or without braces, that must give a list or a matrix. It
// returns the shape of the result.
func (c *checker) checkLoopExpression(
	source types.String, expected v1alpha1.ValueType, path *field.Path, scope *expr.Shape,
) *expr.Shape {
	parsed, err := expr.ParseCondition(string(source))
	if err != nil {
		c.report(path, err)
		return expr.ShapeOf("")
	}
	typ, _ := c.checkExpression(parsed, path, scope)
	if typ != "" && typ != expected {
		c.invalidf(path, "%s is %s, %s", parsed, expr.TypeWithArticle(typ), loop.TypeAdvice(expected))
	}
	return parsed.InferShape(scope)
}

// isPlainText reports whether a string was probably not meant as an expression, as in `forEach: linux`. An error about
// an unknown name would only confuse its author.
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

// hasNoItems reports whether a loop's list, or one of the lists of its matrix, is written as [].
func hasNoItems(work *v1alpha1.Work) bool {
	source := cmp.Or(work.ForEach, work.Matrix)
	if source == nil {
		return false
	}
	isEmptyList := func(value ref.Val) bool {
		list, ok := value.(traits.Lister)
		return ok && list.Size() == types.IntZero
	}
	tree, _ := expr.FromValue(*source) // checkLoopSource reports any error.
	return isEmptyList(tree) || slices.ContainsFunc(slices.Collect(maps.Values(expr.MapEntries(tree))), isEmptyList)
}

// checkList checks a list to loop over, which is a literal or an expression. It returns the shape of its entries.
func (c *checker) checkList(list ref.Val, path *field.Path, scope *expr.Shape) *expr.Shape {
	if source, ok := list.(types.String); ok {
		if isPlainText(string(source), scope) {
			c.invalidf(path, "it is %s, not a list: write one such as [a, b], or an expression that gives one",
				expr.Describe(list))
			return expr.ShapeOf("")
		}
		return c.checkLoopExpression(source, v1alpha1.TypeArray, path, scope).Element()
	}
	if expr.TypeOf(list) != v1alpha1.TypeArray {
		c.invalidf(path, "it is %s, %s", expr.Describe(list), loop.TypeAdvice(v1alpha1.TypeArray))
	}
	expr.VisitStrings(list, func(suffix, text string) { c.checkText(text, extendPath(path, suffix), scope, nil) })
	return expr.ShapeOfLiteral(list, scope).Element()
}

// checkMatrix checks a matrix, which is a literal or an expression. It returns the shape of one combination.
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
	fields := map[string]*expr.Shape{}
	for _, key := range slices.Sorted(maps.Keys(axes)) {
		fields[key] = c.checkList(axes[key], path.Child(key), scope)
	}
	c.report(path, loop.CheckLiteralProduct(axes))
	return expr.RecordOf(expr.NounKey, fields)
}

// checkLoopPolicy checks `parallelism`, `failFast` and `maxFailures`, which apply only to a loop or to a nested graph.
func (c *checker) checkLoopPolicy(node *Node, scope *expr.Shape) {
	c.checkCount(node.Parallelism, 1, node.path.Child("parallelism"), scope)
	c.checkInteger(node.MaxFailures, node.path.Child("maxFailures"), scope, func(text string) error {
		_, err := loop.ParseMaxFailures(text, 0)
		return err
	})
	if node.HasLoop || node.mayInlineUnknown() {
		return
	}
	innermost := node.innermost()
	callsGraph := innermost.Uses != nil
	// A template without a loop may set these fields for a stage that loops over it. They are needed before any item
	// has given the template its params, so they cannot be computed.
	if node.plan.IsSingleStage && !callsGraph && allowsLoop(&innermost.Work) {
		isComputed := func(count *intstr.IntOrString) bool { return count != nil && expr.HasExpr(count.String()) }
		c.refuseFields(node.path,
			"a template without a loop cannot compute this: write a number, or move it to the stage that loops",
			optionalFields{
				{"parallelism", isComputed(node.Parallelism)},
				{"maxFailures", isComputed(node.MaxFailures)},
			})
		return
	}
	advice := "add forEach or matrix, or remove it"
	if !allowsLoop(&node.Work) || node.Daemon {
		advice = "remove it"
	}
	c.refuseFields(node.path, "on a stage, this is for a loop: "+advice, optionalFields{
		{"parallelism", node.Parallelism != nil && !callsGraph},
		{"failFast", node.FailFast != nil && !callsGraph},
		{"maxFailures", node.MaxFailures != nil},
	})
}

package compile

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
)

// Types are worked out on demand. An output with a `value` takes the type of its expression, which
// may read a stage declared further down, or one that uses another plan. What is asked for while it
// is being worked out, as in a recursive template, has no known type.

type planShapes struct {
	params map[string]*expr.Shape
	// stagesScope is the scope of `stages`, final that of `finally`, and all that of the outputs.
	stagesScope, finallyScope, outputsScope *expr.Shape
	// mainStages and allStages are those scopes' `stages`.
	mainStages, allStages map[string]*expr.Shape
	outputs               map[string]*expr.Shape
	// asLoop is what a loop over the plan gives. All such loops share it.
	asLoop *loopShapes
}

type nodeShapes struct {
	started bool
	// outputs is nil if their names are not known.
	outputs map[string]*expr.Shape
	// item and loop are set if the stage, or a template inlined in it, is a loop.
	item *expr.Shape
	loop *loopShapes
}

// loopShapes holds the outputs of one item of a loop, and the lists of them.
type loopShapes struct {
	itemOutputs, lists map[string]*expr.Shape
	names              []string
}

func newLoopShapes(each map[string]*expr.Shape) *loopShapes {
	all := &loopShapes{itemOutputs: each, lists: maps.Clone(each), names: slices.Sorted(maps.Keys(each))}
	for name, shape := range each {
		all.lists[name] = expr.ListOf(shape.OrNull())
	}
	return all
}

var unknownStage = expr.StageShape(nil).WithLoopItems(expr.ShapeOf(""), nil).AsDaemon()

func newPlanShapes(plan *Plan, params map[string]*expr.Shape, hint func(expr.Path) string) planShapes {
	s := planShapes{params: params, mainStages: map[string]*expr.Shape{}, allStages: map[string]*expr.Shape{}}
	for _, node := range plan.Stages {
		s.setStage(node, unknownStage)
	}
	s.stagesScope, s.outputsScope = expr.ScopeShape(params, s.mainStages).WithHint(hint), expr.ScopeShape(params, s.allStages).WithHint(hint)
	s.finallyScope = s.outputsScope.WithRunOutcome()
	return s
}

func (s planShapes) setStage(node *Node, shape *expr.Shape) {
	if node.plan.IsSingleStage || node.plan.byName[node.Name] != node {
		return
	}
	s.allStages[node.Name] = shape
	if !node.IsFinally {
		s.mainStages[node.Name] = shape
	}
}

// scopeOf returns the scope of a stage. A template with one workload may be used in `finally`, so what it
// reads of the ending is checked where it is used.
func (s planShapes) scopeOf(node *Node) *expr.Shape {
	if node.IsFinally || node.plan.IsSingleStage {
		return s.finallyScope
	}
	return s.stagesScope
}

// inferShapes works out the shapes of a stage's outputs. Mistakes are left for the stage's own check.
func (n *Node) inferShapes() {
	if n.shapes.started {
		return
	}
	n.shapes.started = true
	own, scope := n.shapes, n.plan.shapes.scopeOf(n)
	if n.IsLoop() {
		own.item = n.plan.inferWithDependencies(func(trial *checker) *expr.Shape { return trial.checkLoopSource(&n.Work, n.path, scope) })
		scope = scope.WithItem(own.item)
	}
	switch {
	case n.Uses == nil:
		own.outputs = n.inferOwnOutputs(scope)
	case n.callee != nil:
		own.outputs = n.callee.outputShapes()
	}
	switch {
	case n.IsLoop():
		own.loop = n.loopShapesFor(own.outputs)
		own.outputs = own.loop.lists
	case n.HasLoop:
		own.item, own.loop = n.inlined[0].shapes.item, n.inlined[0].shapes.loop
	}
	shape := expr.StageShape(own.outputs)
	if own.loop != nil {
		shape = shape.WithLoopItems(own.item, own.loop.itemOutputs)
	} else if n.HasLoop || n.usesUnknown() {
		shape = shape.WithLoopItems(expr.ShapeOf(""), nil)
	}
	if n.IsDaemon() || n.usesUnknown() {
		shape = shape.AsDaemon()
	}
	n.shapes = own
	n.plan.shapes.setStage(n, shape)
}

func (n *Node) loopShapesFor(each map[string]*expr.Shape) *loopShapes {
	if n.callee == nil || each == nil {
		return newLoopShapes(each)
	}
	if n.callee.shapes.asLoop == nil {
		n.callee.shapes.asLoop = newLoopShapes(each)
	}
	return n.callee.shapes.asLoop
}

// inferOwnOutputs also writes each output's type into the stage, where that is certain.
func (n *Node) inferOwnOutputs(scope *expr.Shape) map[string]*expr.Shape {
	definition := kinds.Of(&n.Work)
	if definition.HasUndeclaredOutputs && n.Outputs == nil {
		return nil
	}
	shapes := map[string]*expr.Shape{}
	for name, valueType := range definition.BuiltInOutputs {
		shapes[name] = expr.ShapeOf(valueType)
	}
	for i := range n.Outputs {
		output := &n.Outputs[i]
		output.Type = declaredType(&n.Work, *output)
		shape := expr.ShapeOf(output.Type)
		if output.Type == "" {
			shape = n.plan.valueShape(outputScope(&n.Work, scope), output.Value)
			output.Type = shape.CertainType()
			if output.Default != nil && output.Type == "" {
				shape = n.plan.valueShape(outputScope(&n.Work, scope), output.Value, output.Default)
			} else if output.Default != nil {
				shape = expr.ShapeOf(output.Type)
			}
		}
		shapes[output.Name] = shape
	}
	return shapes
}

func (p *Plan) outputShapes() map[string]*expr.Shape {
	if p.IsSingleStage {
		p.Stages[0].inferShapes()
		return p.Stages[0].shapes.outputs
	}
	if p.shapes.outputs != nil {
		return p.shapes.outputs
	}
	p.shapes.outputs = map[string]*expr.Shape{}
	for _, output := range p.Outputs {
		p.shapes.outputs[output.Name] = expr.ShapeOf(p.outputTypes[output.Name])
	}
	for _, output := range p.Outputs {
		if p.outputTypes[output.Name] == "" {
			p.shapes.outputs[output.Name] = p.valueShape(p.shapes.outputsScope, output.Value, output.Default)
		}
	}
	p.shapes.asLoop = nil // a recursion has seen the outputs before they had their types
	return p.shapes.outputs
}

// valueShape is the shape of an output that is one of some values, which may be nil.
func (p *Plan) valueShape(scope *expr.Shape, values ...*v1alpha1.Value) *expr.Shape {
	return p.inferWithDependencies(func(trial *checker) *expr.Shape {
		var shapes []*expr.Shape
		for _, value := range values {
			if value != nil {
				trial.reads = append(trial.reads, expr.ValueReads(value)...)
				shapes = append(shapes, literalShape(*value, scope))
			}
		}
		return expr.AnyOf(shapes...).AfterStorage()
	})
}

func literalShape(value v1alpha1.Value, scope *expr.Shape) *expr.Shape {
	tree, err := expr.FromValue(value)
	if err != nil {
		return expr.ShapeOf("")
	}
	return expr.ShapeOfLiteral(tree, scope)
}

// inferWithDependencies checks something to learn which stages it reads, and again once those are worked out.
func (p *Plan) inferWithDependencies(check func(trial *checker) *expr.Shape) *expr.Shape {
	trial := &checker{quiet: true}
	shape, again := check(trial), false
	for _, read := range trial.takeReads() {
		if read[0] == "stages" && len(read) > 1 && p.byName[read[1]] != nil && !p.byName[read[1]].shapes.started {
			p.byName[read[1]].inferShapes()
			again = true
		}
	}
	if again {
		return check(trial)
	}
	return shape
}

// declaredType is an output's type as far as its declaration tells.
func declaredType(work *v1alpha1.Work, output v1alpha1.Output) v1alpha1.ValueType {
	if output.Value != nil {
		return output.Type
	}
	return cmp.Or(output.Type, kinds.Of(work).BuiltInOutputs[output.Name], v1alpha1.TypeString)
}

// outputScope is what an output's `value` may read.
func outputScope(work *v1alpha1.Work, scope *expr.Shape) *expr.Shape {
	if addVariables := kinds.Of(work).OutputScope; addVariables != nil {
		return addVariables(scope.WithAttempts())
	}
	return scope.WithAttempts()
}

// scopeShape is the shape of the values that a Stage or a task carries.
func (c *checker) scopeShape(scope *v1alpha1.ExpressionScope, path *field.Path) *expr.Shape {
	vars, err := expr.NewVars(scope)
	c.report(path, err)
	shapes := func(values map[string]v1alpha1.TypedValue) map[string]*expr.Shape {
		result := map[string]*expr.Shape{}
		for name, typed := range values {
			if value, err := expr.FromValue(typed.Value); err == nil && expr.TypeOf(value) == v1alpha1.TypeArray {
				result[name] = expr.ShapeOf(v1alpha1.TypeArray) // the type of a loop's output is that of its entries
			} else if err == nil {
				result[name] = expr.ShapeOf(cmp.Or(typed.Type, expr.TypeOf(value)))
			}
		}
		return result
	}
	stages := map[string]*expr.Shape{}
	for name, facts := range scope.Stages {
		stages[name] = expr.StageShape(shapes(facts.Outputs)).WithLoopItems(expr.ShapeOf(""), nil).AsDaemon()
	}
	shape := expr.ScopeShape(shapes(scope.Params), stages)
	if item := vars["item"]; item != nil {
		shape = shape.WithItem(expr.ShapeOf(expr.TypeOf(item)))
	}
	switch {
	case scope.Run == nil:
		return shape.Without("run")
	case scope.Run.Ending != nil:
		return shape.WithRunOutcome()
	}
	return shape
}

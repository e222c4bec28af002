package compile

import (
	"cmp"
	"maps"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
)

// This file infers the shapes of the stages' outputs, so that the expressions which read them can be type-checked.
//
// Inference runs on demand. An output with a `value` has the type of its expression, and that may read a stage which is
// declared later, or the outputs of a callee. If a shape is needed while it is still being inferred, as in a recursive
// template, it counts as unknown.

// planShapes holds the scopes of a plan, and the shapes of its outputs.
type planShapes struct {
	params map[string]*expr.Shape
	// stagesScope is what the main stages may read, finallyScope what `finally` may, and outputsScope what the plan's
	// outputs may.
	stagesScope, finallyScope, outputsScope *expr.Shape
	// mainStages is the `stages` of stagesScope, and allStages that of the other two. The scopes share these maps, so
	// they see each shape as soon as setStage has stored it.
	mainStages, allStages map[string]*expr.Shape
	// outputs is nil until outputShapes is first called.
	outputs map[string]*expr.Shape
	// asLoop holds the outputs of a loop over the plan. All such loops share it.
	asLoop *loopShapes
}

// nodeShapes holds the inferred shapes of one stage.
type nodeShapes struct {
	// started is true once inferShapes has been entered for the stage.
	started bool
	// outputs is nil if the names of the stage's outputs are not known.
	outputs map[string]*expr.Shape
	// item and loop are set if the stage, or a template inlined in it, is a loop.
	item *expr.Shape
	loop *loopShapes
}

// loopShapes describes the outputs of a loop.
type loopShapes struct {
	// itemOutputs holds the outputs of one item. It is nil if their names are not known.
	itemOutputs map[string]*expr.Shape
	// lists holds the outputs of the whole loop, each of which is a list with an entry for each item.
	lists map[string]*expr.Shape
	// names holds the sorted names of the outputs.
	names []string
}

func newLoopShapes(itemOutputs map[string]*expr.Shape) *loopShapes {
	lists := maps.Clone(itemOutputs) // The clone of a nil map is nil.
	for name, shape := range itemOutputs {
		lists[name] = expr.ListOf(shape.OrNull())
	}
	return &loopShapes{itemOutputs: itemOutputs, lists: lists, names: slices.Sorted(maps.Keys(itemOutputs))}
}

// anyStageShape returns the shape of a stage that may be a loop or a daemon. A nil map allows any output.
func anyStageShape(outputs map[string]*expr.Shape) *expr.Shape {
	return expr.StageShape(outputs).WithLoopItems(expr.ShapeOf(""), nil).AsDaemon()
}

// unknownStage is the shape of a stage until its own has been inferred.
var unknownStage = anyStageShape(nil)

func newPlanShapes(plan *Plan, params map[string]*expr.Shape, hint func(expr.Path) string) planShapes {
	s := planShapes{params: params, mainStages: map[string]*expr.Shape{}, allStages: map[string]*expr.Shape{}}
	for _, node := range plan.Stages {
		s.setStage(node, unknownStage)
	}
	s.stagesScope = expr.ScopeShape(params, s.mainStages).WithHint(hint)
	s.outputsScope = expr.ScopeShape(params, s.allStages).WithHint(hint)
	s.finallyScope = s.outputsScope.WithRunOutcome()
	return s
}

// setStage stores the shape of `stages.NAME` for a stage. Nothing can read the stage of a single-stage template, nor a
// stage whose name is a duplicate.
func (s planShapes) setStage(node *Node, shape *expr.Shape) {
	if node.plan.IsSingleStage || node.plan.byName[node.Name] != node {
		return
	}
	s.allStages[node.Name] = shape
	if !node.IsFinally {
		s.mainStages[node.Name] = shape
	}
}

// scopeOf returns what a stage may read. A single-stage template may be used in `finally`, so it gets that scope, and
// checkRunOutcomeReads checks its callers.
func (s planShapes) scopeOf(node *Node) *expr.Shape {
	if node.IsFinally || node.plan.IsSingleStage {
		return s.finallyScope
	}
	return s.stagesScope
}

// inferShapes infers the stage's shapes, and stores them in the stage and in its plan's scopes. It reports no errors,
// because checkWork does that later.
func (n *Node) inferShapes() {
	if n.shapes.started {
		return
	}
	n.shapes.started = true
	shapes := n.shapes // A recursive call must not see a partial result, so the work is done on a copy.
	scope := n.plan.shapes.scopeOf(n)
	if n.IsLoop() {
		shapes.item = n.plan.inferWithDependencies(func(trial *checker) *expr.Shape {
			return trial.checkLoopSource(&n.Work, n.path, scope)
		})
		scope = scope.WithItem(shapes.item)
	}
	switch {
	case n.Uses == nil:
		shapes.outputs = n.inferOwnOutputs(scope)
	case n.callee != nil:
		shapes.outputs = n.callee.outputShapes()
	}
	switch {
	case n.IsLoop():
		shapes.loop = n.loopShapesFor(shapes.outputs)
		shapes.outputs = shapes.loop.lists
	case n.HasLoop: // The loop is in an inlined template.
		shapes.item = n.inlined[0].shapes.item
		shapes.loop = n.inlined[0].shapes.loop
	}
	n.shapes = shapes
	n.plan.shapes.setStage(n, n.stageShape())
}

// stageShape returns the shape of `stages.NAME` for a stage whose shapes have been inferred.
func (n *Node) stageShape() *expr.Shape {
	shape := expr.StageShape(n.shapes.outputs)
	if n.shapes.loop != nil {
		shape = shape.WithLoopItems(n.shapes.item, n.shapes.loop.itemOutputs)
	} else if n.HasLoop || n.usesUnknown() {
		shape = shape.WithLoopItems(expr.ShapeOf(""), nil)
	}
	if n.IsDaemon() || n.usesUnknown() {
		shape = shape.AsDaemon()
	}
	return shape
}

// loopShapesFor is newLoopShapes, but reuses the result for all the loops over one callee.
func (n *Node) loopShapesFor(itemOutputs map[string]*expr.Shape) *loopShapes {
	if n.callee == nil || itemOutputs == nil {
		return newLoopShapes(itemOutputs)
	}
	if n.callee.shapes.asLoop == nil {
		n.callee.shapes.asLoop = newLoopShapes(itemOutputs)
	}
	return n.callee.shapes.asLoop
}

// inferOwnOutputs returns the output shapes of a stage that has its own workload, or nil if their names are not known.
// It also fills in the Type of each declared output, where that is certain.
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
		shapes[n.Outputs[i].Name] = n.inferOutput(&n.Outputs[i], scope)
	}
	return shapes
}

// inferOutput returns the shape of one declared output, and fills in its Type if that is certain.
func (n *Node) inferOutput(output *v1alpha1.Output, scope *expr.Shape) *expr.Shape {
	output.Type = declaredType(&n.Work, *output)
	if output.Type != "" {
		return expr.ShapeOf(output.Type)
	}
	scope = outputScope(&n.Work, scope)
	shape := n.plan.valueShape(scope, output.Value)
	output.Type = shape.CertainType()
	switch {
	case output.Default == nil:
		return shape
	case output.Type == "":
		return n.plan.valueShape(scope, output.Value, output.Default)
	}
	return expr.ShapeOf(output.Type) // The default will have the same type, but may have other fields or entries.
}

// outputShapes returns the shapes of the plan's outputs, as a stage that uses the plan sees them.
func (p *Plan) outputShapes() map[string]*expr.Shape {
	if p.IsSingleStage {
		p.Stages[0].inferShapes()
		return p.Stages[0].shapes.outputs
	}
	if p.shapes.outputs != nil {
		return p.shapes.outputs
	}
	// The declared types are stored first, so that a recursive call finds at least those.
	p.shapes.outputs = map[string]*expr.Shape{}
	for _, output := range p.Outputs {
		p.shapes.outputs[output.Name] = expr.ShapeOf(p.outputTypes[output.Name])
	}
	for _, output := range p.Outputs {
		if p.outputTypes[output.Name] == "" {
			p.shapes.outputs[output.Name] = p.valueShape(p.shapes.outputsScope, output.Value, output.Default)
		}
	}
	p.shapes.asLoop = nil // A recursive loop may have set it before the outputs had their types.
	return p.shapes.outputs
}

// valueShape returns the shape of an output that gets one of several values. Nil values are skipped.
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

// literalShape is expr.ShapeOfLiteral for a value that has not been parsed.
func literalShape(value v1alpha1.Value, scope *expr.Shape) *expr.Shape {
	tree, err := expr.FromValue(value)
	if err != nil {
		return expr.ShapeOf("")
	}
	return expr.ShapeOfLiteral(tree, scope)
}

// inferWithDependencies calls infer once to learn which stages it reads. If the shapes of some of those are not known
// yet, it infers them and calls infer again.
func (p *Plan) inferWithDependencies(infer func(trial *checker) *expr.Shape) *expr.Shape {
	trial := &checker{quiet: true}
	shape := infer(trial)
	hasNewShapes := false
	for _, read := range trial.takeReads() {
		if read[0] != "stages" || len(read) < 2 {
			continue
		}
		if dependency := p.byName[read[1]]; dependency != nil && !dependency.shapes.started {
			dependency.inferShapes()
			hasNewShapes = true
		}
	}
	if hasNewShapes {
		return infer(trial)
	}
	return shape
}

// declaredType returns the type that an output's declaration gives it. It returns "" for an output with a `value` and
// no `type`, whose type has to be inferred.
func declaredType(work *v1alpha1.Work, output v1alpha1.Output) v1alpha1.ValueType {
	if output.Value != nil {
		return output.Type
	}
	return cmp.Or(output.Type, kinds.Of(work).BuiltInOutputs[output.Name], v1alpha1.TypeString)
}

// outputScope returns what an output's `value` may read, such as `response` for an HTTP call.
func outputScope(work *v1alpha1.Work, scope *expr.Shape) *expr.Shape {
	if addVariables := kinds.Of(work).OutputScope; addVariables != nil {
		return addVariables(scope.WithAttempts())
	}
	return scope.WithAttempts()
}

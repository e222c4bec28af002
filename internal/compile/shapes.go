package compile

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/outputs"
)

// Types are worked out on demand. An output with a `value` takes the type of its expression, which
// may read a stage declared further down, or one that uses another plan. What is asked for while it
// is being worked out, as in a recursive template, has no known type.

type planShapes struct {
	params map[string]*expr.Shape
	// main is the scope of `stages`, and final that of `finally` and the outputs.
	main, final *expr.Shape
	// mainStages and allStages are those scopes' `stages`.
	mainStages, allStages map[string]*expr.Shape
	outputs               map[string]*expr.Shape
}

type nodeShapes struct {
	begun bool
	// outputs is nil if their names are not known.
	outputs map[string]*expr.Shape
}

func newPlanShapes(plan *Plan, params map[string]*expr.Shape) planShapes {
	s := planShapes{params: params, mainStages: map[string]*expr.Shape{}, allStages: map[string]*expr.Shape{}}
	for _, node := range plan.Stages {
		s.set(node, expr.StageShape(nil).WithItems(nil))
	}
	s.main, s.final = expr.ScopeShape(params, s.mainStages), expr.ScopeShape(params, s.allStages)
	return s
}

func (s planShapes) set(node *Node, shape *expr.Shape) {
	if node.plan.Single || node.plan.byName[node.Name] != node {
		return
	}
	s.allStages[node.Name] = shape
	if !node.Final {
		s.mainStages[node.Name] = shape
	}
}

// of returns the scope of a stage.
func (s planShapes) of(node *Node) *expr.Shape {
	if node.Final {
		return s.final.WithEnding()
	}
	return s.main
}

// infer works out the shapes of a stage's outputs. Mistakes are left for the stage's own check.
func (n *Node) infer() {
	if n.shapes.begun {
		return
	}
	n.shapes.begun = true
	var each map[string]*expr.Shape
	switch {
	case n.Uses == nil:
		each = n.ownOutputs()
	case n.callee != nil:
		each = n.callee.outputShapes()
	}
	n.shapes.outputs = each
	if n.Loops() && each != nil {
		n.shapes.outputs = map[string]*expr.Shape{}
		for name, shape := range each {
			n.shapes.outputs[name] = expr.ListOf(shape.OrNull())
		}
	}
	shape := expr.StageShape(n.shapes.outputs)
	if n.Loops() {
		shape = shape.WithItems(each)
	} else if n.Looped || n.unknown() {
		shape = shape.WithItems(nil)
	}
	n.plan.shapes.set(n, shape)
}

// ownOutputs also writes each output's type into the stage.
func (n *Node) ownOutputs() map[string]*expr.Shape {
	shapes := map[string]*expr.Shape{}
	if n.HTTP != nil {
		shapes[outputs.StatusCode], shapes[outputs.Body] = expr.ShapeOf(v1alpha1.TypeInteger), expr.ShapeOf(v1alpha1.TypeString)
	}
	for i := range n.Outputs {
		output := &n.Outputs[i]
		if output.Type = declaredType(&n.Work, *output); output.Type == "" {
			output.Type = n.plan.typeOf(func(trial *checker) v1alpha1.ValueType {
				return trial.value(*output.Value, "", field.NewPath(""), outputScope(&n.Work, trial.loop(&n.Work, n.path, n.plan.shapes.of(n))))
			})
		}
		shapes[output.Name] = expr.ShapeOf(output.Type)
	}
	return shapes
}

func (p *Plan) outputShapes() map[string]*expr.Shape {
	if p.Single {
		p.Stages[0].infer()
		return p.Stages[0].shapes.outputs
	}
	if p.shapes.outputs != nil {
		return p.shapes.outputs
	}
	p.shapes.outputs = map[string]*expr.Shape{}
	for _, output := range p.Outputs {
		p.shapes.outputs[output.Name] = expr.ShapeOf("")
	}
	for _, output := range p.Outputs {
		p.shapes.outputs[output.Name] = expr.ShapeOf(p.typeOf(func(trial *checker) (typ v1alpha1.ValueType) {
			if output.Value != nil {
				typ = trial.value(*output.Value, "", field.NewPath(""), p.shapes.final)
			}
			if output.Default != nil && typ != trial.value(*output.Default, "", field.NewPath(""), p.shapes.final) {
				return ""
			}
			return typ
		}))
	}
	return p.shapes.outputs
}

// typeOf checks something twice: to learn which stages it reads, and once those are worked out.
func (p *Plan) typeOf(check func(trial *checker) v1alpha1.ValueType) v1alpha1.ValueType {
	trial := &checker{quiet: true}
	check(trial)
	for _, read := range trial.takeReads() {
		if read[0] == "stages" && len(read) > 1 && p.byName[read[1]] != nil {
			p.byName[read[1]].infer()
		}
	}
	return check(trial)
}

// declaredType is an output's type as far as its declaration tells.
func declaredType(work *v1alpha1.Work, output v1alpha1.Output) v1alpha1.ValueType {
	switch {
	case output.Value != nil:
		return output.Type
	case work.HTTP != nil && output.Name == outputs.StatusCode:
		return cmp.Or(output.Type, v1alpha1.TypeInteger)
	}
	return cmp.Or(output.Type, v1alpha1.TypeString)
}

// outputScope is what an output's `value` may read.
func outputScope(work *v1alpha1.Work, scope *expr.Shape) *expr.Shape {
	if work.HTTP != nil {
		return scope.WithHistory().WithExchange()
	}
	if work.Resource != nil {
		return scope.WithHistory().WithResource()
	}
	return scope.WithHistory()
}

// scopeShape is the shape of the values that a Stage or a task carries.
func (c *checker) scopeShape(scope *v1alpha1.Scope, path *field.Path) *expr.Shape {
	vars, err := expr.NewVars(scope)
	c.report(path, err)
	shapes := func(values map[string]v1alpha1.TypedValue) map[string]*expr.Shape {
		result := map[string]*expr.Shape{}
		for name, typed := range values {
			if value, err := expr.FromValue(typed.Value); err == nil {
				result[name] = expr.ShapeOf(cmp.Or(typed.Type, expr.TypeOf(value)))
			}
		}
		return result
	}
	stages := map[string]*expr.Shape{}
	for name, facts := range scope.Stages {
		stages[name] = expr.StageShape(shapes(facts.Outputs)).WithItems(nil)
	}
	shape := expr.ScopeShape(shapes(scope.Params), stages)
	if item := vars["item"]; item != nil {
		shape = shape.WithItem(expr.ShapeOf(expr.TypeOf(item)))
	}
	switch {
	case scope.Run == nil:
		return shape.Without("run")
	case scope.Run.Ending != nil:
		return shape.WithEnding()
	}
	return shape
}

package compile

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/outputs"
)

// stageShapes works out the type of each stage's outputs. One with a `value` takes the type of its
// expression, which may read the outputs of a stage declared further down.
type stageShapes struct {
	plan    *Plan
	scope   *expr.Shape
	outputs map[*Node]map[string]*expr.Shape
	typed   map[*Node]bool
}

func newStageShapes(plan *Plan, params map[string]*expr.Shape) *stageShapes {
	s := &stageShapes{plan: plan, outputs: map[*Node]map[string]*expr.Shape{}, typed: map[*Node]bool{}}
	stages := map[string]*expr.Shape{}
	for name, node := range plan.byName {
		s.outputs[node] = declaredShapes(&node.Work)
		stages[name] = expr.StageShape(s.outputs[node])
	}
	s.scope = expr.ScopeShape(params, stages)
	for _, node := range plan.Stages {
		s.infer(node)
	}
	return s
}

func declaredShapes(work *v1alpha1.Work) map[string]*expr.Shape {
	shapes := map[string]*expr.Shape{}
	if work.HTTP != nil {
		shapes[outputs.StatusCode], shapes[outputs.Body] = expr.ShapeOf(v1alpha1.TypeInteger), expr.ShapeOf(v1alpha1.TypeString)
	}
	for _, output := range work.Outputs {
		shapes[output.Name] = expr.ShapeOf(declaredType(work, output))
	}
	return shapes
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

// infer writes each output's type into the node. Mistakes are left for the stage's own check.
func (s *stageShapes) infer(node *Node) {
	if s.typed[node] || s.outputs[node] == nil {
		return
	}
	s.typed[node] = true
	for i := range node.Outputs {
		output := &node.Outputs[i]
		if output.Type = declaredType(&node.Work, *output); output.Type != "" {
			continue
		}
		scope, trial := outputScope(&node.Work, s.scope), &checker{quiet: true}
		trial.value(*output.Value, "", field.NewPath(""), scope)
		for _, read := range trial.takeReads() {
			if read[0] == "stages" && len(read) > 1 && s.plan.byName[read[1]] != nil {
				s.infer(s.plan.byName[read[1]])
			}
		}
		output.Type = trial.value(*output.Value, "", field.NewPath(""), scope)
		s.outputs[node][output.Name] = expr.ShapeOf(output.Type)
	}
}

// outputScope is what an output's `value` may read.
func outputScope(work *v1alpha1.Work, scope *expr.Shape) *expr.Shape {
	if work.HTTP != nil {
		return scope.WithHistory().WithExchange()
	}
	return scope.WithHistory()
}

// scopeShape is the shape of the values that a Stage or a task carries.
func (c *checker) scopeShape(scope *v1alpha1.Scope, path *field.Path) *expr.Shape {
	_, err := expr.NewVars(scope)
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
		stages[name] = expr.StageShape(shapes(facts.Outputs))
	}
	shape := expr.ScopeShape(shapes(scope.Params), stages)
	if scope.Run == nil {
		return shape.Without("run")
	}
	return shape
}

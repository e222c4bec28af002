package compile

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// standaloneKey is the key of the empty plan that a standalone Stage belongs to. No real template can have this name.
var standaloneKey = v1alpha1.TemplateRef{Template: "."}

func newStandalonePlan() *Plan { return &Plan{key: standaloneKey} }

func (n *Node) isStandalone() bool { return n.plan.key == standaloneKey }

// CheckStage checks a standalone Stage. used holds the Workflows that it uses, as far as they exist.
func CheckStage(spec *v1alpha1.StageSpec, used map[string]v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{errs: CheckStageControls(spec.RunControls, path)}
	c.checkObjectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	node := &Node{StageDefinition: v1alpha1.StageDefinition{Work: spec.Work}, plan: newStandalonePlan(), path: path}
	node.callee = c.findCallee(declareUsed(used, path), node)
	node.inlineTemplates()
	c.checkWork(node, c.checkCarriedScope(&spec.Scope, path.Child("scope")))
	c.checkMountsAreDeclared(&Plan{Stages: []*Node{node}})
	return c.errs
}

// declareUsed returns a Program in which a standalone Stage can look up its callee. It ignores the errors in the used
// Workflows, which are not the Stage's.
func declareUsed(used map[string]v1alpha1.WorkflowSpec, path *field.Path) *Program {
	return (&checker{quiet: true}).declareAll(Definitions{Used: used}, path)
}

// CheckStageControls checks the fields of a Stage that can be changed after it is created.
func CheckStageControls(controls v1alpha1.RunControls, path *field.Path) field.ErrorList {
	c := &checker{}
	checkOneOf(c, controls.Cancel, path.Child("cancel"), v1alpha1.CancelStop, v1alpha1.CancelTerminate)
	return c.errs
}

// checkCarriedScope checks the `scope` in which a standalone Stage or a task carries its values, and returns its shape.
func (c *checker) checkCarriedScope(scope *v1alpha1.ExpressionScope, path *field.Path) *expr.Shape {
	vars, err := expr.NewVars(scope)
	c.report(path, err)
	stages := map[string]*expr.Shape{}
	for name, stage := range scope.Stages {
		stages[name] = anyStageShape(shapesOfValues(stage.Outputs))
	}
	shape := expr.ScopeShape(shapesOfValues(scope.Params), stages)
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

// shapesOfValues returns the shapes of params or outputs that have their values. It skips a value that does not parse.
func shapesOfValues(values map[string]v1alpha1.TypedValue) map[string]*expr.Shape {
	shapes := map[string]*expr.Shape{}
	for name, typed := range values {
		value, err := expr.FromValue(typed.Value)
		if err != nil {
			continue
		}
		if expr.TypeOf(value) == v1alpha1.TypeArray { // For a loop's output, typed.Type is the type of the entries.
			shapes[name] = expr.ShapeOf(v1alpha1.TypeArray)
		} else {
			shapes[name] = expr.ShapeOf(cmp.Or(typed.Type, expr.TypeOf(value)))
		}
	}
	return shapes
}

package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// standalone is the key of the plan around a Stage that stands alone. No template has its name.
var standalone = v1alpha1.TemplateRef{Template: "."}

// Stage checks a Stage that stands alone, given those of the Workflows that it uses that are known.
func Stage(spec *v1alpha1.StageSpec, used map[string]v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{errs: StageOrders(spec.RunControls, path)}
	c.objectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	program := (&checker{quiet: true}).declareAll(Definitions{Used: used}, path)
	node := &Node{plan: &Plan{key: standalone}, path: path, StageDefinition: v1alpha1.StageDefinition{Work: spec.Work}}
	node.callee = c.callee(program, node)
	node.followCalls()
	c.work(node, c.scopeShape(&spec.Scope, path.Child("scope")))
	c.knownMounts(&Plan{Stages: []*Node{node}})
	return c.errs
}

// StageOrders checks the fields of a Stage that can be changed.
func StageOrders(orders v1alpha1.RunControls, path *field.Path) field.ErrorList {
	c := &checker{}
	oneOf(c, orders.Cancel, path.Child("cancel"), v1alpha1.CancelStop, v1alpha1.CancelTerminate)
	return c.errs
}

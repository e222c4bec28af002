package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// standaloneKey is the key of the plan around a Stage that stands alone. No template has its name.
var standaloneKey = v1alpha1.TemplateRef{Template: "."}

// CheckStage checks a Stage that stands alone, given those of the Workflows that it uses that are known.
func CheckStage(spec *v1alpha1.StageSpec, used map[string]v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{errs: CheckStageControls(spec.RunControls, path)}
	c.checkObjectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	program := (&checker{quiet: true}).declareAll(Definitions{Used: used}, path)
	node := &Node{plan: &Plan{key: standaloneKey}, path: path, StageDefinition: v1alpha1.StageDefinition{Work: spec.Work}}
	node.callee = c.findCallee(program, node)
	node.inlineTemplates()
	c.checkWork(node, c.scopeShape(&spec.Scope, path.Child("scope")))
	c.checkMountsAreDeclared(&Plan{Stages: []*Node{node}})
	return c.errs
}

// CheckStageControls checks the fields of a Stage that can be changed.
func CheckStageControls(orders v1alpha1.RunControls, path *field.Path) field.ErrorList {
	c := &checker{}
	checkOneOf(c, orders.Cancel, path.Child("cancel"), v1alpha1.CancelStop, v1alpha1.CancelTerminate)
	return c.errs
}

package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// Run checks a run's spec. The params are checked against the inline workflow, or else against
// referenced, which is nil if the Workflow is not known.
func (cache *Cache) Run(spec *v1alpha1.WorkflowRunSpec, referenced *v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{}
	c.objectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	switch ref := spec.WorkflowRef; {
	case ref == nil && spec.Workflow == nil:
		c.required(path.Child("workflowRef"), "name a Workflow here, or give one inline in workflow")
	case ref != nil && spec.Workflow != nil:
		c.invalidf(path, "a run has exactly one of workflowRef and workflow: remove one")
	case ref != nil && ref.Name == "":
		c.required(path.Child("workflowRef", "name"), "name a Workflow of this namespace")
	case ref != nil:
		c.objectName(ref.Name, path.Child("workflowRef", "name"))
	}
	if spec.Workflow != nil {
		c.noTriggers(spec.Workflow, path.Child("workflow", "triggers"))
		_, errs := cache.Workflow(spec.Workflow, path.Child("workflow"))
		c.errs, referenced = append(c.errs, errs...), spec.Workflow
	}
	if referenced != nil {
		c.errs = append(c.errs, Arguments(referenced.Params, spec.Params, path.Child("params"))...)
	}
	return c.errs
}

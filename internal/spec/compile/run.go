package compile

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/cron"
	"windlass.dev/windlass/internal/spec/suggest"
)

// CheckRun checks a run's spec. The definitions are those of its inline workflow, or of the Workflow that
// it names, as far as they are known.
func (cache *Cache) CheckRun(spec *v1alpha1.WorkflowRunSpec, definitions Definitions, path *field.Path) field.ErrorList {
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{}
	c.checkObjectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	c.checkExecutionTarget(spec.Execution, path.Child("execution"))
	_, unknownZone := cron.LoadZone(spec.TimeZone)
	c.report(path.Child("timeZone"), unknownZone)
	switch ref := spec.WorkflowRef; {
	case ref == nil && spec.Workflow == nil:
		c.required(path.Child("workflowRef"), "name a Workflow here, or give one inline in workflow")
	case ref != nil && spec.Workflow != nil:
		c.invalidf(path, "a run has exactly one of workflowRef and workflow: remove one")
	case ref != nil && ref.Name == "":
		c.required(path.Child("workflowRef", "name"), "name a Workflow of this namespace")
	case ref != nil:
		c.checkObjectName(ref.Name, path.Child("workflowRef", "name"))
	}
	if spec.Workflow != nil {
		_, errs := cache.Workflow(definitions, path.Child("workflow"))
		c.errs = append(c.errs, DropErrorsInUsedWorkflows(errs)...)
		c.checkNoTriggers(spec.Workflow, path.Child("workflow", "triggers"))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Definitions)) {
		at := path.Child("definitions", name)
		c.checkObjectName(name, at)
		c.checkNoTriggers(new(spec.Definitions[name]), at.Child("triggers"))
	}
	if workflow := definitions.Workflow; workflow != nil {
		if len(workflow.Stages) == 0 && len(workflow.Templates) > 0 {
			c.invalidf(path, "the workflow has only templates, so there is nothing to run: add a stage that uses one")
		}
		c.errs = append(c.errs, CheckArguments(workflow.Params, spec.Params, path.Child("params"))...)
		c.checkStageNames(spec.Targets, slices.Concat(workflow.Stages, workflow.Finally), path.Child("targets"))
		for _, final := range workflow.Finally {
			if i := slices.Index(spec.Targets, final.Name); i >= 0 {
				c.invalidf(path.Child("targets").Index(i), "%s is in finally, which runs whatever the targets are: remove it", final.Name)
			}
		}
	}
	return append(c.errs, CheckRunControls(spec, definitions.Workflow, path)...)
}

// CheckRunControls checks the fields of a run that can be changed. The workflow is nil if it is not known.
func CheckRunControls(spec *v1alpha1.WorkflowRunSpec, workflow *v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	c := &checker{errs: CheckStageControls(spec.RunControls, path)}
	if rerun := spec.Rerun; rerun != nil && rerun.Count < 0 {
		c.invalidf(path.Child("rerun", "count"), "use 1 for the first rerun, 2 for the second, and so on")
	} else if rerun != nil && workflow != nil {
		c.checkStageNames(rerun.Stages, slices.Concat(workflow.Stages, workflow.Finally), path.Child("rerun", "stages"))
	}
	return c.errs
}

func (c *checker) checkStageNames(given []string, stages []v1alpha1.StageDefinition, path *field.Path) {
	known, all := map[string]bool{}, make([]string, len(stages))
	for i := range stages {
		known[stages[i].Name], all[i] = true, stages[i].Name
	}
	for i, name := range given {
		if !known[name] && !c.hasEnoughErrors() {
			c.invalidf(path.Index(i), "unknown stage %.63q: %s", name, suggest.Advice(name, all))
		}
	}
}

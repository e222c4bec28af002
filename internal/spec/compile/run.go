package compile

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/cron"
	"windlass.dev/windlass/internal/spec/suggest"
)

// CheckRun checks the spec of a WorkflowRun. definitions holds its inline workflow, or the Workflow that it names.
// definitions.Workflow is nil if that Workflow does not exist yet.
func (cache *Cache) CheckRun(
	spec *v1alpha1.WorkflowRunSpec, definitions Definitions, path *field.Path,
) field.ErrorList {
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{}
	c.checkObjectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	c.checkExecutionTarget(spec.Execution, path.Child("execution"))
	c.checkTimeZone(spec.TimeZone, path.Child("timeZone"))
	c.checkWorkflowSource(spec, path)
	if spec.Workflow != nil {
		_, errs := cache.Workflow(definitions, path.Child("workflow"))
		c.errs = append(c.errs, DropErrorsInUsedWorkflows(errs)...)
		c.checkNoTriggers(spec.Workflow, path.Child("workflow", "triggers"))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Definitions)) {
		definitionPath := path.Child("definitions", name)
		c.checkObjectName(name, definitionPath)
		c.checkNoTriggers(new(spec.Definitions[name]), definitionPath.Child("triggers"))
	}
	if definitions.Workflow != nil {
		c.checkRunMatchesWorkflow(spec, definitions.Workflow, path)
	}
	return append(c.errs, CheckRunControls(spec, definitions.Workflow, path)...)
}

func (c *checker) checkTimeZone(name string, path *field.Path) {
	_, err := cron.LoadZone(name)
	c.report(path, err)
}

// checkWorkflowSource checks that a run has exactly one of `workflowRef` and `workflow`.
func (c *checker) checkWorkflowSource(spec *v1alpha1.WorkflowRunSpec, path *field.Path) {
	ref := spec.WorkflowRef
	switch {
	case ref == nil && spec.Workflow == nil:
		c.required(path.Child("workflowRef"), "name a Workflow here, or give one inline in workflow")
	case ref != nil && spec.Workflow != nil:
		c.invalidf(path, "a run has exactly one of workflowRef and workflow: remove one")
	case ref != nil && ref.Name == "":
		c.required(path.Child("workflowRef", "name"), "name a Workflow of this namespace")
	case ref != nil:
		c.checkObjectName(ref.Name, path.Child("workflowRef", "name"))
	}
}

// checkRunMatchesWorkflow checks a run's `params` and `targets` against its workflow.
func (c *checker) checkRunMatchesWorkflow(
	spec *v1alpha1.WorkflowRunSpec, workflow *v1alpha1.WorkflowSpec, path *field.Path,
) {
	if len(workflow.Stages) == 0 && len(workflow.Templates) > 0 {
		c.invalidf(path, "the workflow has only templates, so there is nothing to run: add a stage that uses one")
	}
	c.errs = append(c.errs, CheckArguments(workflow.Params, spec.Params, path.Child("params"))...)
	c.checkStageNames(spec.Targets, workflow, path.Child("targets"))
	for _, stage := range workflow.Finally {
		if i := slices.Index(spec.Targets, stage.Name); i >= 0 {
			c.invalidf(path.Child("targets").Index(i),
				"%s is in finally, which runs whatever the targets are: remove it", stage.Name)
		}
	}
}

// CheckRunControls checks the fields of a run that can be changed after it is created. workflow is nil if it is not
// known.
func CheckRunControls(
	spec *v1alpha1.WorkflowRunSpec, workflow *v1alpha1.WorkflowSpec, path *field.Path,
) field.ErrorList {
	c := &checker{errs: CheckStageControls(spec.RunControls, path)}
	if rerun := spec.Rerun; rerun != nil && rerun.Count < 0 {
		c.invalidf(path.Child("rerun", "count"), "use 1 for the first rerun, 2 for the second, and so on")
	} else if rerun != nil && workflow != nil {
		c.checkStageNames(rerun.Stages, workflow, path.Child("rerun", "stages"))
	}
	return c.errs
}

// checkStageNames checks that each name in a list is that of a stage in the workflow's `stages` or `finally`.
func (c *checker) checkStageNames(names []string, workflow *v1alpha1.WorkflowSpec, path *field.Path) {
	isStage := map[string]bool{}
	for _, stage := range slices.Concat(workflow.Stages, workflow.Finally) {
		isStage[stage.Name] = true
	}
	for i, name := range names {
		if !isStage[name] && !c.hasEnoughErrors() {
			advice := suggest.Advice(name, slices.Collect(maps.Keys(isStage)))
			c.invalidf(path.Index(i), "unknown stage %.63q: %s", name, advice)
		}
	}
}

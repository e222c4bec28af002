package compile

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// placeholderRef replaces the workload of a stage that will not run. The compiler accepts a `uses` of a Workflow that
// it does not know, so `finally` may read any output of such a stage.
var placeholderRef = v1alpha1.TemplateRef{Workflow: "unavailable.windlass.dev"}

// ReduceToFinally is for a run whose `stages` cannot run, for example because they use a Workflow that does not exist.
// It returns definitions with only what `finally` needs, so that the cleanup can still run. The other stages keep their
// names, but must not be started. It returns false if there is no `finally`, or if that cannot run either.
func ReduceToFinally(definitions Definitions) (Definitions, bool) {
	if len(definitions.Workflow.Finally) == 0 {
		return Definitions{}, false
	}
	// The first try keeps the stages that have no `uses`, because `finally` may rely on the types and the defaults of
	// their outputs. The second replaces every stage.
	for _, replaceAll := range []bool{false, true} {
		spec := *definitions.Workflow
		spec.Outputs = nil
		spec.Triggers = nil
		spec.Stages = slices.Clone(spec.Stages)
		for i, stage := range spec.Stages {
			if stage.Uses != nil || replaceAll {
				spec.Stages[i] = v1alpha1.StageDefinition{Name: stage.Name, Needs: stage.Needs}
				spec.Stages[i].Uses = &placeholderRef
			}
		}
		reduced, isComplete := keepUsedByFinally(spec, definitions.Used)
		if !isComplete {
			break
		}
		if program, _ := Workflow(reduced, field.NewPath("workflow")); program != nil {
			return reduced, true
		}
	}
	return Definitions{}, false
}

// keepUsedByFinally returns definitions with only the templates and the Workflows that `finally` uses, directly or
// indirectly. It returns false if one of those Workflows is missing.
func keepUsedByFinally(spec v1alpha1.WorkflowSpec, used map[string]v1alpha1.WorkflowSpec) (Definitions, bool) {
	finder := &useFinder{outermost: spec, used: used, reached: sets.New[v1alpha1.TemplateRef]()}
	finder.followStages(spec.Finally, "")
	reduced := Definitions{
		Workflow: new(finder.withReachedTemplates("", spec)),
		Used:     map[string]v1alpha1.WorkflowSpec{},
	}
	for key := range finder.reached {
		if _, isAdded := reduced.Used[key.Workflow]; isAdded || key.Workflow == "" {
			continue
		}
		usedSpec, found := used[key.Workflow]
		if !found {
			return Definitions{}, false
		}
		if !finder.reached.Has(v1alpha1.TemplateRef{Workflow: key.Workflow}) { // Only its templates are used.
			usedSpec.Stages = nil
			usedSpec.Finally = nil
			usedSpec.Outputs = nil
		}
		usedSpec.Triggers = nil
		reduced.Used[key.Workflow] = finder.withReachedTemplates(key.Workflow, usedSpec)
	}
	return reduced, true
}

// useFinder follows `uses` through specs. It works on the specs themselves, because they may not compile.
type useFinder struct {
	outermost v1alpha1.WorkflowSpec
	used      map[string]v1alpha1.WorkflowSpec
	// reached holds the templates and the workflows that have been found. Its keys are those of Program.plans.
	reached sets.Set[v1alpha1.TemplateRef]
}

func (f *useFinder) followStages(stages []v1alpha1.StageDefinition, workflowName string) {
	for i := range stages {
		f.follow(stages[i].Uses, workflowName)
	}
}

// follow records what a `uses` in the named workflow refers to, and everything that this uses in turn. uses may be nil.
func (f *useFinder) follow(uses *v1alpha1.TemplateRef, workflowName string) {
	if uses == nil {
		return
	}
	key := v1alpha1.TemplateRef{Workflow: cmp.Or(uses.Workflow, workflowName), Template: uses.Template}
	if f.reached.Has(key) {
		return
	}
	f.reached.Insert(key)
	spec := f.outermost
	if key.Workflow != "" {
		spec = f.used[key.Workflow]
	}
	if key.Template == "" {
		f.followStages(slices.Concat(spec.Stages, spec.Finally), key.Workflow)
	}
	for i := range spec.Templates {
		if template := &spec.Templates[i]; template.Name == key.Template {
			f.follow(template.Uses, key.Workflow)
			f.followStages(slices.Concat(template.Stages, template.Finally), key.Workflow)
		}
	}
}

// withReachedTemplates returns a copy of the named workflow's spec without the templates that were not reached.
func (f *useFinder) withReachedTemplates(workflowName string, spec v1alpha1.WorkflowSpec) v1alpha1.WorkflowSpec {
	spec.Templates = slices.DeleteFunc(slices.Clone(spec.Templates), func(template v1alpha1.Template) bool {
		return !f.reached.Has(v1alpha1.TemplateRef{Workflow: workflowName, Template: template.Name})
	})
	return spec
}

package compile

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// placeholderRef is what a stage uses once its workload has been taken out. The compiler takes a Workflow that it
// does not know on trust, so `finally` may read anything of such a stage.
var placeholderRef = v1alpha1.TemplateRef{Workflow: "unavailable.windlass.dev"}

// ReduceToFinally cuts definitions whose `stages` cannot be run down to what `finally` needs. The stages of the result
// keep their names but must not be started. It reports false if there is no `finally`, or that cannot be run either.
func ReduceToFinally(definitions Definitions) (Definitions, bool) {
	if len(definitions.Workflow.Finally) == 0 {
		return Definitions{}, false
	}
	// The first try keeps the stages that use nothing, since `finally` may rely on their outputs' types and defaults.
	for _, keepsOwnWork := range []bool{true, false} {
		spec := *definitions.Workflow
		spec.Outputs, spec.Triggers, spec.Stages = nil, nil, slices.Clone(spec.Stages)
		for i, stage := range spec.Stages {
			if stage.Uses != nil || !keepsOwnWork {
				spec.Stages[i] = v1alpha1.StageDefinition{Name: stage.Name, Needs: stage.Needs}
				spec.Stages[i].Uses = &placeholderRef
			}
		}
		cut, complete := usedByFinally(spec, definitions.Used)
		if !complete {
			break
		}
		if program, _ := Workflow(cut, field.NewPath("workflow")); program != nil {
			return cut, true
		}
	}
	return Definitions{}, false
}

// usedByFinally returns a workflow with only the templates and Workflows that its `finally` uses, directly or not.
// It reports false if one of those Workflows is missing.
func usedByFinally(spec v1alpha1.WorkflowSpec, used map[string]v1alpha1.WorkflowSpec) (Definitions, bool) {
	finder := &useFinder{outermost: spec, used: used, reached: sets.New[v1alpha1.TemplateRef]()}
	finder.followStages(spec.Finally, "")
	cut := Definitions{Workflow: new(finder.withReachedTemplates("", spec)), Used: map[string]v1alpha1.WorkflowSpec{}}
	for key := range finder.reached {
		if _, done := cut.Used[key.Workflow]; done || key.Workflow == "" {
			continue
		}
		library, found := used[key.Workflow]
		if !found {
			return Definitions{}, false
		}
		if !finder.reached.Has(v1alpha1.TemplateRef{Workflow: key.Workflow}) {
			library.Stages, library.Finally, library.Outputs = nil, nil, nil
		}
		library.Triggers = nil
		cut.Used[key.Workflow] = finder.withReachedTemplates(key.Workflow, library)
	}
	return cut, true
}

// useFinder follows `uses` through specs that need not compile.
type useFinder struct {
	outermost v1alpha1.WorkflowSpec
	used      map[string]v1alpha1.WorkflowSpec
	// reached is keyed as the plans of a Program are.
	reached sets.Set[v1alpha1.TemplateRef]
}

func (f *useFinder) followStages(stages []v1alpha1.StageDefinition, workflow string) {
	for i := range stages {
		f.follow(stages[i].Uses, workflow)
	}
}

// follow notes what a `uses` in a workflow names, and all that this uses. The `uses` may be nil.
func (f *useFinder) follow(uses *v1alpha1.TemplateRef, workflow string) {
	if uses == nil {
		return
	}
	key := v1alpha1.TemplateRef{Workflow: cmp.Or(uses.Workflow, workflow), Template: uses.Template}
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

func (f *useFinder) withReachedTemplates(name string, spec v1alpha1.WorkflowSpec) v1alpha1.WorkflowSpec {
	spec.Templates = slices.DeleteFunc(slices.Clone(spec.Templates), func(template v1alpha1.Template) bool {
		return !f.reached.Has(v1alpha1.TemplateRef{Workflow: name, Template: template.Name})
	})
	return spec
}

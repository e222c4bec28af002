package compile

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/kinds"
)

// The checks in this file find fields that can have no effect where they stand. Only admission makes them.
// They are not part of Workflow, because a Workflow that is stored with such a field must still run.

// CheckIneffectiveFields reports the fields of the outermost workflow, which is at path, that can have no effect.
func (p *Program) CheckIneffectiveFields(path *field.Path) field.ErrorList {
	c := &checker{}
	if len(p.Workflow.Stages) == 0 {
		c.checkIneffectiveInLibrary(p.Workflow, path)
	}
	entry := p.Plan(v1alpha1.TemplateRef{})
	for _, plan := range p.planOrder {
		if plan.key.Workflow != "" {
			continue
		}
		for _, node := range plan.Stages {
			// A cached program has the paths of its first caller.
			at := extendPath(path, strings.TrimPrefix(node.path.String(), entry.path.String()))
			c.checkIneffectiveInWork(&node.Work, at)
			c.checkLibraryDefaultsApply(p, node, at)
		}
	}
	return c.errs
}

func (c *checker) checkIneffectiveInLibrary(spec *v1alpha1.WorkflowSpec, path *field.Path) {
	const (
		toTemplate = "set it on a template with stages"
		toCaller   = "set it in the workflows that use the templates"
	)
	for _, each := range []struct {
		optionalField
		fix string
	}{
		{optionalField{"outputs", len(spec.Outputs) > 0}, "declare them in a template"},
		{optionalField{"parallelism", spec.Parallelism != nil}, toTemplate},
		{optionalField{"failFast", spec.FailFast}, toTemplate},
		{optionalField{"timeout", spec.Timeout != ""}, "set defaults.timeout, or a template's timeout"},
		{optionalField{"locks", len(spec.Locks) > 0}, "set them on a template"},
		{optionalField{"volumes", len(spec.Volumes) > 0}, "declare them in the callers, or add them in defaults.pod.patch"},
		{optionalField{"volumeClaims", len(spec.VolumeClaims) > 0}, "declare them in the workflows that use the templates"},
		{optionalField{"podGC", spec.PodGC != ""}, toCaller},
		{optionalField{"ttl", spec.TTL != nil}, toCaller},
		{optionalField{"repository", spec.Repository != ""}, toCaller},
		{optionalField{"archiveLogs", spec.ArchiveLogs != nil}, toCaller},
	} {
		if each.isSet {
			c.invalidf(path.Child(each.name),
				"a workflow with only templates is never run, so this has no effect: %s", each.fix)
		}
	}
	read := ParamsOfDefaults(spec)
	for i, param := range spec.Params {
		at := path.Child("params").Index(i)
		if !slices.ContainsFunc(read, func(other v1alpha1.Param) bool { return other.Name == param.Name }) {
			c.invalidf(at,
				"in a workflow with only templates, only the defaults can read a param: declare it in a template")
		} else if param.Default == nil && param.ValueFrom == nil {
			c.required(at.Child("default"),
				"a workflow with only templates is never run, so nothing gives the param a value")
		}
	}
}

func (c *checker) checkIneffectiveInWork(work *v1alpha1.Work, path *field.Path) {
	if checkIneffective := kinds.Of(work).CheckIneffective; checkIneffective != nil {
		checkIneffective(kindChecker{c}, work, path)
	}
}

// checkLibraryDefaultsApply refuses the use of a template whose Workflow's defaults cannot be applied to it.
func (c *checker) checkLibraryDefaultsApply(program *Program, node *Node, path *field.Path) {
	library := findLibrary(node.callee, node.plan)
	if library == nil || library.libraryDefaults.unusableReason == "" {
		return
	}
	// A Workflow that names itself has its params and its volumes.
	if program.Workflow != nil && equality.Semantic.DeepEqual(program.Used[library.key.Workflow], *program.Workflow) {
		return
	}
	c.invalidf(path.Child("uses"), "the defaults of Workflow %s cannot apply to its template, because %s",
		library.key.Workflow, library.libraryDefaults.unusableReason)
}

// CheckIneffectiveStageFields reports the fields of a Stage that stands alone that can have no effect.
// It takes the same arguments as Stage.
func CheckIneffectiveStageFields(
	spec *v1alpha1.StageSpec, used map[string]v1alpha1.WorkflowSpec, path *field.Path,
) field.ErrorList {
	c := &checker{}
	c.checkIneffectiveInWork(&spec.Work, path)
	program := (&checker{quiet: true}).declareAll(Definitions{Used: used}, path)
	if spec.Uses != nil {
		c.checkLibraryDefaultsApply(program, &Node{plan: &Plan{key: standaloneKey}, callee: program.Plan(*spec.Uses)}, path)
	} else if spec.ServiceAccountName != "" && !kinds.IsPod(&spec.Work) {
		c.invalidf(path.Child("serviceAccountName"), "it is the account of a pod, and this Stage has none: remove it")
	}
	if spec.Scope.Item.Raw != nil && spec.Scope.Index == nil {
		c.required(path.Child("scope", "index"), "scope.item can be read only together with an index: give one")
	}
	return c.errs
}

package compile

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/kinds"
)

// The checks in this file find fields that are valid, but can have no effect where they are. Only admission runs them.
// They are not part of Workflow, because a Workflow that is already stored with such a field must still run.

// CheckIneffectiveFields reports the fields of the outermost workflow that can have no effect. path is where the
// workflow is in its object.
func (p *Program) CheckIneffectiveFields(path *field.Path) field.ErrorList {
	c := &checker{}
	if len(p.Workflow.Stages) == 0 {
		c.checkIneffectiveInLibrary(p.Workflow, path)
	}
	for _, plan := range p.planOrder {
		if plan.key.Workflow != "" {
			continue
		}
		for _, node := range plan.Stages {
			stagePath := p.rebasePath(node.path, path)
			c.checkIneffectiveInWork(&node.Work, stagePath)
			if node.Uses != nil && !node.usesUnknown() {
				c.checkDisruptions(node.Retry, node.InnermostWork(), stagePath)
			}
			c.checkLibraryDefaultsApply(p, findLibrary(node.callee, plan), stagePath)
		}
	}
	return c.errs
}

// checkIneffectiveInLibrary checks a workflow that has only templates. It is never run, so the fields that configure
// a run have no effect.
func (c *checker) checkIneffectiveInLibrary(spec *v1alpha1.WorkflowSpec, path *field.Path) {
	const (
		neverRun   = "a workflow with only templates is never run"
		toTemplate = "set it on a template with stages"
		toCaller   = "set it in the workflows that use the templates"
	)
	runFields := []struct {
		name   string
		isSet  bool
		advice string
	}{
		{"outputs", len(spec.Outputs) > 0, "declare them in a template"},
		{"parallelism", spec.Parallelism != nil, toTemplate},
		{"failFast", spec.FailFast, toTemplate},
		{"timeout", spec.Timeout != "", "set defaults.timeout, or a template's timeout"},
		{"locks", len(spec.Locks) > 0, "set them on a template"},
		{"volumes", len(spec.Volumes) > 0, "declare them in the callers, or add them in defaults.pod.patch"},
		{"volumeClaims", len(spec.VolumeClaims) > 0, "declare them in the workflows that use the templates"},
		{"podGC", spec.PodGC != "", toCaller},
		{"ttl", spec.TTL != nil, toCaller},
		{"repository", spec.Repository != "", toCaller},
		{"archiveLogs", spec.ArchiveLogs != nil, toCaller},
	}
	for _, f := range runFields {
		if f.isSet {
			c.invalidf(path.Child(f.name), "%s, so this has no effect: %s", neverRun, f.advice)
		}
	}
	paramsOfDefaults := ParamsOfDefaults(spec)
	for i, param := range spec.Params {
		paramPath := path.Child("params").Index(i)
		hasSameName := func(other v1alpha1.Param) bool { return other.Name == param.Name }
		if !slices.ContainsFunc(paramsOfDefaults, hasSameName) {
			c.invalidf(paramPath,
				"in a workflow with only templates, only the defaults can read a param: declare it in a template")
		} else if param.Default == nil && param.ValueFrom == nil {
			c.required(paramPath.Child("default"), neverRun+", so nothing gives the param a value")
		}
	}
}

func (c *checker) checkIneffectiveInWork(work *v1alpha1.Work, path *field.Path) {
	if checkIneffective := kinds.Of(work).CheckIneffective; checkIneffective != nil {
		checkIneffective(kindChecker{c}, work, path)
	}
	if work.Uses == nil {
		c.checkDisruptions(work.Retry, work, path)
	}
}

// checkDisruptions refuses a retry's `disruptions` unless the work that is retried is a pod.
func (c *checker) checkDisruptions(retry *v1alpha1.RetryPolicy, retried *v1alpha1.Work, path *field.Path) {
	if retry != nil && retry.Disruptions != nil && !kinds.IsPod(retried) {
		c.invalidf(path.Child("retry", "disruptions"),
			"only a pod can be lost, so this has no effect: give it to the stages that have a container or steps")
	}
}

// checkLibraryDefaultsApply refuses the stage at path if it calls into a library whose defaults cannot be applied.
// library is the result of findLibrary, and may be nil.
func (c *checker) checkLibraryDefaultsApply(program *Program, library *Plan, path *field.Path) {
	if library == nil || library.libraryDefaults.unusableReason == "" {
		return
	}
	// If a Workflow names itself in `uses`, it is the one being run, so its params and its volumes do exist.
	if program.Workflow != nil && equality.Semantic.DeepEqual(program.Used[library.key.Workflow], *program.Workflow) {
		return
	}
	c.invalidf(path.Child("uses"), "the defaults of Workflow %s cannot apply to its template, because %s",
		library.key.Workflow, library.libraryDefaults.unusableReason)
}

// CheckIneffectiveStageFields reports the fields of a standalone Stage that can have no effect. It takes the same
// arguments as CheckStage.
func CheckIneffectiveStageFields(
	spec *v1alpha1.StageSpec, used map[string]v1alpha1.WorkflowSpec, path *field.Path,
) field.ErrorList {
	c := &checker{}
	c.checkIneffectiveInWork(&spec.Work, path)
	if spec.Uses != nil {
		program := declareUsed(used, path)
		c.checkLibraryDefaultsApply(program, findLibrary(program.Plan(*spec.Uses), newStandalonePlan()), path)
	} else if spec.ServiceAccountName != "" && !kinds.IsPod(&spec.Work) {
		c.invalidf(path.Child("serviceAccountName"), "it is the account of a pod, and this Stage has none: remove it")
	}
	if spec.Scope.Item.Raw != nil && spec.Scope.Index == nil {
		c.required(path.Child("scope", "index"), "scope.item can be read only together with an index: give one")
	}
	return c.errs
}

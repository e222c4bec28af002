package compile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Limits on a workflow.
const (
	// MaxStages is the most stages that a workflow may have, counting those in `finally` and in templates.
	MaxStages = 2000
	// MaxSpecSize is the size of the largest spec, in bytes of JSON. An object may take 1.5 MiB, so this leaves room
	// for the metadata and the status.
	MaxSpecSize = 1 << 20
)

// Workflow compiles a workflow together with the Workflows that it uses. It returns either a Program or errors. path is
// where the outermost workflow is in its object, such as `spec`.
//
// A `uses` of a Workflow that is not in the definitions is accepted, so that users can apply Workflows in any order.
// The caller must not run such a program; GatherDefinitions says which Workflows are missing.
func Workflow(definitions Definitions, path *field.Path) (*Program, field.ErrorList) {
	if errs := checkLimits(definitions, path); errs != nil {
		return nil, errs
	}

	// Create a plan for every workflow and template first, because any of them may call any other.
	c := &checker{}
	program := c.declareAll(definitions, path)

	// Check each plan, and then the rules that span several.
	for _, plan := range program.planOrder {
		c.checkPlan(program, plan)
	}
	c.checkRecursionEnds(program)
	c.checkRunOutcomeReads(program)
	if spec := program.Workflow; spec != nil {
		c.checkTriggers(spec, program.planOrder[0].shapes.params, path.Child("triggers"))
	}
	if len(c.errs) > 0 {
		return nil, c.errs
	}

	// Record what a run needs. recordOutputReads changes the calls of other plans, so all must be recorded before it.
	program.RunReads = sortAndDeduplicate(program.RunReads)
	for _, plan := range program.planOrder {
		plan.recordCalls()
	}
	for _, plan := range program.planOrder {
		plan.recordOutputReads()
	}
	return program, nil
}

// DropErrorsInUsedWorkflows removes the errors that are inside used Workflows. Admission does not refuse an object for
// those, because two broken Workflows that use each other could then never be fixed.
func DropErrorsInUsedWorkflows(errs field.ErrorList) field.ErrorList {
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return isInUsedWorkflow(err.Field) })
}

// countStages counts the stages in `stages`, in `finally` and in templates. A single-stage template counts as one.
func countStages(spec *v1alpha1.WorkflowSpec) int {
	count := len(spec.Stages) + len(spec.Finally)
	for _, template := range spec.Templates {
		count += max(1, len(template.Stages)+len(template.Finally))
	}
	return count
}

// checkLimits refuses definitions that are too large to be worth checking any further.
func checkLimits(definitions Definitions, path *field.Path) field.ErrorList {
	if spec := definitions.Workflow; spec != nil {
		if count := countStages(spec); count > MaxStages {
			return field.ErrorList{field.TooMany(path.Child("stages"), count, MaxStages)}
		}
	}
	if len(definitions.Used) > maxUsed {
		return field.ErrorList{
			invalid(path, "it uses more than the limit of 100 Workflows: gather their templates into fewer"),
		}
	}
	return checkSize(&definitions, path)
}

func checkSize[Spec any](spec *Spec, path *field.Path) field.ErrorList {
	data, _ := json.Marshal(spec) // A decoded spec always encodes.
	if len(data) > MaxSpecSize {
		detail := fmt.Sprintf("%d bytes is over the limit of 1 MiB: move long scripts into images", len(data))
		return field.ErrorList{invalid(path, detail)}
	}
	return nil
}

// declareAll creates a plan for each workflow and template, and links each `uses` to its callee. The Program gets
// copies of the specs, so that it shares no memory with the caller.
func (c *checker) declareAll(definitions Definitions, path *field.Path) *Program {
	program := &Program{plans: map[v1alpha1.TemplateRef]*Plan{}}
	program.Used = map[string]v1alpha1.WorkflowSpec{}
	if definitions.Workflow != nil {
		program.Workflow = definitions.Workflow.DeepCopy()
		c.declareWorkflow(program, "", program.Workflow, path)
	}
	for _, name := range slices.Sorted(maps.Keys(definitions.Used)) {
		spec := new(definitions.Used[name]).DeepCopy()
		program.Used[name] = *spec
		c.declareWorkflow(program, name, spec, usedPath(name))
	}
	for _, plan := range program.planOrder {
		for _, node := range plan.Stages {
			node.callee = c.findCallee(program, node)
		}
	}
	for _, plan := range program.planOrder {
		for _, node := range plan.Stages {
			node.inlineTemplates()
		}
	}
	return program
}

// declareWorkflow adds the plans of one workflow and its templates. name is empty for the outermost workflow.
func (c *checker) declareWorkflow(program *Program, name string, spec *v1alpha1.WorkflowSpec, path *field.Path) {
	workflow := &Plan{
		key:         v1alpha1.TemplateRef{Workflow: name},
		path:        path,
		Params:      spec.Params,
		Outputs:     spec.Outputs,
		Parallelism: spec.Parallelism,
		FailFast:    spec.FailFast,
		Timeout:     spec.Timeout,
		Locks:       spec.Locks,
		Defaults:    spec.Defaults,
		PodGC:       spec.PodGC,
		TTL:         spec.TTL,
		ArchiveLogs: spec.ArchiveLogs,
		Volumes:     spec.Volumes,
		Claims:      spec.VolumeClaims,
	}
	workflow.libraryDefaults = newLibraryDefaults(spec, workflow)
	hasOnlyTemplates := len(spec.Templates) > 0 && len(spec.Finally) == 0
	if len(spec.Stages) == 0 && !hasOnlyTemplates {
		c.required(path.Child("stages"), "add at least one stage")
	}
	if spec.Repository != "" {
		c.checkDNSLabel(spec.Repository, path.Child("repository"))
	}
	c.declareStages(workflow, spec.Stages, spec.Finally)
	c.addPlan(program, workflow)

	seen := nameSet{}
	for i := range spec.Templates {
		template, templatePath := &spec.Templates[i], path.Child("templates").Index(i)
		c.checkDNSLabel(template.Name, templatePath.Child("name"))
		c.checkUnique(seen, template.Name, templatePath.Child("name"))
		plan := c.declareTemplate(template, v1alpha1.TemplateRef{Workflow: name, Template: template.Name}, templatePath)
		plan.workflow = workflow
		c.addPlan(program, plan)
	}
}

// addPlan checks a plan's params, sets up its scopes and adds it to the program. If two templates have the same name,
// both are checked, and a `uses` finds the first.
func (c *checker) addPlan(program *Program, plan *Plan) {
	params := c.checkParams(plan.Params, plan.path.Child("params"))
	program.recordRunReads(c.takeReads())
	plan.shapes = newPlanShapes(plan, params, program.hintsFor(plan))
	owner := "the workflow"
	if plan.isTemplate() {
		owner = "the template"
	}
	plan.signature = newSignature(owner, plan.Params)
	program.planOrder = append(program.planOrder, plan)
	if program.plans[plan.key] == nil {
		program.plans[plan.key] = plan
	}
}

// declareStages adds a Node to the plan for each stage, and checks the stages' names.
func (c *checker) declareStages(plan *Plan, stages, finally []v1alpha1.StageDefinition) {
	plan.byName = map[string]*Node{}
	seen := nameSet{}
	for i, definition := range slices.Concat(stages, finally) {
		node := &Node{StageDefinition: *definition.DeepCopy(), Index: i, IsFinally: i >= len(stages), plan: plan}
		if node.IsFinally {
			node.path = plan.path.Child("finally").Index(i - len(stages))
		} else {
			node.path = plan.path.Child("stages").Index(i)
		}
		plan.Stages = append(plan.Stages, node)
		c.checkDNSLabel(node.Name, node.path.Child("name"))
		isUnique := c.checkUnique(seen, node.Name, node.path.Child("name"))
		if isUnique {
			plan.byName[node.Name] = node
		}
	}
}

// checkPlan checks a plan's stages, outputs and settings, and records what each of those reads.
func (c *checker) checkPlan(program *Program, plan *Plan) {
	for _, node := range plan.Stages {
		node.inferShapes()
	}
	for _, node := range plan.Stages {
		c.checkWork(node, plan.shapes.scopeOf(node))
		node.Reads = c.takeReads()
		program.recordRunReads(node.Reads)
		c.linkDependencies(plan, node)
		c.checkWhenIsReachable(plan, node)
	}
	plan.SortedStages = c.sortStages(plan.Stages)

	c.checkGraphOutputs(plan)
	plan.OutputReads = c.takeReads()
	program.recordRunReads(plan.OutputReads)

	// The remaining fields are evaluated before any stage has run.
	scopeWithoutStages := expr.ScopeShape(plan.shapes.params, nil).WithHint(program.hintsFor(plan))
	c.checkDefaults(plan.Defaults, plan.path.Child("defaults"), scopeWithoutStages)
	plan.DefaultsReads = c.takeReads()
	program.recordRunReads(plan.DefaultsReads)

	c.checkPlanSettings(plan, scopeWithoutStages)
	program.recordRunReads(c.takeReads())
}

// checkPlanSettings checks the fields that apply to a run of the plan as a whole.
func (c *checker) checkPlanSettings(plan *Plan, scope *expr.Shape) {
	if !plan.isTemplate() {
		c.checkVolumes(plan, scope)
		c.checkMountsAreDeclared(plan)
	}
	c.checkCount(plan.Parallelism, 1, plan.path.Child("parallelism"), scope)
	c.checkTimeout(plan.Timeout, plan.path.Child("timeout"), scope)
	c.checkLocks(plan.Locks, plan.path.Child("locks"), scope)
	checkOneOf(c, plan.PodGC, plan.path.Child("podGC"), v1alpha1.PodGCNever,
		v1alpha1.PodGCOnPodCompletion, v1alpha1.PodGCOnPodSuccess,
		v1alpha1.PodGCOnRunCompletion, v1alpha1.PodGCOnRunSuccess)
	if plan.TTL != nil {
		c.checkDuration(plan.TTL.Succeeded, plan.path.Child("ttl", "succeeded"), scope)
		c.checkDuration(plan.TTL.Failed, plan.path.Child("ttl", "failed"), scope)
	}
}

// recordRunReads adds the reads of `run` to p.RunReads.
func (p *Program) recordRunReads(reads expr.Reads) {
	for _, read := range reads {
		if read[0] == "run" {
			p.RunReads = append(p.RunReads, read)
		}
	}
}

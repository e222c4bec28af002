// Package compile decides whether a spec is sound, and turns a workflow into the checked graphs that
// a run follows. Admission, `windlass lint` and the reconcilers all call it. It reports every
// mistake that it finds, each with its field path and the fix.
package compile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Limits on a workflow.
const (
	MaxStages = 2000
	// MaxSpecSize leaves room, in an object of 1.5 MiB, for the metadata and the status.
	MaxSpecSize = 1 << 20
)

// Workflow checks a workflow with what it uses. The program is nil if there are errors. A use of a
// Workflow that the definitions lack is taken on trust, and such a program must not be run.
func Workflow(definitions Definitions, path *field.Path) (*Program, field.ErrorList) {
	if errs := checkLimits(definitions, path); errs != nil {
		return nil, errs
	}
	c := &checker{}
	program := c.declareAll(definitions, path)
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
	program.RunReads = sortAndDeduplicate(program.RunReads)
	for _, plan := range program.planOrder {
		plan.recordCalls()
	}
	for _, plan := range program.planOrder {
		plan.recordOutputReads()
	}
	return program, nil
}

// DropErrorsInUsedWorkflows leaves out the mistakes that lie in the Workflows that are used. Admission does not hold them
// against their user, or two Workflows that use each other could never be mended.
func DropErrorsInUsedWorkflows(errs field.ErrorList) field.ErrorList {
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return strings.HasPrefix(err.Field, usedRoot+"[") })
}

// stageCount includes `finally` and the templates. A template with one workload counts as a stage.
func stageCount(spec *v1alpha1.WorkflowSpec) int {
	count := len(spec.Stages) + len(spec.Finally)
	for _, template := range spec.Templates {
		count += max(1, len(template.Stages)+len(template.Finally))
	}
	return count
}

func checkLimits(definitions Definitions, path *field.Path) field.ErrorList {
	if spec := definitions.Workflow; spec != nil {
		if count := stageCount(spec); count > MaxStages {
			return field.ErrorList{field.TooMany(path.Child("stages"), count, MaxStages)}
		}
	}
	if len(definitions.Used) > maxUsed {
		return field.ErrorList{invalid(path, "it uses more than the limit of 100 Workflows: gather their templates into fewer")}
	}
	return checkSize(&definitions, path)
}

func checkSize[Spec any](spec *Spec, path *field.Path) field.ErrorList {
	if data, _ := json.Marshal(spec); len(data) > MaxSpecSize {
		return field.ErrorList{invalid(path, fmt.Sprintf("%d bytes is over the limit of 1 MiB: move long scripts into images", len(data)))}
	}
	return nil
}

// declareAll makes a plan of each workflow and template, and joins each `uses` to what it names.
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

func (c *checker) declareWorkflow(program *Program, name string, spec *v1alpha1.WorkflowSpec, path *field.Path) {
	whole := &Plan{
		key: v1alpha1.TemplateRef{Workflow: name}, path: path, Params: spec.Params, Outputs: spec.Outputs,
		Parallelism: spec.Parallelism, FailFast: spec.FailFast, Timeout: spec.Timeout, Locks: spec.Locks,
		Defaults: spec.Defaults, PodGC: spec.PodGC, TTL: spec.TTL, Volumes: spec.Volumes, Claims: spec.VolumeClaims,
		ArchiveLogs: spec.ArchiveLogs,
	}
	whole.libraryDefaults = newLibraryDefaults(spec, whole)
	if len(spec.Stages) == 0 && (len(spec.Templates) == 0 || len(spec.Finally) > 0) {
		c.required(path.Child("stages"), "add at least one stage")
	}
	if spec.Repository != "" {
		c.checkDNSLabel(spec.Repository, path.Child("repository"))
	}
	c.declareStages(whole, spec.Stages, spec.Finally)
	c.addPlan(program, whole)
	seen := nameSet{}
	for i := range spec.Templates {
		template, at := &spec.Templates[i], path.Child("templates").Index(i)
		c.checkDNSLabel(template.Name, at.Child("name"))
		c.checkUnique(seen, template.Name, at.Child("name"))
		plan := c.declareTemplate(template, v1alpha1.TemplateRef{Workflow: name, Template: template.Name}, at)
		plan.workflow = whole
		c.addPlan(program, plan)
	}
}

func (c *checker) addPlan(program *Program, plan *Plan) {
	plan.shapes = newPlanShapes(plan, c.checkParams(plan.Params, plan.path.Child("params")), program.hintsFor(plan))
	plan.signature = newSignature(plan.Params)
	program.recordRunReads(c.takeReads())
	program.planOrder = append(program.planOrder, plan)
	if program.plans[plan.key] == nil {
		program.plans[plan.key] = plan
	}
}

func (c *checker) declareStages(plan *Plan, stages, finally []v1alpha1.StageDefinition) {
	plan.byName = map[string]*Node{}
	seen := nameSet{}
	for i, definition := range slices.Concat(stages, finally) {
		node := &Node{StageDefinition: *definition.DeepCopy(), Index: i, IsFinally: i >= len(stages), plan: plan, path: plan.path.Child("stages").Index(i)}
		if node.IsFinally {
			node.path = plan.path.Child("finally").Index(i - len(stages))
		}
		plan.Stages = append(plan.Stages, node)
		c.checkDNSLabel(definition.Name, node.path.Child("name"))
		if c.checkUnique(seen, definition.Name, node.path.Child("name")) {
			plan.byName[node.Name] = node
		}
	}
}

// checkPlan checks a plan's stages, outputs and policy.
func (c *checker) checkPlan(program *Program, plan *Plan) {
	for _, node := range plan.Stages {
		node.inferShapes()
	}
	for _, node := range plan.Stages {
		c.checkWork(node, plan.shapes.scopeOf(node))
		node.Reads = program.recordRunReads(c.takeReads())
		c.linkDependencies(plan, node)
		c.checkWhenIsReachable(plan, node)
	}
	plan.SortedStages = c.sortStages(plan.Stages)
	c.checkGraphOutputs(plan.Outputs, plan.path.Child("outputs"), plan)
	plan.OutputReads = program.recordRunReads(c.takeReads())

	bare := expr.ScopeShape(plan.shapes.params, nil).WithHint(program.hintsFor(plan))
	c.checkDefaults(plan.Defaults, plan.path.Child("defaults"), bare)
	plan.DefaultsReads = program.recordRunReads(c.takeReads())
	if !plan.isTemplate() {
		c.checkVolumes(plan, bare)
		c.checkMountsAreDeclared(plan)
	}
	c.checkCount(plan.Parallelism, 1, plan.path.Child("parallelism"), bare)
	c.checkTimeout(plan.Timeout, plan.path.Child("timeout"), bare)
	c.checkLocks(plan.Locks, plan.path.Child("locks"), bare)
	checkOneOf(c, plan.PodGC, plan.path.Child("podGC"), v1alpha1.PodGCNever,
		v1alpha1.PodGCOnPodCompletion, v1alpha1.PodGCOnPodSuccess, v1alpha1.PodGCOnRunCompletion, v1alpha1.PodGCOnRunSuccess)
	if plan.TTL != nil {
		c.checkDuration(plan.TTL.Succeeded, plan.path.Child("ttl", "succeeded"), bare)
		c.checkDuration(plan.TTL.Failed, plan.path.Child("ttl", "failed"), bare)
	}
	program.recordRunReads(c.takeReads())
}

// recordRunReads keeps what is read of `run`, and passes the reads on.
func (p *Program) recordRunReads(reads expr.Reads) expr.Reads {
	for _, read := range reads {
		if read[0] == "run" {
			p.RunReads = append(p.RunReads, read)
		}
	}
	return reads
}

func sortAndDeduplicate(paths expr.Reads) expr.Reads {
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

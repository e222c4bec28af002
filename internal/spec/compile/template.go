package compile

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/suggest"
)

// maxInlined is the most templates that one Stage carries in its spec.
const maxInlined = 10

// declareTemplate returns the plan of a template, whose stages have not been checked yet.
func (c *checker) declareTemplate(template *v1alpha1.Template, key v1alpha1.TemplateRef, path *field.Path) *Plan {
	plan := &Plan{key: key, path: path, Params: template.Params, allowFailure: template.AllowFailure}
	if len(template.Stages)+len(template.Finally) == 0 {
		definition := v1alpha1.StageDefinition{Name: template.Name, Work: *template.Work.DeepCopy()}
		plan.setOnlyStage(&Node{StageDefinition: definition, plan: plan, path: path})
		return plan
	}
	c.checkGraphTemplateFields(template, path)
	plan.outputTypes = map[string]v1alpha1.ValueType{}
	for i, output := range template.Outputs {
		outputPath := path.Child("outputs").Index(i)
		plan.outputTypes[output.Name] = c.checkValueType(output.Type, outputPath.Child("type"))
		c.refuseFields(outputPath,
			"an output of a template with stages has only name, type, value and default: remove it",
			optionalFields{
				{"path", output.Path != ""},
				{"stdout", output.Stdout},
				{"optional", output.Optional},
				{"retain", output.Retain},
				{"to", output.To != nil},
			})
		plan.Outputs = append(plan.Outputs,
			v1alpha1.WorkflowOutput{Name: output.Name, Value: output.Value, Default: output.Default})
	}
	plan.Parallelism = template.Parallelism
	plan.FailFast = ptr.Deref(template.FailFast, false)
	plan.Timeout = template.Timeout
	plan.Locks = template.Locks
	c.declareStages(plan, template.Stages, template.Finally)
	return plan
}

// checkGraphTemplateFields checks that a template with `stages` has none of the fields of a single workload.
func (c *checker) checkGraphTemplateFields(template *v1alpha1.Template, path *field.Path) {
	if len(template.Stages) == 0 {
		c.required(path.Child("stages"), "add at least one stage")
	}
	if workloadKind := template.WorkloadKind(); workloadKind != "" && workloadKind != v1alpha1.WorkloadOutputs {
		c.invalidf(path,
			"a template has either stages or one workload, but this also has %s: make that one of its stages",
			workloadKind)
	}
	const moveToStage = "a template with stages cannot have this: put it on one of them"
	c.refuseFields(path, moveToStage+", or on the stage that uses the template", optionalFields{
		{"when", template.When != nil},
		{"forEach", template.ForEach != nil},
		{"matrix", template.Matrix != nil},
		{"maxFailures", template.MaxFailures != nil},
		{"retry", template.Retry != nil},
		{"with", template.With != nil},
		{"cache", template.Cache != nil},
	})
	// The stage that uses the template cannot have these either.
	c.refuseFields(path, moveToStage, optionalFields{
		{"pod", template.Pod != nil},
		{"daemon", template.Daemon},
		{"inputs", template.Inputs != nil},
		{"checkpoint", template.Checkpoint != nil},
	})
}

// findCallee checks a stage's `uses`, and returns the plan that it names. It returns nil if there is no such plan.
func (c *checker) findCallee(program *Program, node *Node) *Plan {
	if node.Uses == nil {
		return nil
	}
	key, path := *node.Uses, node.path.Child("uses")
	if key == (v1alpha1.TemplateRef{}) {
		c.required(path, "name a template, a workflow, or both")
		return nil
	}
	c.checkObjectName(key.Workflow, path.Child("workflow"))
	if key.Workflow == "" {
		key.Workflow = node.plan.key.Workflow
	}
	callee := program.plans[key]
	workflow := program.plans[v1alpha1.TemplateRef{Workflow: key.Workflow}]
	switch {
	case workflow == nil && key.Workflow == "":
		c.required(path.Child("workflow"), "a Stage has no templates of its own: name the Workflow that has this one")
	case workflow == nil || c.hasEnoughErrors():
		// A Workflow that does not exist yet is not an error here. See Workflow.
	case callee == nil:
		advice := suggest.Advice(key.Template, program.templateNames(key.Workflow))
		c.invalidf(path.Child("template"), "unknown template %q: %s", key.Template, advice)
	case len(callee.Stages) == 0:
		c.required(path.Child("template"), "that Workflow has no stages of its own: name one of its templates")
	}
	return callee
}

func (p *Program) templateNames(workflowName string) []string {
	var names []string
	for key := range p.plans {
		if key.Workflow == workflowName && key.Template != "" {
			names = append(names, key.Template)
		}
	}
	return names
}

// inlineTemplates follows the stage's chain of `uses`, and sets inlined, nested, HasLoop and AllowFailure. It inlines
// each template that it can. The first one that it cannot inline runs nested.
func (n *Node) inlineTemplates() {
	n.HasLoop = n.IsLoop()
	// When a single-stage template runs nested, its stage must report a failure. It is the caller that allows it.
	n.AllowFailure = !n.plan.IsSingleStage && (n.AllowFailure || n.callee.allowsFailure())
	for callee := n.callee; callee != nil; callee = callee.Stages[0].callee {
		if !n.canInline(callee) {
			n.nested = callee
			return
		}
		inner := callee.Stages[0]
		n.inlined = append(n.inlined, inner)
		n.HasLoop = n.HasLoop || inner.IsLoop()
	}
}

// canInline reports whether the stage's Stage can also hold callee, after the templates that it has inlined already.
func (n *Node) canInline(callee *Plan) bool {
	if !callee.IsSingleStage || n.isStandalone() || len(n.inlined) == maxInlined {
		return false
	}
	inner := callee.Stages[0]
	isRecursive := inner == n || slices.Contains(n.inlined, inner)
	// A Stage can run only one loop, and some workloads, such as an approval, cannot be an item.
	conflictsWithLoop := n.HasLoop && (inner.IsLoop() || !allowsLoop(&inner.Work))
	return !isRecursive && !conflictsWithLoop
}

// allowsFailure reports whether a template sets `allowFailure`, or is a single stage that uses a template which does.
// p may be nil.
func (p *Plan) allowsFailure() bool {
	for range MaxStages { // The limit ends the search in a recursive template.
		if p == nil {
			return false
		}
		if p.allowFailure || !p.IsSingleStage {
			return p.allowFailure
		}
		p = p.Stages[0].callee
	}
	return false
}

// checkWith checks the arguments that a stage gives to its callee.
func (c *checker) checkWith(node *Node, scope *expr.Shape) {
	path := node.path.Child("with")
	if node.Uses == nil && node.With != nil {
		c.invalidf(path, "it gives params to what the stage uses: add uses, or remove it")
	}
	isChecked := map[string]bool{}
	if node.callee != nil {
		checkArgument := func(param v1alpha1.Param, value v1alpha1.Value, valuePath *field.Path) {
			isChecked[param.Name] = true
			c.checkBoundValue(param, value, valuePath, scope)
		}
		c.checkArguments(node.callee.signature, node.With, path, checkArgument)
	}
	// An argument whose param is not known still has expressions to check, and reads to record.
	for _, name := range slices.Sorted(maps.Keys(node.With)) {
		if !isChecked[name] {
			c.checkValue(node.With[name], "", path.Child(name), scope)
		}
	}
}

// recordCalls copies each stage's inlined templates, and the key of its nested plan, into its Origin.
func (p *Plan) recordCalls() {
	for _, node := range p.Stages {
		for _, inner := range node.inlined {
			call := v1alpha1.TemplateCall{Params: inner.plan.Params, Work: inner.Work}
			node.Origin.Calls = append(node.Origin.Calls, call)
		}
		if node.nested != nil {
			node.Origin.Graph = &node.nested.key
		}
	}
}

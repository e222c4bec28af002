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

// maxInlined bounds the templates that one Stage carries.
const maxInlined = 10

func (c *checker) declareTemplate(template *v1alpha1.Template, key v1alpha1.TemplateRef, path *field.Path) *Plan {
	plan := &Plan{key: key, path: path, Params: template.Params, allowFailure: template.AllowFailure}
	if len(template.Stages)+len(template.Finally) == 0 {
		node := &Node{plan: plan, path: path, StageDefinition: v1alpha1.StageDefinition{Name: template.Name, Work: *template.Work.DeepCopy()}}
		plan.IsSingleStage, plan.Stages, plan.byName = true, []*Node{node}, map[string]*Node{node.Name: node}
		return plan
	}
	if len(template.Stages) == 0 {
		c.required(path.Child("stages"), "add at least one stage")
	}
	if workloadKind := template.WorkloadKind(); workloadKind != "" {
		c.invalidf(path, "a template has either stages or one workload, but this also has %s: make that one of its stages", workloadKind)
	}
	for _, misplaced := range namesOfSet(
		optionalField{"when", template.When != nil}, optionalField{"forEach", template.ForEach != nil}, optionalField{"matrix", template.Matrix != nil},
		optionalField{"maxFailures", template.MaxFailures != nil}, optionalField{"retry", template.Retry != nil}, optionalField{"pod", template.Pod != nil},
		optionalField{"with", template.With != nil}, optionalField{"daemon", template.Daemon}, optionalField{"inputs", template.Inputs != nil},
		optionalField{"cache", template.Cache != nil},
	) {
		c.invalidf(path.Child(misplaced), "a template with stages cannot have this: put it on one of them, or on the stage that uses the template")
	}
	plan.outputTypes = map[string]v1alpha1.ValueType{}
	for i, output := range template.Outputs {
		plan.outputTypes[output.Name] = c.checkValueType(output.Type, path.Child("outputs").Index(i).Child("type"))
		for _, misplaced := range namesOfSet(optionalField{"path", output.Path != ""}, optionalField{"stdout", output.Stdout}, optionalField{"optional", output.Optional},
			optionalField{"retain", output.Retain}, optionalField{"to", output.To != nil}) {
			c.invalidf(path.Child("outputs").Index(i).Child(misplaced), "an output of a template with stages has only name, type, value and default: remove it")
		}
		plan.Outputs = append(plan.Outputs, v1alpha1.WorkflowOutput{Name: output.Name, Value: output.Value, Default: output.Default})
	}
	plan.Parallelism, plan.FailFast, plan.Timeout, plan.Locks = template.Parallelism, ptr.Deref(template.FailFast, false), template.Timeout, template.Locks
	c.declareStages(plan, template.Stages, template.Finally)
	return plan
}

// findCallee finds what a stage uses.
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
	plan := program.plans[key]
	switch whole := program.plans[v1alpha1.TemplateRef{Workflow: key.Workflow}]; {
	case whole == nil && key.Workflow == "":
		c.required(path.Child("workflow"), "a Stage has no templates of its own: name the Workflow that has this one")
	case whole == nil || c.hasEnoughErrors():
	case plan == nil:
		var templates []string
		for other := range program.plans {
			if other.Workflow == key.Workflow && other.Template != "" {
				templates = append(templates, other.Template)
			}
		}
		c.invalidf(path.Child("template"), "unknown template %q: %s", key.Template, suggest.Advice(key.Template, templates))
	case len(plan.Stages) == 0:
		c.required(path.Child("template"), "that Workflow has no stages of its own: name one of its templates")
	}
	return plan
}

// inlineTemplates decides which templates run within the stage's own Stage. That ends at a graph, and
// at a template that one Stage could not hold as well: a second loop, an approval in a loop, or
// one that is recursive.
func (n *Node) inlineTemplates() {
	// A template that runs nested must report its failure; its user allows it.
	n.HasLoop, n.AllowFailure = n.IsLoop(), !n.plan.IsSingleStage && (n.AllowFailure || n.callee.allowsFailure())
	for callee := n.callee; callee != nil; callee = callee.Stages[0].callee {
		if !callee.IsSingleStage || n.plan.key == standaloneKey {
			n.nested = callee
			return
		}
		inner := callee.Stages[0]
		if inner == n || slices.Contains(n.inlined, inner) || len(n.inlined) == maxInlined || n.HasLoop && (inner.IsLoop() || !allowsLoop(&inner.Work)) {
			n.nested = callee
			return
		}
		n.inlined, n.HasLoop = append(n.inlined, inner), n.HasLoop || inner.IsLoop()
	}
}

// allowsFailure reports whether a template, or one that is its workload, says allowFailure.
func (p *Plan) allowsFailure() bool {
	// The bound ends a recursion.
	for steps := 0; p != nil && steps < MaxStages; p, steps = p.Stages[0].callee, steps+1 {
		if p.allowFailure || !p.IsSingleStage {
			return p.allowFailure
		}
	}
	return false
}

// innermost returns the stage, or else the last template inlined in it.
func (n *Node) innermost() *Node {
	if len(n.inlined) == 0 {
		return n
	}
	return n.inlined[len(n.inlined)-1]
}

// usesUnknown reports whether the stage's calls end in something that was not found.
func (n *Node) usesUnknown() bool { return n.nested == nil && n.innermost().Uses != nil }

// checkWith checks a stage's arguments.
func (c *checker) checkWith(node *Node, scope *expr.Shape) {
	path := node.path.Child("with")
	if node.Uses == nil && node.With != nil {
		c.invalidf(path, "it gives params to what the stage uses: add uses, or remove it")
	}
	checked := map[string]bool{}
	if callee := node.callee; callee != nil {
		what := "the template"
		if callee.key.Template == "" {
			what = "the workflow"
		}
		c.checkArguments(what, callee.signature, node.With, path, func(param v1alpha1.Param, value v1alpha1.Value, at *field.Path) {
			checked[param.Name] = true
			c.checkBoundValue(param, value, at, scope)
		})
	}
	for _, name := range slices.Sorted(maps.Keys(node.With)) {
		if !checked[name] {
			c.checkValue(node.With[name], "", path.Child(name), scope)
		}
	}
}

// recordCalls writes down what each stage calls, in the form that its Stage carries.
func (p *Plan) recordCalls() {
	for _, node := range p.Stages {
		for _, inner := range node.inlined {
			node.Origin.Calls = append(node.Origin.Calls, v1alpha1.TemplateCall{Params: inner.plan.Params, Work: inner.Work})
		}
		if node.nested != nil {
			node.Origin.Graph = &node.nested.key
		}
	}
}

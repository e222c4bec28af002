package compile

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Program is a set of Definitions that has been checked. It is immutable and may be shared.
type Program struct {
	Definitions
	// RunReads is what any of its expressions reads of `run`.
	RunReads expr.Reads

	// plans is keyed by the Workflow's name, which is empty for the outermost, and the template's.
	plans     map[v1alpha1.TemplateRef]*Plan
	planOrder []*Plan
}

// Plan returns the graph of a workflow or a template, or nil. The zero Uses is the outermost workflow.
func (p *Program) Plan(graph v1alpha1.TemplateRef) *Plan { return p.plans[graph] }

// ConfigMapKeys returns the ConfigMap keys that a run of a plan may read, if it gives these params.
func (p *Program) ConfigMapKeys(entry *Plan, given v1alpha1.Values) (keys []v1alpha1.KeyRef) {
	reached, listed := map[*Plan]bool{}, map[v1alpha1.KeyRef]bool{}
	list := func(params []v1alpha1.Param, given v1alpha1.Values) {
		for _, param := range params {
			if param.ValueFrom == nil {
				continue
			}
			if _, found := given[param.Name]; !found && !listed[param.ValueFrom.ConfigMapKeyRef] {
				keys, listed[param.ValueFrom.ConfigMapKeyRef] = append(keys, param.ValueFrom.ConfigMapKeyRef), true
			}
		}
	}
	var call func(plan, caller *Plan, given v1alpha1.Values)
	call = func(plan, caller *Plan, given v1alpha1.Values) {
		list(plan.Params, given)
		if library := findLibrary(plan, caller); library != nil {
			list(library.libraryDefaults.params, nil)
		}
		if reached[plan] {
			return
		}
		reached[plan] = true
		for _, node := range plan.Stages {
			if node.callee != nil {
				call(node.callee, plan, node.With)
			}
		}
	}
	call(entry, &Plan{key: standaloneKey}, given)
	return keys
}

// Plan is the graph of a workflow or a template.
type Plan struct {
	Params []v1alpha1.Param
	// Stages is in the order declared; Order has each stage after all that it needs. In both, those
	// of `finally` come last.
	Stages, SortedStages []*Node
	// IsSingleStage is true of a template with one workload. That is the plan's only stage, and the plan
	// has its outputs.
	IsSingleStage bool
	Outputs       []v1alpha1.WorkflowOutput
	// OutputReads is what the outputs read, and DefaultsReads what the defaults do.
	OutputReads, DefaultsReads expr.Reads

	Parallelism *intstr.IntOrString
	FailFast    bool
	Timeout     v1alpha1.Duration
	Locks       []v1alpha1.Lock
	// Defaults, PodGC, TTL and ArchiveLogs are set only on a whole workflow.
	Defaults    *v1alpha1.Defaults
	PodGC       v1alpha1.PodGC
	TTL         *v1alpha1.TTL
	ArchiveLogs *bool
	// Volumes and Claims are too: a template has those of the run that it is in.
	Volumes []corev1.Volume
	Claims  []v1alpha1.VolumeClaim

	key    v1alpha1.TemplateRef
	path   *field.Path
	byName map[string]*Node
	shapes planShapes
	// signature indexes Params, and outputTypes holds the types that a template's Outputs declare.
	signature   signature
	outputTypes map[string]v1alpha1.ValueType
	// allowFailure is a template's, for the stages that use it.
	allowFailure bool
	// workflow is set on a template, and is the workflow that has it. library is set on a workflow.
	workflow        *Plan
	libraryDefaults libraryDefaults
}

// Stage returns the stage of that name, or nil.
func (p *Plan) Stage(name string) *Node { return p.byName[name] }

func (p *Plan) stageNames() []string { return slices.Collect(maps.Keys(p.byName)) }

// Node is one stage of a Plan.
type Node struct {
	// StageDefinition is as written, except that its outputs include the built-in ones that are
	// read, each has its type where that is known, and a template's allowFailure counts.
	v1alpha1.StageDefinition
	// Index is the position in Plan.Stages.
	Index int
	// IsFinally is true of a stage of `finally`.
	IsFinally bool
	// Dependencies holds the needs, declared and implied.
	Dependencies []*Node
	// Reads is what the stage's expressions read.
	Reads expr.Reads
	// Origin says what the stage calls, and what is read of it if it is a loop.
	Origin v1alpha1.StageOrigin
	// HasLoop is true if the stage, or a template that it calls, has a loop.
	HasLoop bool

	plan *Plan
	path *field.Path
	// callee is what `uses` names. It is nil if that is not known.
	callee *Plan
	// inlined holds the templates that run within the stage's own Stage, and nested the graph, if
	// any, that does not.
	inlined   []*Node
	nested    *Plan
	shapes    nodeShapes
	keepsBody bool
}

// InnermostWork returns the work that has the stage's workload: its own, or that of the last template.
func (n *Node) InnermostWork() *v1alpha1.Work {
	if calls := n.Origin.Calls; len(calls) > 0 {
		return &calls[len(calls)-1].Work
	}
	return &n.Work
}

// DeclaredOutputs returns the outputs that the stage, or what it uses, declares. Of a graph's, it has only
// the names and defaults.
func (n *Node) DeclaredOutputs() []v1alpha1.Output {
	switch {
	case n.nested == nil:
		return n.InnermostWork().Outputs
	case n.nested.IsSingleStage:
		return n.nested.Stages[0].InnermostWork().Outputs
	}
	declared := make([]v1alpha1.Output, len(n.nested.Outputs))
	for i, output := range n.nested.Outputs {
		declared[i] = v1alpha1.Output{Name: output.Name, Default: output.Default}
	}
	return declared
}

// OutputTypes returns the types that JSON does not keep, by the name of the stage's output: `number`, since 1.0
// is stored as 1, and `artifact`, since a list of them may be empty. For a loop, the type is that of the entries.
func (n *Node) OutputTypes() map[string]v1alpha1.ValueType {
	shapes := n.shapes.outputs
	if n.shapes.loop != nil {
		shapes = n.shapes.loop.itemOutputs
	}
	types := map[string]v1alpha1.ValueType{}
	for name, shape := range shapes {
		if shape.ContainsArtifacts() {
			types[name] = v1alpha1.TypeArtifact
		} else if shape.Type() == v1alpha1.TypeNumber {
			types[name] = v1alpha1.TypeNumber
		}
	}
	return types
}

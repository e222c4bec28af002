package compile

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
)

// Program is the result of compiling some Definitions. It is immutable, so goroutines may share it.
type Program struct {
	Definitions
	// RunReads lists what any of the program's expressions read of `run`.
	RunReads expr.Reads

	// plans holds every plan by its key.
	plans map[v1alpha1.TemplateRef]*Plan
	// planOrder holds the plans in a fixed order: the outermost workflow and its templates, and then each used
	// Workflow, by name, with its templates.
	planOrder []*Plan
}

// Plan returns the plan of a workflow or a template, or nil if there is none. An empty Workflow in the key means the
// outermost workflow, and an empty Template means the workflow itself. So the zero key gives the plan to run.
func (p *Program) Plan(key v1alpha1.TemplateRef) *Plan { return p.plans[key] }

// rebasePath returns the path of a field of the outermost workflow, given where that workflow is in its object.
// A cached program may have been compiled under another path.
func (p *Program) rebasePath(compiled, workflowPath *field.Path) *field.Path {
	return extendPath(workflowPath, strings.TrimPrefix(compiled.String(), p.Plan(v1alpha1.TemplateRef{}).path.String()))
}

// ConfigMapKeys returns the ConfigMap keys that a run of entry may need for its `valueFrom` params, including those of
// the templates that it calls. A param that gets an argument needs no key.
func (p *Program) ConfigMapKeys(entry *Plan, arguments v1alpha1.Values) []v1alpha1.KeyRef {
	var keys []v1alpha1.KeyRef
	isListed := map[v1alpha1.KeyRef]bool{}
	addKeys := func(params []v1alpha1.Param, arguments v1alpha1.Values) {
		for _, param := range params {
			if _, hasArgument := arguments[param.Name]; hasArgument || param.ValueFrom == nil {
				continue
			}
			if key := param.ValueFrom.ConfigMapKeyRef; !isListed[key] {
				isListed[key] = true
				keys = append(keys, key)
			}
		}
	}
	isVisited := map[*Plan]bool{}
	var visitCall func(callee, caller *Plan, arguments v1alpha1.Values)
	visitCall = func(callee, caller *Plan, arguments v1alpha1.Values) {
		addKeys(callee.Params, arguments) // Each call may leave out different arguments.
		if library := findLibrary(callee, caller); library != nil {
			addKeys(library.libraryDefaults.params, nil)
		}
		if isVisited[callee] {
			return
		}
		isVisited[callee] = true
		for _, node := range callee.Stages {
			if node.callee != nil {
				visitCall(node.callee, callee, node.With)
			}
		}
	}
	visitCall(entry, newStandalonePlan(), arguments)
	return keys
}

// Plan is the compiled graph of one workflow or one template.
type Plan struct {
	Params []v1alpha1.Param
	// Stages holds the stages in the order in which they are declared, followed by those of `finally`.
	Stages []*Node
	// SortedStages holds the same stages, each after all its dependencies. Those of `finally` are still last.
	SortedStages []*Node
	// IsSingleStage is true for a template that has one workload instead of `stages`. That workload is the plan's only
	// stage, and its outputs are the plan's outputs.
	IsSingleStage bool
	Outputs       []v1alpha1.WorkflowOutput
	// OutputReads lists what Outputs read.
	OutputReads expr.Reads
	// DefaultsReads lists what Defaults read.
	DefaultsReads expr.Reads

	Parallelism *intstr.IntOrString
	FailFast    bool
	Timeout     v1alpha1.Duration
	Locks       []v1alpha1.Lock

	// The fields of this group are set only for a workflow. A template gets them from the run that it is in.
	Defaults    *v1alpha1.Defaults
	PodGC       v1alpha1.PodGC
	TTL         *v1alpha1.TTL
	ArchiveLogs *bool
	Volumes     []corev1.Volume
	Claims      []v1alpha1.VolumeClaim

	// key identifies the plan in its Program. See Program.Plan.
	key       v1alpha1.TemplateRef
	path      *field.Path
	byName    map[string]*Node
	shapes    planShapes
	signature signature

	// The fields of this group are set only for a template.
	// workflow is the plan of the workflow that defines the template.
	workflow *Plan
	// outputTypes holds the declared types of Outputs by name.
	outputTypes map[string]v1alpha1.ValueType
	// allowFailure applies to the stages that use the template.
	allowFailure bool

	// libraryDefaults is set only for a workflow.
	libraryDefaults libraryDefaults
}

// Stage returns the stage with a name, or nil if there is none.
func (p *Plan) Stage(name string) *Node { return p.byName[name] }

func (p *Plan) stageNames() []string { return slices.Collect(maps.Keys(p.byName)) }

func (p *Plan) isTemplate() bool { return p.key.Template != "" }

// setOnlyStage makes node the one stage of a single-stage template.
func (p *Plan) setOnlyStage(node *Node) {
	p.IsSingleStage = true
	p.Stages = []*Node{node}
	p.byName = map[string]*Node{node.Name: node}
}

// reachablePlans returns p and every plan that it calls, directly or indirectly, in breadth-first order.
func (p *Plan) reachablePlans() []*Plan {
	plans := []*Plan{p}
	isListed := map[*Plan]bool{p: true}
	for i := 0; i < len(plans); i++ {
		for _, node := range plans[i].Stages {
			if node.callee != nil && !isListed[node.callee] {
				isListed[node.callee] = true
				plans = append(plans, node.callee)
			}
		}
	}
	return plans
}

// Node is one stage of a Plan.
type Node struct {
	// StageDefinition is the stage as it was written, with three changes. Its outputs include the built-in ones that
	// something reads. Each output has its type filled in, if that is known. AllowFailure includes its template's.
	v1alpha1.StageDefinition
	// Index is the stage's position in Plan.Stages.
	Index int
	// IsFinally is true for a stage in `finally`.
	IsFinally bool
	// Dependencies holds the stages that this one lists in `needs`, and those that it reads.
	Dependencies []*Node
	// Reads lists what the stage's expressions read.
	Reads expr.Reads
	// Origin is the start of the `spec.origin` of the stage's Stage. It says which templates the stage calls, and which
	// of its outputs are read.
	Origin v1alpha1.StageOrigin
	// HasLoop is true if the stage, or a template inlined in it, is a loop.
	HasLoop bool

	plan *Plan
	path *field.Path
	// callee is the plan that `uses` names. It is nil if there is no `uses`, or if that plan is not known.
	callee *Plan
	// inlined holds the single-stage templates that run inside this stage's Stage, outermost first.
	inlined []*Node
	// nested is the plan that the stage, or its last inlined template, runs as a nested run. It may be nil.
	nested *Plan
	shapes nodeShapes
	// finallyExpressions holds the expressions of a stage in `finally`.
	finallyExpressions []placedExpression
	// keepsBody is true once keepBody has been called, which ends the recursion in a recursive template.
	keepsBody bool
}

// withInlined returns the stage followed by its inlined templates.
func (n *Node) withInlined() []*Node { return append([]*Node{n}, n.inlined...) }

// innermost returns the last inlined template, or the stage itself if it has none.
func (n *Node) innermost() *Node {
	if len(n.inlined) == 0 {
		return n
	}
	return n.inlined[len(n.inlined)-1]
}

// runsPod reports whether the stage's Stage runs a pod itself, and not in a nested run.
func (n *Node) runsPod() bool { return kinds.IsPod(&n.innermost().Work) }

// usesUnknown reports whether the stage's chain of `uses` ends in a template or a Workflow that was not found.
func (n *Node) usesUnknown() bool { return n.nested == nil && n.innermost().Uses != nil }

// mayInlineUnknown reports whether an unknown template may turn out to be inlined in the stage. The checks that depend
// on the stage's workload have to wait then. A standalone Stage never inlines anything.
func (n *Node) mayInlineUnknown() bool { return n.usesUnknown() && !n.isStandalone() }

// InnermostWork returns the work that has the stage's workload: that of its last inlined template, or else its own.
// Unlike innermost, it returns the stage's own copy in Origin, so it works only on a finished Program.
func (n *Node) InnermostWork() *v1alpha1.Work {
	if calls := n.Origin.Calls; len(calls) > 0 {
		return &calls[len(calls)-1].Work
	}
	return &n.Work
}

// DeclaredOutputs returns the outputs that the stage declares, or that its callee does. For a callee with `stages`,
// each output has only its name and its default.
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

// OutputTypes returns the types of the stage's outputs that cannot be recovered from JSON. Those are `number`, because
// 1.0 is stored as 1, and `artifact`, because a list of them may be empty. For a loop, it is the type of the entries.
func (n *Node) OutputTypes() map[string]v1alpha1.ValueType {
	types := map[string]v1alpha1.ValueType{}
	for name, shape := range n.outputShapes() {
		if shape.ContainsArtifacts() {
			types[name] = v1alpha1.TypeArtifact
		} else if shape.Type() == v1alpha1.TypeNumber {
			types[name] = v1alpha1.TypeNumber
		}
	}
	return types
}

// OutputType returns the type of one output, or "" if that is not known. For a loop, it is the type of the entries.
func (n *Node) OutputType(name string) v1alpha1.ValueType {
	if shape := n.outputShapes()[name]; shape != nil {
		return shape.Type()
	}
	return ""
}

func (n *Node) outputShapes() map[string]*expr.Shape {
	if n.shapes.loop != nil {
		return n.shapes.loop.itemOutputs
	}
	return n.shapes.outputs
}

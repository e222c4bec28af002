// Package compile decides whether a spec is sound, and turns a workflow into the checked graph that
// a run follows. Admission, `windlass lint` and the reconcilers all call it. It reports every
// mistake that it finds, each with its field path and the fix.
package compile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/outputs"
)

// Limits on a workflow.
const (
	MaxStages = 2000
	// MaxSpecSize leaves room, in an object of 1.5 MiB, for the metadata and the status.
	MaxSpecSize = 1 << 20
)

// Plan is a workflow that has been checked. It is immutable and may be shared.
type Plan struct {
	Spec *v1alpha1.WorkflowSpec
	// Stages is in the order declared; Order has each stage after all that it needs.
	Stages, Order []*Node
	// OutputReads is what the workflow's outputs read; Reads is what any of its expressions does.
	OutputReads, Reads []expr.Path

	byName map[string]*Node
	// defaultReads is what each param's default reads.
	defaultReads [][]expr.Path
}

// Node is one stage of a Plan.
type Node struct {
	// StageDefinition is as written, except that its outputs include the built-in ones that are
	// read, and each has its type where that is known.
	v1alpha1.StageDefinition
	// Index is the position in Plan.Stages.
	Index int
	// Requires holds the needs, declared and implied.
	Requires []*Node
	// Reads is what the stage's expressions read.
	Reads []expr.Path

	path *field.Path
}

// Stage returns the stage of that name, or nil.
func (p *Plan) Stage(name string) *Node { return p.byName[name] }

// Encode returns a spec as JSON, with the hash that identifies it.
func Encode(spec *v1alpha1.WorkflowSpec) (data []byte, hash string) {
	data, _ = json.Marshal(spec) // a decoded spec always encodes
	sum := sha256.Sum256(data)
	return data, hex.EncodeToString(sum[:])
}

// Workflow checks a workflow's spec. The plan is nil if there are errors.
func Workflow(spec *v1alpha1.WorkflowSpec, path *field.Path) (*Plan, field.ErrorList) {
	if len(spec.Stages) > MaxStages {
		return nil, field.ErrorList{field.TooMany(path.Child("stages"), len(spec.Stages), MaxStages)}
	}
	if errs := checkSize(spec, path); errs != nil {
		return nil, errs
	}
	plan := &Plan{Spec: spec.DeepCopy(), byName: map[string]*Node{}}
	c := &checker{}
	params := c.params(plan, path.Child("params"))
	plan.Reads = slices.Concat(plan.defaultReads...)
	c.declareStages(plan, path.Child("stages"))
	scope := newStageShapes(plan, params).scope

	for _, node := range plan.Stages {
		c.work(&node.Work, node.path, scope)
		node.Reads = c.takeReads()
		plan.Reads = append(plan.Reads, node.Reads...)
		c.link(plan, node)
		c.reachableWhen(plan, node)
	}
	plan.Order = c.sort(plan.Stages)
	c.workflowOutputs(plan.Spec.Outputs, path.Child("outputs"), scope)
	plan.OutputReads = c.takeReads()
	plan.Reads = compact(append(plan.Reads, plan.OutputReads...))
	c.triggers(plan.Spec, params, path.Child("triggers"))
	if len(c.errs) > 0 {
		return nil, c.errs
	}
	plan.keepReadBodies()
	return plan, nil
}

func checkSize[Spec any](spec *Spec, path *field.Path) field.ErrorList {
	if data, _ := json.Marshal(spec); len(data) > MaxSpecSize {
		return field.ErrorList{invalid(path, fmt.Sprintf("%d bytes is over the limit of 1 MiB: move long scripts into images", len(data)))}
	}
	return nil
}

func (c *checker) declareStages(plan *Plan, path *field.Path) {
	if len(plan.Spec.Stages) == 0 {
		c.required(path, "add at least one stage")
	}
	seen := nameSet{}
	for i, definition := range plan.Spec.Stages {
		node := &Node{StageDefinition: *definition.DeepCopy(), Index: i, path: path.Index(i)}
		plan.Stages = append(plan.Stages, node)
		c.label(definition.Name, node.path.Child("name"))
		if c.unique(seen, definition.Name, node.path.Child("name")) {
			plan.byName[node.Name] = node
		}
	}
}

// keepReadBodies declares the built-in output `body` of each call whose body is read. The others
// do not store it.
func (p *Plan) keepReadBodies() {
	for _, read := range p.Reads {
		if read[0] != "stages" || !read.Covers("stages", read[1], "outputs", outputs.Body) {
			continue
		}
		if node := p.byName[read[1]]; node.HTTP != nil && node.Output(outputs.Body) == nil {
			node.Outputs = append(node.Outputs, v1alpha1.Output{Name: outputs.Body, Type: v1alpha1.TypeString})
		}
	}
}

// Output returns the stage's declared output of that name, or nil.
func (n *Node) Output(name string) *v1alpha1.Output {
	if i := slices.IndexFunc(n.Outputs, func(o v1alpha1.Output) bool { return o.Name == name }); i >= 0 {
		return &n.Outputs[i]
	}
	return nil
}

func (p *Plan) stageNames() []string { return slices.Collect(maps.Keys(p.byName)) }

func compact(paths []expr.Path) []expr.Path {
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

package runtree

import (
	"cmp"
	"fmt"
	"iter"
	"path"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/workload/nested"
)

// Node is the outermost run (the root), a stage, or an item of a loop. A nested run has no node of its own: its stages
// are the children of the stage or item that started it. Children are built on demand, so a long loop costs nothing
// until its items are read.
type Node struct {
	// Name is the name of the run or the stage. For an item it is #INDEX.
	Name string
	// Path leads from the root to the node, as in deploy#2/push. It is empty for the root.
	Path string
	// State has an empty phase for a stage that has no Stage object and that the run's status does not mention.
	v1alpha1.State
	// Definition is the compiled stage. It is nil for the root, for an item, and if the snapshot has no Program.
	Definition *compile.Node
	// Stage is the stage's object, or for an item that of its loop. It is nil for the root and for a stage that has
	// not started.
	Stage *v1alpha1.Stage
	// Execution is the status of the stage or the item. It is nil if Stage is.
	Execution *v1alpha1.ExecutionStatus
	// Index is set only for an item.
	Index *int32
	// ItemLabel is the value of an item, shortened. For a stage, it is that of the innermost item around it. It may be
	// empty: see v1alpha1.ItemStatus.
	ItemLabel string
	// Loop is set on a loop once the number of its items is known.
	Loop *v1alpha1.LoopStatus
	// Run is the outermost run for the root, and the latest nested run for a stage or an item that has one.
	Run *v1alpha1.WorkflowRun
	// StatusOwner is the object whose status contains Execution: Stage, or for an item of a long loop a shard.
	StatusOwner *v1alpha1.Stage
	// CurrentAttempt is set only on the node of an earlier attempt at a nested run, such as deploy@1. It is the node
	// of the stage or the item itself.
	CurrentAttempt *Node

	snapshot *Snapshot
}

// Root returns the node of the outermost run.
func (s *Snapshot) Root() *Node {
	return &Node{Name: s.Run.Name, State: history.StateOf(s.Run), Run: s.Run, snapshot: s}
}

// IsRoot reports whether the node is the outermost run.
func (n *Node) IsRoot() bool { return n.Path == "" }

// Children yields the items of a loop that have begun, or the stages of a run in the order of their declaration.
// Of a huge loop it may yield only some items: see HasAllItems.
func (n *Node) Children() iter.Seq[*Node] {
	switch {
	case n.Loop != nil:
		return n.yieldItems
	case n.Run != nil:
		return n.yieldStages
	}
	return func(func(*Node) bool) {}
}

// All yields the node and then its descendants, depth first.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

// walk returns false once yield has asked to stop.
func (n *Node) walk(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for child := range n.Children() {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// Plan returns the compiled graph of the node's run. It returns nil if the node has no run, or the snapshot no Program.
func (n *Node) Plan() *compile.Plan {
	if n.Run == nil || n.snapshot.Program == nil {
		return nil
	}
	return nested.Plan(n.snapshot.Program, n.Run)
}

func (n *Node) yieldStages(yield func(*Node) bool) {
	plan := n.Plan()
	if plan == nil {
		for _, summary := range n.Run.Status.Stages {
			if !yield(n.newStageNode(summary.Name, summary.State, nil)) {
				return
			}
		}
		return
	}
	summaries := map[string]v1alpha1.State{}
	for _, summary := range dag.RecordedStages(plan, &n.Run.Status) {
		summaries[summary.Name] = summary.State
	}
	for _, definition := range plan.Stages {
		if !yield(n.newStageNode(definition.Name, summaries[definition.Name], definition)) {
			return
		}
	}
}

// newStageNode returns the node of one stage of n's run. The summary is what the run's status says about the stage.
func (n *Node) newStageNode(name string, summary v1alpha1.State, definition *compile.Node) *Node {
	child := &Node{
		Name:       name,
		Path:       path.Join(n.Path, name),
		State:      summary,
		Definition: definition,
		ItemLabel:  n.ItemLabel,
		snapshot:   n.snapshot,
	}
	round := &n.Run.Status.Round
	objectName := cmp.Or(round.Kept[name], names.Stage(n.Run.Name, n.Run.UID, name, round.Number))
	stage := n.snapshot.stages[objectName]
	if stage == nil {
		return child
	}
	child.Stage = stage
	child.StatusOwner = stage
	child.Loop = stage.Status.Loop
	child.setExecution(&stage.Status.ExecutionStatus)
	if summary.Phase.Ended() && !child.Phase.Ended() {
		// The run was read after the Stage, so the summary is the more recent.
		child.State = summary
	}
	return child
}

// setExecution takes the state of a stage or an item from its status, and finds its nested run.
func (n *Node) setExecution(execution *v1alpha1.ExecutionStatus) {
	n.Execution = execution
	n.State = execution.State
	n.Phase = cmp.Or(n.Phase, v1alpha1.PhasePending)
	if n.Loop == nil && n.Work().Uses != nil {
		n.Run = n.snapshot.nestedRuns[execution.Launch.Name]
	}
}

func (n *Node) yieldItems(yield func(*Node) bool) {
	statusOwners := []*v1alpha1.Stage{n.Stage}
	for number := range n.Loop.Shards {
		shardName := names.Shard(n.Stage.Name, n.Stage.UID, number*loop.ShardSize)
		if shard := n.snapshot.stages[shardName]; shard != nil {
			statusOwners = append(statusOwners, shard)
		}
	}
	for _, owner := range statusOwners {
		for i := range owner.Status.Items {
			if !yield(n.newItemNode(owner, &owner.Status.Items[i])) {
				return
			}
		}
	}
}

func (n *Node) newItemNode(statusOwner *v1alpha1.Stage, item *v1alpha1.ItemStatus) *Node {
	name := fmt.Sprintf("#%d", item.Index)
	child := &Node{
		Name:        name,
		Path:        n.Path + name,
		Stage:       n.Stage,
		Index:       &item.Index,
		ItemLabel:   item.Label,
		StatusOwner: statusOwner,
		snapshot:    n.snapshot,
	}
	child.setExecution(&item.ExecutionStatus)
	return child
}

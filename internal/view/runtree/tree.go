package runtree

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/workload/nested"
)

// Node is the outermost run, a stage, or an item of a loop. Its children are made when they are asked
// for, so a loop costs nothing until it is opened.
type Node struct {
	// Name is the run's or the stage's, or #INDEX.
	Name string
	// Path is the way from the root, as in deploy#2/push. The root's is empty.
	Path string
	// State has no phase for a stage that has no Stage, and of which the run's status says nothing.
	v1alpha1.State
	// Definition is a stage's, if the run's definitions are known.
	Definition *compile.Node
	// Stage is the stage's object, or that of an item's loop, and Record its execution or the item's.
	// Both are nil for the root and for a stage that has not started.
	Stage     *v1alpha1.Stage
	Execution *v1alpha1.ExecutionStatus
	// Index is an item's.
	Index *int32
	// Loop is set on a loop that has counted its items.
	Loop *v1alpha1.LoopStatus
	// Run is the root's, or the latest nested run of a stage or an item.
	Run *v1alpha1.WorkflowRun
	// StatusOwner has the record: Stage, or a shard of it.
	StatusOwner *v1alpha1.Stage
	// CurrentAttempt is set on the node of an earlier attempt at a nested run. It is the stage or the item itself.
	CurrentAttempt *Node

	snapshot *Snapshot
}

// Root returns the run's own node.
func (s *Snapshot) Root() *Node {
	return &Node{Name: s.Run.Name, State: history.StateOf(s.Run), Run: s.Run, snapshot: s}
}

// Children yields the stages of a run in the order declared, or the items of a loop that have begun.
func (n *Node) Children() iter.Seq[*Node] {
	switch {
	case n.Loop != nil:
		return n.items
	case n.Run != nil:
		return n.stages
	}
	return func(func(*Node) bool) {}
}

// All yields the node and then all that is beneath it, depth first.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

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

// Plan returns the graph of the node's run, or nil.
func (n *Node) Plan() *compile.Plan {
	if n.Run == nil || n.snapshot.Program == nil {
		return nil
	}
	return nested.Plan(n.snapshot.Program, n.Run)
}

func (n *Node) stages(yield func(*Node) bool) {
	plan := n.Plan()
	if plan == nil {
		for _, stage := range n.Run.Status.Stages {
			if !yield(n.stage(stage.Name, stage.State, nil)) {
				return
			}
		}
		return
	}
	summaries := map[string]v1alpha1.State{}
	for _, stage := range dag.RecordedStages(plan, &n.Run.Status) {
		summaries[stage.Name] = stage.State
	}
	for _, definition := range plan.Stages {
		if !yield(n.stage(definition.Name, summaries[definition.Name], definition)) {
			return
		}
	}
}

func (n *Node) stage(name string, summary v1alpha1.State, definition *compile.Node) *Node {
	round := &n.Run.Status.Round
	child := &Node{Name: name, Path: path.Join(n.Path, name), State: summary, Definition: definition, snapshot: n.snapshot}
	stage := n.snapshot.stages[cmp.Or(round.Kept[name], names.Stage(n.Run.Name, n.Run.UID, name, round.Number))]
	if stage == nil {
		return child
	}
	child.Stage, child.StatusOwner, child.Loop = stage, stage, stage.Status.Loop
	child.follow(&stage.Status.ExecutionStatus)
	if summary.Phase.Ended() && !child.Phase.Ended() { // the run was read after its Stage
		child.State = summary
	}
	return child
}

func (n *Node) follow(record *v1alpha1.ExecutionStatus) {
	n.Execution, n.State = record, record.State
	n.Phase = cmp.Or(n.Phase, v1alpha1.PhasePending)
	if n.Loop == nil && n.Work().Uses != nil {
		n.Run = n.snapshot.runs[record.Launch.Name]
	}
}

func (n *Node) items(yield func(*Node) bool) {
	holders := []*v1alpha1.Stage{n.Stage}
	for number := range n.Loop.Shards {
		if shard := n.snapshot.stages[names.Shard(n.Stage.Name, n.Stage.UID, number*loop.ShardSize)]; shard != nil {
			holders = append(holders, shard)
		}
	}
	for _, holder := range holders {
		for i := range holder.Status.Items {
			item := &holder.Status.Items[i]
			name := fmt.Sprintf("#%d", item.Index)
			child := &Node{Name: name, Path: n.Path + name, Stage: n.Stage, Index: &item.Index, snapshot: n.snapshot, StatusOwner: holder}
			if child.follow(&item.ExecutionStatus); !yield(child) {
				return
			}
		}
	}
}

// Work returns what a stage or an item comes down to. It is empty if that is not known.
func (n *Node) Work() *v1alpha1.Work {
	switch {
	case n.Stage != nil:
		return WorkOf(n.Stage)
	case n.Definition != nil:
		return n.Definition.InnermostWork()
	}
	return &v1alpha1.Work{}
}

// WorkOf returns the work that a Stage comes down to, through the templates that it uses.
func WorkOf(stage *v1alpha1.Stage) *v1alpha1.Work {
	if calls := stage.Spec.Origin.Calls; len(calls) > 0 {
		return &calls[len(calls)-1].Work
	}
	return &stage.Spec.Work
}

// Failed reports whether the node is Failed or Error.
func (n *Node) Failed() bool {
	return n.Phase == v1alpha1.PhaseFailed || n.Phase == v1alpha1.PhaseError
}

// AllowsFailure reports whether the node is a stage whose failure does not fail its run.
func (n *Node) AllowsFailure() bool { return n.Definition != nil && n.Definition.AllowFailure }

// AwaitsApproval reports whether the node is an approval that waits for its answer.
func (n *Node) AwaitsApproval() bool {
	return n.Stage != nil && n.Work().Approval != nil && n.Phase == v1alpha1.PhaseWaiting && n.Stage.Spec.Result == nil
}

// Duration returns how long the node has been under way, and false if it has not begun.
func (n *Node) Duration(now time.Time) (time.Duration, bool) {
	if n.Path == "" {
		return RunDuration(n.Run, now)
	}
	if n.Execution == nil || n.Execution.StartedAt == nil {
		return 0, false
	}
	if n.Execution.FinishedAt != nil {
		now = n.Execution.FinishedAt.Time
	}
	return max(0, now.Sub(n.Execution.StartedAt.Time)), true
}

// StartTime returns when a stage or an item did, or the zero time.
func (n *Node) StartTime() time.Time {
	if n.Execution == nil || n.Execution.StartedAt == nil {
		return time.Time{}
	}
	return n.Execution.StartedAt.Time
}

// RunDuration is Took for a run, in whole seconds, as its times are.
func RunDuration(run *v1alpha1.WorkflowRun, now time.Time) (time.Duration, bool) {
	if run.Status.StartedAt == nil {
		return 0, false
	}
	if run.Status.FinishedAt != nil {
		now = run.Status.FinishedAt.Time
	}
	return max(0, now.Sub(run.Status.StartedAt.Time)).Truncate(time.Second), true
}

// PodNames names the pod of each launch of a stage or an item, oldest first, whether or not it still exists.
func (n *Node) PodNames() (pods []string) {
	if n.Execution == nil || n.Loop != nil || !kinds.IsPod(n.Work()) {
		return nil
	}
	launch := n.Execution.Launch
	for number := range launch.Number {
		pods = append(pods, n.podName(number))
	}
	if launch.Name != "" {
		pods = append(pods, launch.Name)
	}
	return pods
}

func (n *Node) podName(number int32) string {
	if n.Index == nil {
		return names.Launch(n.StatusOwner.Name, n.StatusOwner.UID, number)
	}
	// An item that a rerun has kept has the pods of an earlier Stage.
	if last := n.Execution.Launch; last.Name != "" && last.Name != names.ItemLaunch(n.StatusOwner.Name, n.StatusOwner.UID, *n.Index, last.Number) {
		return last.Name[:len(last.Name)-len(fmt.Sprint(last.Number))] + fmt.Sprint(number)
	}
	return names.ItemLaunch(n.StatusOwner.Name, n.StatusOwner.UID, *n.Index, number)
}

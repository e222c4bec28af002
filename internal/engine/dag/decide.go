// Package dag decides the course of a run: which stages start, which are skipped, omitted or
// cancelled, and how the run ends. It has no client and no clock, and the same facts always give
// the same decision.
package dag

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// Input is all that a decision depends on.
type Input struct {
	Plan   *compile.Plan
	Params map[string]v1alpha1.TypedValue
	Run    *v1alpha1.RunVariables
	// Workflow names the Workflow that the run is of. It is empty for an inline workflow and for a nested run.
	Workflow string
	// Inherited is what the run hands down to its Stages, and Lookups what params read from ConfigMaps.
	Inherited v1alpha1.InheritedSettings
	Lookups   map[string]string
	// ValueStore has the large values.
	ValueStore expr.ValueStore
	Targets    []string
	Controls   v1alpha1.RunControls

	// Round and Recorded, the summary, are from the run's status.
	Round    v1alpha1.RoundStatus
	Recorded []v1alpha1.StageSummary
	// Seen names the stages whose Stage has been seen in this round. The summary may not say so yet.
	Seen sets.Set[string]
	// Stage returns the Stage that stands for a stage in this round, or nil.
	Stage func(name string) *v1alpha1.Stage

	StartedAt, Now time.Time
}

// ReadyAt returns when the last of a stage's needs ended. It is zero unless there are some, and each has a Stage that has.
func (in *Input) ReadyAt(node *compile.Node) (last time.Time) {
	for _, need := range node.Dependencies {
		stage := in.Stage(need.Name)
		if node.IsFinally || stage == nil || stage.Status.FinishedAt == nil {
			return time.Time{}
		}
		if stage.Status.FinishedAt.After(last) {
			last = stage.Status.FinishedAt.Time
		}
	}
	return last
}

// Decision is where a run stands, and what is to be done for it.
type Decision struct {
	// Absent names the stages whose fate rests on their having no Stage. The decision stands only
	// if the API server confirms that.
	Absent []string
	// Round must be written down, if it has changed, before anything is started or ordered.
	Round v1alpha1.RoundStatus
	// Start holds the Stages to make, and Orders those that have yet to be told something.
	Start          []ReadyStage
	ControlUpdates []ControlUpdate

	// Stages has the state of every stage, in the order declared.
	Stages []v1alpha1.StageSummary
	// State is the run's own.
	State v1alpha1.State
	// Outputs is set once the run has ended.
	Outputs v1alpha1.Values
}

// ReadyStage is a stage that is ready.
type ReadyStage struct {
	*compile.Node
	Spec v1alpha1.StageSpec
}

// ControlUpdate is what a Stage is to be told.
type ControlUpdate struct {
	Stage *v1alpha1.Stage
	v1alpha1.RunControls
}

// result is what is known of one stage.
type result struct {
	v1alpha1.Outcome
	outputs v1alpha1.Values
	// stage is nil if it has no Stage.
	stage *v1alpha1.Stage
}

type walk struct {
	in Input
	Decision
	recorded map[string]v1alpha1.State
	results  []result
	// main and final are the two graphs, each with a stage after all that it needs.
	main, final []*compile.Node
	// targeted is nil if all stages are.
	targeted []bool
}

// Decide works out a run's state from its Stages. A stage that is skipped or omitted has no Stage:
// that follows anew each time from facts that no longer change.
func Decide(in Input) Decision {
	w := newWalk(in)
	w.resolveAll(w.main)
	if why := w.interruption(); why != nil {
		in.Round.Interruption = why
		w = newWalk(in)
		w.resolveAll(w.main)
	}
	if w.ended(w.main) && len(w.final) > 0 {
		if w.Round.Ending == nil {
			w.Round.Ending = w.ending()
		}
		w.resolveAll(w.final)
	}
	for _, node := range in.Plan.Stages {
		w.Stages = append(w.Stages, v1alpha1.StageSummary{Name: node.Name, State: w.results[node.Index].State})
	}
	w.conclude()
	w.State.Message = names.TruncateMiddle(w.State.Message, names.MaxMessageBytes)
	return w.Decision
}

func newWalk(in Input) *walk {
	w := &walk{in: in, recorded: map[string]v1alpha1.State{}, results: slices.Repeat([]result{pending}, len(in.Plan.Stages))}
	w.Round = in.Round
	for _, summary := range in.Recorded {
		w.recorded[summary.Name] = summary.State
	}
	order := in.Plan.SortedStages
	if w.main = order; order[len(order)-1].IsFinally {
		first := slices.IndexFunc(order, func(node *compile.Node) bool { return node.IsFinally })
		w.main, w.final = order[:first], order[first:]
	}
	if len(in.Targets) > 0 {
		w.targeted = make([]bool, len(order))
		for _, node := range slices.Backward(w.main) {
			if w.targeted[node.Index] = w.targeted[node.Index] || slices.Contains(in.Targets, node.Name); w.targeted[node.Index] {
				for _, need := range node.Dependencies {
					w.targeted[need.Index] = true
				}
			}
		}
	}
	return w
}

func (w *walk) resolveAll(graph []*compile.Node) {
	for _, node := range graph {
		w.results[node.Index] = w.resolve(node)
	}
	w.dismiss(graph)
}

func (w *walk) ended(graph []*compile.Node) bool {
	return !slices.ContainsFunc(graph, func(node *compile.Node) bool { return !w.results[node.Index].Phase.Ended() })
}

// Cancelled is the state of a run that was told to end.
var Cancelled = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonCancelled, Message: "the run was cancelled"}

// interruption returns the reason, if there is a new one, to cancel the stages that are left.
func (w *walk) interruption() *v1alpha1.State {
	switch deadline := w.Round.Deadline; {
	case w.Round.Interruption != nil || w.ended(w.main):
		return nil
	case w.in.Controls.Cancel != "":
		return new(Cancelled)
	case deadline != nil && !w.in.Now.Before(deadline.Time):
		return &v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonTimedOut, Message: fmt.Sprintf(
			"the run timed out after %s", deadline.Sub(w.in.StartedAt).Round(time.Millisecond))}
	case w.in.Plan.FailFast:
		return w.failure(w.main, failed, errored)
	}
	return nil
}

// ending is what `finally` is told of the stages before it.
func (w *walk) ending() *v1alpha1.GraphOutcome {
	const maxFailures = 100
	ending := &v1alpha1.GraphOutcome{Phase: w.mainOutcome().Phase, Duration: metav1.Duration{Duration: w.in.Now.Sub(w.in.StartedAt).Round(time.Millisecond)}}
	for _, node := range w.main {
		known := w.results[node.Index]
		if (known.Phase == v1alpha1.PhaseFailed || known.Phase == v1alpha1.PhaseError) && !w.met(node) && len(ending.Failures) < maxFailures {
			ending.Failures = append(ending.Failures, v1alpha1.StageFailure{Stage: node.Name, Phase: known.Phase, Message: names.TruncateMiddle(known.Message, maxSummaryMessage)})
		}
	}
	return ending
}

// orders returns what a stage is to obey. Work that is being ended is not suspended, or it would
// never end.
func (w *walk) orders(node *compile.Node) v1alpha1.RunControls {
	given := w.in.Controls
	orders := v1alpha1.RunControls{Suspend: given.Suspend && given.Cancel == "" && w.Round.Interruption == nil}
	switch {
	case w.Round.Interruption == nil && !node.IsFinally: // stages are cut short only once the run knows why
	case given.Cancel == v1alpha1.CancelTerminate:
		orders.Cancel = v1alpha1.CancelTerminate
	case !node.IsFinally:
		orders.Cancel = v1alpha1.CancelStop
	}
	return orders
}

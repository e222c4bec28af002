package dag

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// Input is everything that a decision depends on.
type Input struct {
	// Plan is the compiled graph that the run follows.
	Plan *compile.Plan
	// Params and Run are what expressions read as `params` and `run`.
	Params map[string]v1alpha1.TypedValue
	Run    *v1alpha1.RunVariables
	// Workflow names the run's Workflow. It is empty for an inline workflow and for a nested run.
	Workflow string
	// Inherited holds the settings that the run passes down to its Stages.
	Inherited v1alpha1.InheritedSettings
	// Lookups holds the values that params have read from ConfigMaps.
	Lookups map[string]string
	// ValueStore loads and saves the values that are too large for a status.
	ValueStore expr.ValueStore
	// Targets limits the run to these stages and the stages that they need. If it is empty, all stages run.
	Targets []string
	// Controls says whether the run is suspended or cancelled.
	Controls v1alpha1.RunControls
	// CancelCause says who or what has set Controls.Cancel, if that is known. See CancelledState.
	CancelCause string

	// Round is the current round, as the run's status has it.
	Round v1alpha1.RoundStatus
	// Recorded holds the states of the stages, as the run's status has them.
	Recorded []v1alpha1.StageSummary
	// Seen names the stages whose Stage the reconciler has seen in this round. Recorded can lag behind it.
	Seen sets.Set[string]
	// Stage returns the Stage of a stage in this round, or nil if there is none.
	Stage func(name string) *v1alpha1.Stage

	// StartedAt is when this round began.
	StartedAt time.Time
	Now       time.Time
}

// ReadyAt returns when the last of a stage's dependencies ended. It returns the zero time if that is not known: for a
// `finally` stage, a stage without dependencies, or a stage with a dependency that has no finished Stage.
func (in *Input) ReadyAt(node *compile.Node) time.Time {
	var latest time.Time
	for _, dependency := range node.Dependencies {
		stage := in.Stage(dependency.Name)
		if node.IsFinally || stage == nil || stage.Status.FinishedAt == nil {
			return time.Time{}
		}
		if stage.Status.FinishedAt.After(latest) {
			latest = stage.Status.FinishedAt.Time
		}
	}
	return latest
}

// Decision is the state of a run, and what the reconciler must do for it.
type Decision struct {
	// Absent names the stages whose state assumes that they have no Stage. The cache can lag, so the reconciler must
	// confirm that with the API server before it acts on the decision.
	Absent []string
	// Round must be stored, if it has changed, before any Stage is created or updated.
	Round v1alpha1.RoundStatus
	// Start holds the Stages to create.
	Start []ReadyStage
	// ControlUpdates holds the Stages to suspend, resume or cancel.
	ControlUpdates []ControlUpdate

	// Stages has the state of every stage, in the order in which the workflow declares them.
	Stages []v1alpha1.StageSummary
	// State is the state of the run itself.
	State v1alpha1.State
	// Outputs is set once the run has ended.
	Outputs v1alpha1.Values
}

// ReadyStage is a stage that can start, with the spec of the Stage to create for it.
type ReadyStage struct {
	*compile.Node
	Spec v1alpha1.StageSpec
}

// ControlUpdate is a Stage, and the run controls that it should have.
type ControlUpdate struct {
	Stage *v1alpha1.Stage
	v1alpha1.RunControls
}

// Decide works out the state of a run from its Stages. Stages that are skipped or omitted are worked out again on
// every call. That is safe, because their states follow from results that do not change any more.
func Decide(in Input) Decision {
	w := newWalk(in)
	w.resolveAll(w.mainStages)

	// An interruption changes what happens to every unfinished stage, so the walk starts again.
	if interruption := w.newInterruption(); interruption != nil {
		in.Round.Interruption = interruption
		w = newWalk(in)
		w.resolveAll(w.mainStages)
	}

	if w.allEnded(w.mainStages) && len(w.finallyStages) > 0 {
		if w.Round.Ending == nil {
			w.Round.Ending = w.outcomeForFinally()
		}
		w.resolveAll(w.finallyStages)
	}

	for _, node := range in.Plan.Stages {
		w.Stages = append(w.Stages, v1alpha1.StageSummary{Name: node.Name, State: w.results[node.Index].State})
	}
	w.State, w.Outputs = w.runState()
	w.State.Message = names.TruncateMiddle(w.State.Message, names.MaxMessageBytes)
	return w.Decision
}

// walk visits the stages of a run in dependency order, and builds a Decision.
type walk struct {
	Decision
	in Input
	// mainStages and finallyStages are sorted so that each stage comes after its dependencies.
	mainStages    []*compile.Node
	finallyStages []*compile.Node
	// recorded is Input.Recorded by stage name.
	recorded map[string]v1alpha1.State
	// results and targeted are indexed by Node.Index. targeted is nil if the run has no targets.
	results  []stageResult
	targeted []bool
}

// stageResult is what the walk has found out about one stage.
type stageResult struct {
	v1alpha1.Outcome
	outputs v1alpha1.Values
	// stage is nil if the stage has no Stage.
	stage *v1alpha1.Stage
}

func newWalk(in Input) *walk {
	sorted := in.Plan.SortedStages
	w := &walk{
		Decision:   Decision{Round: in.Round},
		in:         in,
		mainStages: sorted,
		recorded:   make(map[string]v1alpha1.State, len(in.Recorded)),
		results:    slices.Repeat([]stageResult{pending}, len(in.Plan.Stages)),
	}
	for _, summary := range in.Recorded {
		w.recorded[summary.Name] = summary.State
	}
	if firstFinally := slices.IndexFunc(sorted, isFinally); firstFinally >= 0 {
		w.mainStages = sorted[:firstFinally]
		w.finallyStages = sorted[firstFinally:]
	}
	if len(in.Targets) > 0 {
		w.markTargeted()
	}
	return w
}

func isFinally(node *compile.Node) bool { return node.IsFinally }

// markTargeted marks the run's targets and everything that they depend on. It goes through the stages backwards, so
// that it reaches a stage after all the stages that depend on it.
func (w *walk) markTargeted() {
	w.targeted = make([]bool, len(w.results))
	for _, node := range slices.Backward(w.mainStages) {
		if !w.targeted[node.Index] && !slices.Contains(w.in.Targets, node.Name) {
			continue
		}
		w.targeted[node.Index] = true
		for _, dependency := range node.Dependencies {
			w.targeted[dependency.Index] = true
		}
	}
}

func (w *walk) resolveAll(nodes []*compile.Node) {
	for _, node := range nodes {
		w.results[node.Index] = w.resolve(node)
	}
	w.stopUnneededDaemons(nodes)
}

func (w *walk) hasEnded(node *compile.Node) bool {
	return w.results[node.Index].Phase.Ended()
}

func (w *walk) allEnded(nodes []*compile.Node) bool {
	return !slices.ContainsFunc(nodes, func(node *compile.Node) bool { return !w.hasEnded(node) })
}

// newInterruption returns why the unfinished main stages must be cancelled: a cancel request, the run's timeout, or
// a failure under failFast. It returns nil if there is no such reason, or if the round has recorded one already.
func (w *walk) newInterruption() *v1alpha1.State {
	deadline := w.Round.Deadline
	switch {
	case w.Round.Interruption != nil || w.allEnded(w.mainStages):
		return nil
	case w.in.Controls.Cancel != "":
		return new(CancelledState(w.in.CancelCause))
	case deadline != nil && !w.in.Now.Before(deadline.Time):
		timeout := deadline.Sub(w.in.StartedAt).Round(time.Millisecond)
		return &v1alpha1.State{
			Phase:   v1alpha1.PhaseFailed,
			Reason:  v1alpha1.ReasonTimedOut,
			Message: fmt.Sprintf("the run timed out after %s", timeout),
		}
	case w.in.Plan.FailFast:
		return w.firstFailure(w.mainStages, failed, errored)
	}
	return nil
}

// controlsFor returns the run controls that a stage must obey.
func (w *walk) controlsFor(node *compile.Node) v1alpha1.RunControls {
	requested := w.in.Controls
	interrupted := w.Round.Interruption != nil

	// Work that is being cancelled is not suspended, or it would never end.
	controls := v1alpha1.RunControls{Suspend: requested.Suspend && requested.Cancel == "" && !interrupted}
	switch {
	case !interrupted && !node.IsFinally:
		// A main stage is cancelled only once the round has recorded why.
	case requested.Cancel == v1alpha1.CancelTerminate:
		controls.Cancel = v1alpha1.CancelTerminate
	case !node.IsFinally:
		controls.Cancel = v1alpha1.CancelStop
	}
	return controls
}

package dag

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/spec/outputs"
)

// The states of stages that have no Stage.
var (
	pending = stageResult{Outcome: v1alpha1.Outcome{State: v1alpha1.State{Phase: v1alpha1.PhasePending}}}

	runEnded = v1alpha1.State{
		Phase:   v1alpha1.PhaseOmitted,
		Reason:  v1alpha1.ReasonRunEnded,
		Message: "the run ended first",
	}
	notTargeted = v1alpha1.State{
		Phase:   v1alpha1.PhaseOmitted,
		Reason:  v1alpha1.ReasonNotTargeted,
		Message: "no target needs it",
	}
	lost = v1alpha1.State{
		Phase:   v1alpha1.PhaseError,
		Reason:  v1alpha1.ReasonDeleted,
		Message: "its Stage was removed before the run had ended",
	}
)

// resolve works out the state of one stage, and adds to the Decision what must be done for it. The stage's
// dependencies have been resolved before.
func (w *walk) resolve(node *compile.Node) stageResult {
	if stage := w.in.Stage(node.Name); stage != nil {
		return w.resolveExisting(node, stage)
	}
	if w.targeted != nil && !node.IsFinally && !w.targeted[node.Index] {
		return w.endWithoutStage(node, notTargeted)
	}
	if slices.ContainsFunc(node.Dependencies, w.isOutstanding) {
		return pending
	}

	if w.controlsFor(node).Cancel != "" && slices.ContainsFunc(node.Dependencies, w.wasCutShort) {
		// Only a stage with `always` can have been started after such a dependency.
		if node.Always {
			w.requireAbsenceCheck(node)
		}
		return w.endWithoutStage(node, runEnded)
	}
	if unmet := w.firstUnmetDependency(node); unmet != nil && !node.Always {
		return w.endWithoutStage(node, v1alpha1.State{
			Phase:   v1alpha1.PhaseOmitted,
			Reason:  v1alpha1.ReasonNeedNotMet,
			Message: fmt.Sprintf("it needs %s, which is %s", unmet.Name, w.results[unmet.Index].Phase),
		})
	}
	return w.resolveReady(node)
}

// resolveExisting resolves a stage that has a Stage, and passes the run's controls on to that Stage.
func (w *walk) resolveExisting(node *compile.Node, stage *v1alpha1.Stage) stageResult {
	result := stageResult{Outcome: stage.Status.Outcome, outputs: stage.Status.Outputs, stage: stage}
	if result.Phase == "" {
		result.Phase = v1alpha1.PhasePending
	}
	if result.Phase.Ended() {
		return result
	}

	desired, current := w.controlsFor(node), stage.Spec.RunControls
	if desired.Cancel != "" {
		// A suspended Stage stays suspended. If it were resumed, its nested run could start work before the
		// cancellation reached it.
		desired.Suspend = current.Suspend
	}
	// Cancel modes compare by strength: "" < Stop < Terminate.
	if desired.Suspend != current.Suspend || desired.Cancel > current.Cancel {
		w.ControlUpdates = append(w.ControlUpdates, ControlUpdate{Stage: stage, RunControls: desired})
	}
	return result
}

// isOutstanding reports whether the stages that depend on a stage must still wait for it.
func (w *walk) isOutstanding(node *compile.Node) bool {
	return !w.hasEnded(node) && !w.isServing(node)
}

// wasCutShort reports whether a stage was cancelled, or was omitted because the run was interrupted.
func (w *walk) wasCutShort(node *compile.Node) bool {
	result := w.results[node.Index]
	return result.Phase == v1alpha1.PhaseCancelled || result.Reason == v1alpha1.ReasonRunEnded
}

// isSatisfied reports whether a stage lets the stages that depend on it start.
func (w *walk) isSatisfied(node *compile.Node) bool {
	phase := w.results[node.Index].Phase
	if phase == v1alpha1.PhaseSucceeded || phase == v1alpha1.PhaseSkipped {
		return true
	}
	return w.isServing(node) || (node.AllowFailure && isFailure(phase))
}

func (w *walk) firstUnmetDependency(node *compile.Node) *compile.Node {
	for _, dependency := range node.Dependencies {
		if !w.isSatisfied(dependency) {
			return dependency
		}
	}
	return nil
}

// resolveReady resolves a stage that has no Stage, and whose dependencies allow it to start.
func (w *walk) resolveReady(node *compile.Node) stageResult {
	scope := w.scopeForStage(node)
	deferredWhen, endState := evaluateWhen(node, &scope, w.in.ValueStore)
	if endState != nil {
		return w.endWithoutStage(node, *endState)
	}

	recorded := w.recorded[node.Name]
	controls := w.controlsFor(node)
	switch {
	case wasLostOrRefused(recorded):
		return w.endWithoutStage(node, recorded)
	case w.hadStage(node):
		w.Absent = append(w.Absent, node.Name)
		return w.endWithoutStage(node, lost)
	case controls.Cancel != "":
		w.requireAbsenceCheck(node)
		return w.endWithoutStage(node, runEnded)
	case controls.Suspend:
		return pending
	}

	// Large values go to the gateway. If that fails, the Stage may still be small enough with the values inline, and
	// the API server refuses it if it is not.
	if shrunk, err := (expr.Vars{}).WithStore(w.in.ValueStore).ShrinkScope(scope); err == nil {
		scope = shrunk
	}
	spec, err := w.stageSpec(node, scope)
	if err != nil {
		return w.endWithoutStage(node, *effective.ExpressionErrorState(err))
	}
	spec.When = deferredWhen
	w.Start = append(w.Start, ReadyStage{Node: node, Spec: spec})
	return pending
}

// wasLostOrRefused reports whether a stage's Stage was deleted, or was refused by the API server. Only the run's
// status remembers these two outcomes.
func wasLostOrRefused(recorded v1alpha1.State) bool {
	return recorded.Phase == v1alpha1.PhaseError &&
		(recorded.Reason == v1alpha1.ReasonDeleted || recorded.Reason == v1alpha1.ReasonRefused)
}

// hadStage reports whether there is evidence that a stage has had a Stage, which must then not be created again.
func (w *walk) hadStage(node *compile.Node) bool {
	if w.Round.Kept[node.Name] != "" || w.in.Seen.Has(node.Name) {
		return true
	}
	phase := w.recorded[node.Name].Phase
	return phase != "" && phase != v1alpha1.PhasePending && phase != v1alpha1.PhaseOmitted
}

// requireAbsenceCheck is for a stage that is about to be omitted, although its Stage may have been created a moment
// ago and not be in the cache yet. The check is needed only until the status has recorded the stage as omitted.
func (w *walk) requireAbsenceCheck(node *compile.Node) {
	if w.recorded[node.Name].Phase != v1alpha1.PhaseOmitted {
		w.Absent = append(w.Absent, node.Name)
	}
}

// evaluateWhen evaluates the `when` of a ready stage. It returns an endState if the stage must not start.
//
// Two kinds of `when` are not evaluated here, but are returned for the Stage to evaluate: one that filters the items
// of a loop, and one that reads a large value, which the whole run would otherwise have to wait for.
func evaluateWhen(
	node *compile.Node, scope *v1alpha1.ExpressionScope, store expr.ValueStore,
) (deferred *v1alpha1.Condition, endState *v1alpha1.State) {
	if node.When == nil || effective.FiltersItems(&node.Work) {
		return node.When, nil
	}
	vars, err := expr.NewVarsWithStore(scope, store)
	if err != nil {
		return nil, effective.ExpressionErrorState(err)
	}
	if vars.NeedsLoading(expr.ConditionReads(node.When)) {
		return node.When, nil
	}
	return nil, effective.EvaluateWhen(node.When, vars)
}

// endWithoutStage returns the result of a stage that ends without a Stage. Its outputs take their defaults.
func (w *walk) endWithoutStage(node *compile.Node, state v1alpha1.State) stageResult {
	state.Message = names.TruncateMiddle(state.Message, names.MaxMessageBytes)
	result := stageResult{Outcome: v1alpha1.Outcome{State: state}}

	declared := node.DeclaredOutputs()
	if !slices.ContainsFunc(declared, func(output v1alpha1.Output) bool { return output.Default != nil }) {
		return result
	}
	if node.HasLoop {
		result.outputs = loop.DefaultOutputs(declared)
		return result
	}
	// The defaults of a template's outputs are written for the template's scope, which does not exist here. They get
	// an empty scope, so only those that read nothing have a value.
	var scope v1alpha1.ExpressionScope
	if node.Uses == nil {
		scope = w.scopeForStage(node)
	}
	if vars, err := w.in.varsOf(&scope); err == nil {
		result.outputs, _ = outputs.WithDefaults(nil, declared, vars) // An output whose default fails stays absent.
	}
	return result
}

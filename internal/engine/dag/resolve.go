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

var (
	pending = result{Outcome: v1alpha1.Outcome{State: v1alpha1.State{Phase: v1alpha1.PhasePending}}}

	runEnded    = v1alpha1.State{Phase: v1alpha1.PhaseOmitted, Reason: v1alpha1.ReasonRunEnded, Message: "the run ended first"}
	notTargeted = v1alpha1.State{Phase: v1alpha1.PhaseOmitted, Reason: v1alpha1.ReasonNotTargeted, Message: "no target needs it"}
	lost        = v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonDeleted, Message: "its Stage was removed before the run had ended"}
)

func (w *walk) resolve(node *compile.Node) result {
	if stage := w.in.Stage(node.Name); stage != nil {
		return w.follow(node, stage)
	}
	if w.targeted != nil && !node.IsFinally && !w.targeted[node.Index] {
		return w.without(node, notTargeted)
	}
	if !w.settled(node) {
		return pending
	}
	cutShort := slices.ContainsFunc(node.Dependencies, func(need *compile.Node) bool {
		known := w.results[need.Index]
		return known.Phase == v1alpha1.PhaseCancelled || known.Reason == v1alpha1.ReasonRunEnded
	})
	if cutShort && w.orders(node).Cancel != "" {
		if node.Always {
			w.doubt(node)
		}
		return w.without(node, runEnded)
	}
	if i := slices.IndexFunc(node.Dependencies, func(need *compile.Node) bool { return !w.met(need) }); i >= 0 && !node.Always {
		return w.without(node, v1alpha1.State{
			Phase: v1alpha1.PhaseOmitted, Reason: v1alpha1.ReasonNeedNotMet,
			Message: fmt.Sprintf("it needs %s, which is %s", node.Dependencies[i].Name, w.results[node.Dependencies[i].Index].Phase),
		})
	}
	return w.ready(node)
}

// follow resolves a stage that has a Stage.
func (w *walk) follow(node *compile.Node, stage *v1alpha1.Stage) result {
	known := result{Outcome: stage.Status.Outcome, outputs: stage.Status.Outputs, stage: stage}
	if known.Phase == "" {
		known.Phase = v1alpha1.PhasePending
	}
	orders, has := w.orders(node), stage.Spec.RunControls
	if orders.Cancel != "" { // a nested run that was resumed first could start work before it is cancelled
		orders.Suspend = has.Suspend
	}
	if !known.Phase.Ended() && (orders.Suspend != has.Suspend || orders.Cancel > has.Cancel) {
		w.ControlUpdates = append(w.ControlUpdates, ControlUpdate{Stage: stage, RunControls: orders})
	}
	return known
}

// met reports whether a stage lets those that need it start.
func (w *walk) met(node *compile.Node) bool {
	phase := w.results[node.Index].Phase
	return phase == v1alpha1.PhaseSucceeded || phase == v1alpha1.PhaseSkipped || w.serving(node) ||
		node.AllowFailure && (phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseError)
}

// ready resolves a stage whose needs are met, and that has no Stage.
func (w *walk) ready(node *compile.Node) result {
	scope := w.scope(node)
	when, state := gate(node, &scope)
	if state != nil {
		return w.without(node, *state)
	}
	switch recorded, orders := w.recorded[node.Name], w.orders(node); {
	case recorded.Phase == v1alpha1.PhaseError && (recorded.Reason == v1alpha1.ReasonDeleted || recorded.Reason == v1alpha1.ReasonRefused):
		return w.without(node, recorded)
	case w.hadStage(node):
		w.Absent = append(w.Absent, node.Name)
		return w.without(node, lost)
	case orders.Cancel != "":
		w.doubt(node)
		return w.without(node, runEnded)
	case !orders.Suspend:
		// If the gateway will not have them, the values may still fit, and the API server says so if not.
		if slim, err := (expr.Vars{}).WithStore(w.in.ValueStore).ShrinkScope(scope); err == nil {
			scope = slim
		}
		spec, err := w.spec(node, scope)
		if err != nil {
			return w.without(node, *effective.ExpressionErrorState(err))
		}
		spec.When = when
		w.Start = append(w.Start, ReadyStage{Node: node, Spec: spec})
	}
	return pending
}

// hadStage reports whether there is evidence that a stage's Stage was made, so that it must not be made again.
func (w *walk) hadStage(node *compile.Node) bool {
	if w.Round.Kept[node.Name] != "" || w.in.Seen.Has(node.Name) {
		return true
	}
	phase := w.recorded[node.Name].Phase
	return phase != "" && phase != v1alpha1.PhasePending && phase != v1alpha1.PhaseOmitted
}

// doubt notes a stage that is omitted though its Stage may have been made a moment ago.
func (w *walk) doubt(node *compile.Node) {
	if w.recorded[node.Name].Phase != v1alpha1.PhaseOmitted {
		w.Absent = append(w.Absent, node.Name)
	}
}

// gate returns the state of a ready stage that is not to start, or nil. A `when` that is left for the
// Stage is returned too: one for each item, and one that reads a large value, which the run does not wait for.
func gate(node *compile.Node, scope *v1alpha1.ExpressionScope) (*v1alpha1.Condition, *v1alpha1.State) {
	if node.When == nil || effective.FiltersItems(&node.Work) {
		return node.When, nil
	}
	vars, err := expr.NewVars(scope)
	if err != nil {
		return nil, effective.ExpressionErrorState(err)
	}
	if vars.NeedsLoading(expr.ConditionReads(node.When)) {
		return node.When, nil
	}
	return nil, effective.EvaluateWhen(node.When, vars)
}

// spec returns the spec of a stage's Stage. It shares memory with the plan.
func (w *walk) spec(node *compile.Node, scope v1alpha1.ExpressionScope) (v1alpha1.StageSpec, error) {
	defaults, err := node.StageDefaults(w.in.Inherited.Defaults, w.in.Lookups, w.in.Run)
	if err != nil {
		return v1alpha1.StageSpec{}, err
	}
	spec := v1alpha1.StageSpec{Work: node.Work, ServiceAccountName: w.in.Run.ServiceAccountName, Scope: scope, Origin: node.Origin}
	origin := &spec.Origin
	origin.InheritedSettings, origin.Previous, origin.Calls = w.in.Inherited, w.Round.Resumed[node.Name], slices.Clone(origin.Calls)
	origin.Defaults = defaults
	for i := range origin.Calls {
		origin.Calls[i].Given = compile.ResolveArguments(origin.Calls[i].Params, nil, w.in.Lookups)
	}
	if inner := node.InnermostWork(); !effective.UsesParallelism(inner) && inner.Uses == nil {
		origin.Defaults, origin.Slots, origin.Volumes = nil, nil, nil
	} else if inner.IsCall() {
		origin.Volumes = nil
	}
	// The cache key of a graph has what its stages read of `run`.
	if len(origin.Calls)+len(origin.Defaults) > 0 || node.Cache != nil && origin.Graph != nil {
		spec.Scope.Run = w.facts(node.IsFinally)
	}
	return spec, nil
}

// without is the result of a stage that has no Stage. Its outputs are their defaults; of a
// template's, those that read nothing.
func (w *walk) without(node *compile.Node, state v1alpha1.State) result {
	state.Message = names.TruncateMiddle(state.Message, names.MaxMessageBytes)
	ended, declared := result{Outcome: v1alpha1.Outcome{State: state}}, node.DeclaredOutputs()
	if !slices.ContainsFunc(declared, func(output v1alpha1.Output) bool { return output.Default != nil }) {
		return ended
	}
	var scope v1alpha1.ExpressionScope
	if node.Uses == nil {
		scope = w.scope(node)
	}
	if node.HasLoop {
		ended.outputs = loop.DefaultOutputs(declared)
	} else if vars, err := w.in.varsOf(&scope); err == nil {
		ended.outputs, _ = outputs.WithDefaults(nil, declared, vars) // a default that fails stays absent
	}
	return ended
}

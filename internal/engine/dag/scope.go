package dag

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// scopeForStage returns the values that a stage's expressions read, and no others.
func (w *walk) scopeForStage(reader *compile.Node) v1alpha1.ExpressionScope {
	return w.buildScope(reader.Reads, reader.IsFinally, func(node *compile.Node) v1alpha1.StageVariables {
		if node.IsFinally == reader.IsFinally {
			return hideDaemonStop(node, w.stageVariables(node))
		}
		return w.stageVariables(node)
	})
}

// scopeForOutputs returns the values that the run's outputs read.
func (w *walk) scopeForOutputs() v1alpha1.ExpressionScope {
	return w.buildScope(w.in.Plan.OutputReads, false, w.stageVariables)
}

func (w *walk) buildScope(
	reads expr.Reads, forFinally bool, variablesOf func(*compile.Node) v1alpha1.StageVariables,
) v1alpha1.ExpressionScope {
	scope := v1alpha1.ExpressionScope{
		Params: w.in.Params,
		Run:    w.runVariables(forFinally),
		Stages: map[string]v1alpha1.StageVariables{},
	}
	// Each read is a path, such as ["stages", "build", "outputs", "image"].
	for _, path := range reads {
		if path[0] != "stages" {
			continue
		}
		name := path[1]
		if _, added := scope.Stages[name]; !added {
			scope.Stages[name] = variablesOf(w.in.Plan.Stage(name))
		}
	}
	return reads.NarrowScope(&scope)
}

// runVariables returns what expressions read as `run`. A `finally` stage can also read how the main stages ended.
func (w *walk) runVariables(forFinally bool) *v1alpha1.RunVariables {
	if !forFinally {
		return w.in.Run
	}
	variables := *w.in.Run
	variables.Ending = w.Round.Ending
	return &variables
}

// stageVariables returns what expressions read as `stages.NAME`.
func (w *walk) stageVariables(node *compile.Node) v1alpha1.StageVariables {
	result := w.results[node.Index]
	variables := v1alpha1.StageVariables{
		Outcome: result.Outcome,
		IP:      result.daemonIP(),
		Outputs: typedOutputs(node, result.outputs),
	}
	if result.stage == nil {
		return variables
	}

	status := &result.stage.Status
	if status.StartedAt != nil && status.FinishedAt != nil {
		variables.StartedAt = metav1.NewTime(status.StartedAt.Time)
		variables.FinishedAt = metav1.NewTime(status.FinishedAt.Time)
	}
	if status.Loop != nil {
		variables.Items = status.Loop.Items
	} else if submitted := result.stage.Spec.Result; submitted != nil && endedBySubmittedResult(result.State) {
		variables.CompletedBy = submitted.CompletedBy
	}
	return variables
}

// endedBySubmittedResult reports whether a Stage with a `spec.result` ended because of it, and not by a timeout, say.
func endedBySubmittedResult(state v1alpha1.State) bool {
	return state.Phase == v1alpha1.PhaseSucceeded ||
		state.Reason == v1alpha1.ReasonRejected ||
		state.Reason == v1alpha1.ReasonDelegateFailed
}

// typedOutputs adds the declared types to the values of a stage's outputs.
func typedOutputs(node *compile.Node, values v1alpha1.Values) map[string]v1alpha1.TypedValue {
	typed := map[string]v1alpha1.TypedValue{}
	for name, value := range values {
		typed[name] = v1alpha1.TypedValue{Value: value}
	}
	for name, outputType := range node.OutputTypes() {
		// An absent list of artifacts keeps its type, for the empty list that an expression may put in its place.
		value, present := values[name]
		if string(value.Raw) != "null" && (present || outputType == v1alpha1.TypeArtifact) {
			typed[name] = v1alpha1.TypedValue{Type: outputType, Value: value}
		}
	}
	return typed
}

// RunVariablesOf returns what expressions read as `run`. Nested runs read those of their outermost run.
func RunVariablesOf(root *v1alpha1.WorkflowRun) *v1alpha1.RunVariables {
	variables := &v1alpha1.RunVariables{
		Name:               root.Name,
		Namespace:          root.Namespace,
		UID:                string(root.UID),
		Priority:           root.Spec.Priority,
		Labels:             root.Labels,
		Annotations:        root.Annotations,
		CreatedAt:          root.CreationTimestamp,
		ScheduledAt:        ptr.Deref(root.Spec.ScheduledAt, root.CreationTimestamp),
		ServiceAccountName: cmp.Or(root.Spec.ServiceAccountName, "default"),
		TimeZone:           root.Spec.TimeZone,
	}
	// Labels and annotations can be edited, so a run that has started reads the ones that it started with.
	if frozen := root.Status.Frozen; frozen != nil {
		variables.Labels = frozen.Labels
		variables.Annotations = frozen.Annotations
	}
	return variables
}

// SelectReferenced returns those of a run's labels or annotations that expressions may read. The field is "labels" or
// "annotations".
func SelectReferenced(entries map[string]string, field string, reads expr.Reads) map[string]string {
	var selected map[string]string
	for key, value := range entries {
		// kubectl's annotation is left out, because it holds a copy of the whole object.
		if key == corev1.LastAppliedConfigAnnotation || !reads.MayRead("run", field, key) {
			continue
		}
		if selected == nil {
			selected = map[string]string{}
		}
		selected[key] = value
	}
	return selected
}

package dag

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// scope gathers the values that a stage reads, and no others. Without a reader, it is for the outputs.
func (w *walk) scope(reader *compile.Node) v1alpha1.ExpressionScope {
	reads, final := w.in.Plan.OutputReads, false
	if reader != nil {
		reads, final = reader.Reads, reader.IsFinally
	}
	whole := v1alpha1.ExpressionScope{Params: w.in.Params, Run: w.facts(final), Stages: map[string]v1alpha1.StageVariables{}}
	for _, read := range reads {
		if read[0] != "stages" {
			continue
		}
		if _, gathered := whole.Stages[read[1]]; gathered {
			continue
		}
		node := w.in.Plan.Stage(read[1])
		if whole.Stages[node.Name] = w.stageFacts(node); reader != nil && reader.IsFinally == node.IsFinally {
			whole.Stages[node.Name] = asNeed(node, whole.Stages[node.Name])
		}
	}
	return reads.NarrowScope(&whole)
}

func (w *walk) facts(final bool) *v1alpha1.RunVariables {
	if !final {
		return w.in.Run
	}
	facts := *w.in.Run
	facts.Ending = w.Round.Ending
	return &facts
}

func (w *walk) stageFacts(node *compile.Node) v1alpha1.StageVariables {
	known := w.results[node.Index]
	facts := v1alpha1.StageVariables{Outcome: known.Outcome, IP: known.ip(), Outputs: map[string]v1alpha1.TypedValue{}}
	for name, value := range known.outputs {
		facts.Outputs[name] = v1alpha1.TypedValue{Value: value}
	}
	for name, typ := range node.OutputTypes() {
		// An absent list of artifacts keeps its type, for the empty list that an expression may put in its place.
		value, present := known.outputs[name]
		if string(value.Raw) != "null" && (present || typ == v1alpha1.TypeArtifact) {
			facts.Outputs[name] = v1alpha1.TypedValue{Type: typ, Value: value}
		}
	}
	if stage := known.stage; stage != nil && stage.Status.StartedAt != nil && stage.Status.FinishedAt != nil {
		facts.StartedAt, facts.FinishedAt = metav1.NewTime(stage.Status.StartedAt.Time), metav1.NewTime(stage.Status.FinishedAt.Time)
	}
	if stage := known.stage; stage != nil && stage.Status.Loop != nil {
		facts.Items = stage.Status.Loop.Items
	} else if stage != nil && stage.Spec.Result != nil && (known.Phase == v1alpha1.PhaseSucceeded || known.Reason == v1alpha1.ReasonRejected || known.Reason == v1alpha1.ReasonDelegateFailed) {
		facts.CompletedBy = stage.Spec.Result.CompletedBy
	}
	return facts
}

// SelectReferenced returns the entries of a run's labels or annotations that are read.
func SelectReferenced(entries map[string]string, field string, reads expr.Reads) map[string]string {
	var kept map[string]string
	for key, value := range entries {
		// kubectl keeps a copy of the whole object under this key.
		if key != "kubectl.kubernetes.io/last-applied-configuration" && reads.MayRead("run", field, key) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

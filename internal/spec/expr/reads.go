package expr

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// Reads lists the paths in a scope that some expressions read. The engine uses it to find the dependencies between
// stages, and to give each Stage only the values that it needs.
//
// An expression that does not parse adds nothing to the list. Checking or evaluating it reports the error.
type Reads []Path

// MayRead reports whether the expressions may read the value at path, or a part of that value.
func (r Reads) MayRead(path ...string) bool {
	return slices.ContainsFunc(r, func(read Path) bool { return read.Overlaps(path...) })
}

// GroupByStage groups the reads of `stages` by the name of the stage. The reads that name no stage, and so may read
// any of them, are returned in unnamed.
func (r Reads) GroupByStage() (named map[string]Reads, unnamed Reads) {
	named = map[string]Reads{}
	for _, read := range r {
		switch {
		case read[0] != "stages":
		case len(read) == 1 || read[1] == anyIndex:
			unnamed = append(unnamed, read)
		default:
			named[read[1]] = append(named[read[1]], read)
		}
	}
	return named, unnamed
}

func (e *Expr) reads() Reads {
	reads := make(Reads, len(e.References))
	for i, reference := range e.References {
		reads[i] = reference.Path
	}
	return reads
}

// ConditionReads returns what a condition reads. The condition may be nil.
func ConditionReads(condition *v1alpha1.Condition) Reads {
	if condition == nil {
		return nil
	}
	parsed, err := ParseCondition(string(*condition))
	if err != nil {
		return nil
	}
	return parsed.reads()
}

// ValueReads returns what the expressions in a value's strings read. The value may be nil.
func ValueReads(value *v1alpha1.Value) Reads {
	if value == nil {
		return nil
	}
	var reads Reads
	tree, _ := FromValue(*value)
	VisitStrings(tree, func(_, text string) {
		template, _ := ParseTemplate(text)
		for _, e := range template.Exprs() {
			reads = append(reads, e.reads()...)
		}
	})
	return reads
}

// NarrowScope returns the part of a scope that r reads. The result shares memory with scope.
func (r Reads) NarrowScope(scope *v1alpha1.ExpressionScope) v1alpha1.ExpressionScope {
	narrowed := v1alpha1.ExpressionScope{Params: r.selectValues(scope.Params, "params")}
	named, unnamed := r.GroupByStage()
	for name, stage := range scope.Stages {
		stageReads := slices.Concat(named[name], unnamed)
		if len(stageReads) == 0 {
			continue
		}
		if narrowed.Stages == nil {
			narrowed.Stages = map[string]v1alpha1.StageVariables{}
		}
		narrowed.Stages[name] = stageReads.narrowStage(name, stage)
	}
	if r.MayRead("run") {
		narrowed.Run = scope.Run
	}
	if r.MayRead("item") || r.MayRead("index") {
		narrowed.Item = scope.Item
		narrowed.Index = scope.Index
	}
	return narrowed
}

// narrowStage clears the larger fields of `stages.NAME` that r does not read.
func (r Reads) narrowStage(name string, stage v1alpha1.StageVariables) v1alpha1.StageVariables {
	allOutputs := stage.Outputs
	stage.Outputs = r.selectValues(allOutputs, "stages", name, "outputs")
	if !r.MayRead("stages", name, "message") {
		stage.Message = ""
	}
	if r.MayRead("stages", name, "items") {
		stage.Outputs = withArtifactTypes(stage.Outputs, allOutputs)
	} else {
		stage.Items = nil
	}
	if !r.MayRead("stages", name, "startedAt") && !r.MayRead("stages", name, "finishedAt") {
		stage.StartedAt = metav1.Time{}
		stage.FinishedAt = metav1.Time{}
	}
	return stage
}

// withArtifactTypes returns the selected outputs, plus the type without the value of each other artifact output.
// markArtifactList needs those types to recognise an empty list of artifacts that is made from a loop's `items`.
func withArtifactTypes(selected, all map[string]v1alpha1.TypedValue) map[string]v1alpha1.TypedValue {
	extended := map[string]v1alpha1.TypedValue{}
	for name, output := range all {
		if output.Type == v1alpha1.TypeArtifact {
			extended[name] = v1alpha1.TypedValue{Type: output.Type}
		}
	}
	if len(extended) == 0 {
		return selected
	}
	maps.Copy(extended, selected)
	return extended
}

// selectValues returns the entries of values that r reads, or nil. parent is the path of values in the scope.
func (r Reads) selectValues(values map[string]v1alpha1.TypedValue, parent ...string) map[string]v1alpha1.TypedValue {
	var selected map[string]v1alpha1.TypedValue
	for _, path := range r {
		if !path.Overlaps(parent...) {
			continue
		}
		if len(path) <= len(parent) || path[len(parent)] == anyIndex {
			return values
		}
		name := path[len(parent)]
		if value, found := values[name]; found {
			if selected == nil {
				selected = map[string]v1alpha1.TypedValue{}
			}
			selected[name] = value
		}
	}
	return selected
}

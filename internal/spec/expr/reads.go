package expr

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// Reads is what some expressions read. One that does not parse reads nothing here: it is reported
// where it is checked or evaluated.
type Reads []Path

// MayRead reports whether any of the reads may read a path, or anything in it.
func (r Reads) MayRead(path ...string) bool {
	return slices.ContainsFunc(r, func(read Path) bool { return read.Overlaps(path...) })
}

// GroupByStage sorts the reads of `stages` by the stage's name. Those that name none may read any.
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

// ConditionReads returns what a condition reads.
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

// ValueReads returns what the strings of a value read.
func ValueReads(value *v1alpha1.Value) (reads Reads) {
	if value == nil {
		return nil
	}
	tree, _ := FromValue(*value)
	_, _ = MapStrings(tree, "", func(_, text string) (ref.Val, error) {
		template, _ := ParseTemplate(text)
		for _, e := range template.Exprs() {
			reads = append(reads, e.reads()...)
		}
		return types.String(text), nil
	})
	return reads
}

// NarrowScope returns the part of a scope that is read. It shares memory with the whole.
func (r Reads) NarrowScope(whole *v1alpha1.ExpressionScope) v1alpha1.ExpressionScope {
	part := v1alpha1.ExpressionScope{Params: r.selectValues(whole.Params, "params")}
	named, unnamed := r.GroupByStage()
	for name, facts := range whole.Stages {
		own := slices.Concat(named[name], unnamed)
		if len(own) == 0 {
			continue
		}
		all := facts.Outputs
		facts.Outputs = own.selectValues(all, "stages", name, "outputs")
		if !own.MayRead("stages", name, "message") {
			facts.Message = ""
		}
		if !own.MayRead("stages", name, "items") {
			facts.Items = nil
		} else {
			facts.Outputs = withArtifactTypes(facts.Outputs, all)
		}
		if !own.MayRead("stages", name, "startedAt") && !own.MayRead("stages", name, "finishedAt") {
			facts.StartedAt, facts.FinishedAt = metav1.Time{}, metav1.Time{}
		}
		if part.Stages == nil {
			part.Stages = map[string]v1alpha1.StageVariables{}
		}
		part.Stages[name] = facts
	}
	if r.MayRead("run") {
		part.Run = whole.Run
	}
	if r.MayRead("item") || r.MayRead("index") {
		part.Item, part.Index = whole.Item, whole.Index
	}
	return part
}

// withArtifactTypes adds to the outputs that are read the types of the other artifacts, without their values.
// They are what tells that a list made from a loop's `items` is one of artifacts, when it is empty.
func withArtifactTypes(read, all map[string]v1alpha1.TypedValue) map[string]v1alpha1.TypedValue {
	extended := map[string]v1alpha1.TypedValue{}
	for name, output := range all {
		if output.Type == v1alpha1.TypeArtifact {
			extended[name] = v1alpha1.TypedValue{Type: output.Type}
		}
	}
	if len(extended) == 0 {
		return read
	}
	maps.Copy(extended, read)
	return extended
}

func (r Reads) selectValues(values map[string]v1alpha1.TypedValue, parent ...string) (read map[string]v1alpha1.TypedValue) {
	keep := func(name string) {
		if value, found := values[name]; found {
			if read == nil {
				read = map[string]v1alpha1.TypedValue{}
			}
			read[name] = value
		}
	}
	for _, path := range r {
		switch {
		case !path.Overlaps(parent...):
		case len(path) <= len(parent) || path[len(parent)] == anyIndex:
			return values
		default:
			keep(path[len(parent)])
		}
	}
	return read
}

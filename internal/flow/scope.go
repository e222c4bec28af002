package flow

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/outputs"
)

// maxScopeSize leaves room in a Stage for its workload and its status.
const maxScopeSize = 512 << 10

// scope gathers the values that are read, and no others.
func (w *walk) scope(reads []expr.Path) v1alpha1.Scope {
	scope := v1alpha1.Scope{Params: map[string]v1alpha1.TypedValue{}, Stages: map[string]v1alpha1.StageFacts{}}
	for _, read := range reads {
		switch read[0] {
		case "run":
			scope.Run = w.Run
		case "params":
			for name, value := range w.Params {
				if read.Covers("params", name) {
					scope.Params[name] = value
				}
			}
		case "stages":
			w.addStage(&scope, read)
		}
	}
	return scope
}

func (w *walk) addStage(scope *v1alpha1.Scope, read expr.Path) {
	node := w.Plan.Stage(read[1])
	known := w.results[node.Index]
	facts, found := scope.Stages[node.Name]
	if !found {
		facts = v1alpha1.StageFacts{Outcome: known.Outcome, Outputs: map[string]v1alpha1.TypedValue{}}
		facts.Message = ""
	}
	if read.Covers("stages", node.Name, "message") {
		facts.Message = known.Message
	}
	for name, value := range known.outputs {
		if !read.Covers("stages", node.Name, "outputs", name) {
			continue
		}
		typed := v1alpha1.TypedValue{Value: value}
		if declared := node.Output(name); declared != nil {
			typed.Type = declared.Type
		} else if name == outputs.StatusCode {
			typed.Type = v1alpha1.TypeInteger
		}
		facts.Outputs[name] = typed
	}
	scope.Stages[node.Name] = facts
}

// oversized returns the state of a stage that reads more than its Stage can carry, or nil.
func oversized(scope *v1alpha1.Scope) *v1alpha1.State {
	size := 0
	add := func(values map[string]v1alpha1.TypedValue) {
		for _, typed := range values {
			size += len(typed.Value.Raw)
		}
	}
	add(scope.Params)
	for _, facts := range scope.Stages {
		add(facts.Outputs)
	}
	if size <= maxScopeSize {
		return nil
	}
	return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonExpression, Message: fmt.Sprintf(
		"the values that it reads take %d bytes, over the limit of 512 KiB for one stage", size)}
}

// Read returns the entries of a run's labels or annotations that any of the paths reads.
func Read(entries map[string]string, field string, reads []expr.Path) map[string]string {
	var kept map[string]string
	for key, value := range entries {
		// kubectl keeps a copy of the whole object under this key.
		if key != "kubectl.kubernetes.io/last-applied-configuration" &&
			slices.ContainsFunc(reads, func(read expr.Path) bool { return read.Covers("run", field, key) }) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

package inspect

import (
	"sync"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/job"
	"windlass.dev/windlass/internal/loop"
)

// Items returns what gives the value of each item of a Stage's loop. It gives none if the list is kept by the gateway.
func Items(stage *v1alpha1.Stage) func(index int32) (v1alpha1.Value, bool) {
	list := sync.OnceValue(func() (list loop.List) {
		if source, err := job.New(&stage.Spec); err == nil {
			if whole, state := source.Loop(); state == nil {
				list, _ = loop.Evaluate(whole.Workload().Work, whole.Workload().Vars) // the Stage has said what is wrong
			}
		}
		return list
	})
	return func(index int32) (v1alpha1.Value, bool) {
		if index >= list().Len {
			return v1alpha1.Value{}, false
		}
		value, err := expr.ToJSON(list().At(index))
		return value, err == nil
	}
}

// Inputs returns the values that a stage or an item was given, under the names that its expressions have for them.
func Inputs(node *Node) v1alpha1.Values {
	values := v1alpha1.Values{}
	if node.Stage == nil {
		return values
	}
	scope := &node.Stage.Spec.Scope
	for name, param := range scope.Params {
		values["params."+name] = param.Value
	}
	for stage, facts := range scope.Stages {
		for name, output := range facts.Outputs {
			values["stages."+stage+".outputs."+name] = output.Value
		}
	}
	if node.Index != nil {
		if item, known := Items(node.Stage)(*node.Index); known {
			values["item"] = item
		}
	}
	if node.Run != nil {
		for name, value := range node.Run.Spec.Params {
			values["with."+name] = value
		}
	}
	return values
}

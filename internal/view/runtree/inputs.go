package runtree

import (
	"strings"
	"sync"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/approval"
	"windlass.dev/windlass/internal/spec/loop"
)

// ItemValues returns what gives the value of each item of a Stage's loop. It gives none if the list is kept by the gateway.
func ItemValues(stage *v1alpha1.Stage) func(index int32) (v1alpha1.Value, bool) {
	list := sync.OnceValue(func() loop.List { return listOf(stage) })
	return func(index int32) (v1alpha1.Value, bool) {
		if index >= list().Len {
			return v1alpha1.Value{}, false
		}
		value, err := expr.ToJSON(list().At(index))
		return value, err == nil
	}
}

func listOf(stage *v1alpha1.Stage) (list loop.List) {
	if source, err := effective.NewResolver(&stage.Spec); err == nil {
		if whole, state := source.ResolveLoop(); state == nil {
			list, _ = loop.Evaluate(whole.WorkloadLayer().Work, whole.WorkloadLayer().Vars) // the Stage has said what is wrong
		}
	}
	return list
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
		if item, known := ItemValues(node.Stage)(*node.Index); known {
			values["item"] = item
		}
	}
	if node.Run != nil {
		for name, value := range node.Run.Spec.Params {
			values["with."+name] = value
		}
	} else if resolved, known := node.resolve(); known && len(resolved.Layers) > 1 {
		for name, param := range resolved.Scope.Params {
			values["with."+name] = param.Value
		}
	}
	return values
}

// resolve returns the job of a stage or an item, unless that takes a value which the gateway keeps.
func (n *Node) resolve() (effective.Resolved, bool) {
	source, err := effective.NewResolver(&n.Stage.Spec)
	if err != nil || n.Index == nil && effective.IsLoop(&n.Stage.Spec) {
		return effective.Resolved{}, false
	}
	var item *effective.Item
	if n.Index != nil {
		list := listOf(n.Stage)
		if *n.Index >= list.Len {
			return effective.Resolved{}, false
		}
		item = &effective.Item{Index: *n.Index, Value: list.At(*n.Index)}
	}
	resolved, halt := source.Resolve(item, n.Execution.AttemptHistory)
	return resolved, halt == nil
}

// ApprovalPrompt returns who may answer an approval that waits, and its prompt. The status has them abridged,
// which must do if they read a value that the gateway keeps.
func ApprovalPrompt(node *Node) (waiting, prompt string) {
	waiting, prompt, _ = strings.Cut(node.Message, ": ")
	if resolved, known := node.resolve(); known {
		if question, err := approval.Render(node.Work().Approval, resolved.WorkloadLayer().Vars.WithAttempts(node.Execution.AttemptHistory)); err == nil {
			prompt = question.Prompt
		}
	}
	return waiting, prompt
}

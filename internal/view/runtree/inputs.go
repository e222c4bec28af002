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

// The functions in this file evaluate a Stage's expressions again, because a Stage stores the expressions and not
// their results. They do not fetch large values from the gateway, so they leave out whatever depends on one.

// ItemValues returns a function that gives the value of `item` at each index of a Stage's loop. The function returns
// false if the value is not known. The loop's list is evaluated once, at the first call.
func ItemValues(stage *v1alpha1.Stage) func(index int32) (v1alpha1.Value, bool) {
	getList := sync.OnceValue(func() loop.List { return evaluateLoopList(stage) })
	return func(index int32) (v1alpha1.Value, bool) {
		list := getList()
		if index >= list.Len {
			return v1alpha1.Value{}, false
		}
		value, err := expr.ToJSON(list.At(index))
		return value, err == nil
	}
}

// evaluateLoopList returns an empty list on any error. If the error is in the workflow, the Stage's status has it.
func evaluateLoopList(stage *v1alpha1.Stage) loop.List {
	resolver, err := effective.NewResolver(&stage.Spec)
	if err != nil {
		return loop.List{}
	}
	resolved, failure := resolver.ResolveLoop()
	if failure != nil {
		return loop.List{}
	}
	layer := resolved.WorkloadLayer()
	list, _ := loop.Evaluate(layer.Work, layer.Vars)
	return list
}

// Inputs returns the values that a stage or an item was given. The keys are written as in an expression, such as
// params.version or stages.build.outputs.image. The arguments of a template have keys such as with.site.
func Inputs(node *Node) v1alpha1.Values {
	values := v1alpha1.Values{}
	if node.Stage == nil {
		return values
	}
	scope := &node.Stage.Spec.Scope
	for name, param := range scope.Params {
		values["params."+name] = param.Value
	}
	for stageName, stage := range scope.Stages {
		for name, output := range stage.Outputs {
			values["stages."+stageName+".outputs."+name] = output.Value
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
		return values
	}
	// There is more than one layer if the stage uses a template.
	if resolved, known := node.resolve(); known && len(resolved.Layers) > 1 {
		for name, param := range resolved.Scope.Params {
			values["with."+name] = param.Value
		}
	}
	return values
}

// resolve applies the templates and defaults of a stage or an item. It returns false for a loop as a whole, and if an
// expression cannot be evaluated.
func (n *Node) resolve() (effective.Resolved, bool) {
	resolver, err := effective.NewResolver(&n.Stage.Spec)
	isWholeLoop := n.Index == nil && effective.IsLoop(&n.Stage.Spec)
	if err != nil || isWholeLoop {
		return effective.Resolved{}, false
	}
	var item *effective.Item
	if n.Index != nil {
		list := evaluateLoopList(n.Stage)
		if *n.Index >= list.Len {
			return effective.Resolved{}, false
		}
		item = &effective.Item{Index: *n.Index, Value: list.At(*n.Index)}
	}
	resolved, failure := resolver.Resolve(item, n.Execution.AttemptHistory)
	return resolved, failure == nil
}

// ApprovalPrompt returns, for an approval that waits, the text that says who may answer it, and its full prompt. If the
// prompt cannot be evaluated, it returns the shortened one from the status message.
func ApprovalPrompt(node *Node) (waitingFor, prompt string) {
	waitingFor, prompt, _ = strings.Cut(node.Message, ": ")
	resolved, known := node.resolve()
	if !known {
		return waitingFor, prompt
	}
	vars := resolved.WorkloadLayer().Vars.WithAttempts(node.Execution.AttemptHistory)
	if question, err := approval.Render(node.Work().Approval, vars); err == nil {
		prompt = question.Prompt
	}
	return waitingFor, prompt
}

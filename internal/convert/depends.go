package convert

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/expr"
)

// A `depends` that only lists tasks becomes needs. Any other becomes a gate: `always`, and a `when`.
//
// Argo judges a DAG by its last tasks, and one that did not run passes on the failures before it. So a
// failure is forgiven if, on every way from it to a last task, some task ran.

var (
	goodResults = []string{"Succeeded", "Skipped", "Daemoned"}
	unknown     = translate.Name(translate.Bool, "unknown")
)

// dependsAfter is what can be told of the task's depends from one parent's result.
func (t *task) dependsAfter(parent *task, result string) translate.Value {
	if t.depends.Terms == nil {
		return translate.Boolean(slices.Contains(goodResults, result) || result != "Omitted" && parent.node.Has("continueOn"))
	}
	return t.depends.Fold(func(term translate.Term) translate.Value {
		switch {
		case term.Task != parent.argoName, result != "Omitted" && (term.Result == "AnySucceeded" || term.Result == "AllFailed"):
			return translate.Name(translate.Bool, "x"+identifier(term.Task+term.Result))
		case term.Result == "":
			return translate.Boolean(slices.Contains(goodResults, result))
		}
		return translate.Boolean(term.Result == result)
	})
}

// planConditions decides which tasks have a gate, and which failures are tolerated.
func (s scope) planConditions() {
	// dooms holds the tasks whose omission is sure to reach a last task.
	dooms := map[*task]bool{}
	reaches := func(t *task, result string) bool {
		return t.children == nil || slices.ContainsFunc(t.children, func(child *task) bool { return dooms[child] && child.dependsAfter(t, result).Is(false) })
	}
	for _, t := range slices.Backward(s.graph.tasks) {
		dooms[t] = reaches(t, "Omitted")
		t.failureTolerated = !t.node.Has("continueOn") && (!reaches(t, "Failed") || !reaches(t, "Errored"))
	}
	for _, t := range s.graph.tasks {
		if t.depends.IsList() && !slices.ContainsFunc(t.parents, func(parent *task) bool { return parent.dependsCondition != nil || parent.failureTolerated }) {
			continue
		}
		s.currentNode = t.node
		gate := t.depends.Fold(func(term translate.Term) translate.Value {
			parent, _ := s.graph.find(term.Task) // readDAG has
			return s.hadResult(parent, term.Result)
		})
		for _, parent := range t.parents {
			if t.depends.Terms == nil {
				gate = translate.And(gate, translate.Or(s.hadResult(parent, ""), translate.And(translate.Boolean(parent.node.Has("continueOn")), parent.failed())))
			}
		}
		t.dependsCondition = new(s.limitLength(gate))
	}
}

// limitLength keeps a condition that is built of earlier ones from doubling with each task.
func (s scope) limitLength(condition translate.Value) translate.Value {
	if len(condition.Code) > expr.MaxSourceLength {
		s.reportError(s.currentNode, translate.ErrTooLong)
		return unknown
	}
	return condition
}

func (t *task) failed() translate.Value { return translate.OneOf(t.phase(), "Failed", "Error") }

// omitted holds if the task's depends did not.
func (t *task) omitted() translate.Value {
	switch {
	case t.dependsCondition == nil:
		return translate.OneOf(t.phase(), "Omitted")
	case t.node.Has("when"):
		return translate.Not(*t.dependsCondition)
	}
	return translate.OneOf(t.phase(), "Skipped", "Omitted")
}

// hadResult holds if a task had a result, or without one, if it went well.
func (s scope) hadResult(t *task, result string) translate.Value {
	if t.isLoop() && (result == "Succeeded" || result == "Skipped") {
		s.WarnOfDifference("a loop without items is Succeeded, where in Argo it is Skipped")
	}
	ran := translate.Or(translate.OneOf(t.phase(), "Succeeded"), t.failed())
	switch result {
	case "":
		daemon := translate.Boolean(t.callee == nil || t.callee.get("daemon").Bool())
		return translate.Or(translate.OneOf(t.phase(), "Succeeded"), s.hadResult(t, "skipped"), translate.And(daemon, s.hadResult(t, "Daemoned")))
	case "Skipped", "skipped":
		if !t.node.Has("when") {
			return translate.Boolean(false)
		} else if t.dependsCondition != nil {
			return translate.And(translate.OneOf(t.phase(), "Skipped"), *t.dependsCondition)
		}
		return translate.OneOf(t.phase(), "Skipped")
	case "Omitted":
		return t.omitted()
	case "Errored":
		return translate.OneOf(t.phase(), "Error")
	case "Daemoned":
		return translate.OneOf(t.phase(), "Running")
	case "AnySucceeded":
		return translate.And(translate.Boolean(t.isLoop()), ran, translate.Code(translate.Bool, "%s.exists(each, each.phase == 'Succeeded')", t.field("items")))
	case "AllFailed":
		return translate.And(translate.Boolean(t.isLoop()), t.failed(), translate.Code(translate.Bool, "%s.all(each, each.phase == 'Failed')", t.field("items")))
	}
	return translate.OneOf(t.phase(), result)
}

// argoStatus is a task's phase, in Argo's words.
func (s scope) argoStatus(t *task) translate.Value {
	if t.isLoop() {
		s.WarnOfDifference("a loop without items is Succeeded, where in Argo it is Skipped")
	}
	if t.dependsCondition != nil {
		return translate.IfElse(t.omitted(), translate.Literal("Omitted"), t.phase())
	}
	return t.phase()
}

// failureCheckStage returns the stage that fails the graph for a tolerated failure that nothing made up for, or nil.
func (s scope) failureCheckStage() *v1alpha1.StageDefinition {
	if !slices.ContainsFunc(s.graph.tasks, func(t *task) bool { return t.failureTolerated }) {
		return nil
	}
	s.currentNode = s.template.get("dag")
	s.log.Warnf(s.currentNode.Get("target"), "whether a failure is made up for is judged by the last tasks, and not by the target")
	// passes holds, for each task, if there is a way from it to the end on which nothing ran.
	passes := map[*task]translate.Value{}
	var (
		unforgiven []translate.Value
		culprits   string
	)
	for _, t := range slices.Backward(s.graph.tasks) {
		ways := []translate.Value{translate.Boolean(t.children == nil)}
		for _, child := range t.children {
			ways = append(ways, translate.And(translate.OneOf(child.phase(), "Skipped", "Omitted"), passes[child]))
		}
		if len(translate.Or(ways...).Code) <= expr.MaxSourceLength || t.failureTolerated {
			passes[t] = s.limitLength(translate.Or(ways...))
		} else {
			passes[t] = translate.Name(translate.Bool, translate.Or(ways...).Code[:expr.MaxSourceLength+1]) // too long for any task that reads it
		}
		if t.failureTolerated {
			unforgiven, culprits = append(unforgiven, translate.And(t.failed(), passes[t])), t.stage.Name+" or "+culprits
		}
	}
	stage := &v1alpha1.StageDefinition{Name: s.graph.names.reserve("verdict"), Always: true}
	stage.When, stage.Fail = toCondition(s.limitLength(translate.Or(unforgiven...))), culprits[:len(culprits)-len(" or ")]+" failed, and no later stage made up for it"
	return stage
}

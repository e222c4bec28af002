package convert

import (
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/expr"
)

// This file converts the `depends` of a DAG's tasks.
//
// A `depends` that only lists tasks becomes `needs`. Any other becomes a condition: the stage gets `always`, so that
// it is considered however its parents ended, and a `when` that tests their phases.
//
// Argo takes the outcome of a DAG from its last tasks, and a task that did not run passes on the failures before it.
// So a failure does not fail the DAG if some task ran on every path from the failed task to a last task. Such a task
// gets `allowFailure`, and one extra stage at the end fails the graph if no later task made up for it.

// goodResults are the results for which a bare task name in `depends` is true.
var goodResults = []string{"Succeeded", "Skipped", "Daemoned"}

const emptyLoopDifference = "a loop without items is Succeeded, where in Argo it is Skipped"

// dependsAfter evaluates the task's `depends` as far as the result of one parent determines it.
// The value is a constant if the results of the other parents do not matter.
func (t *task) dependsAfter(parent *task, result string) translate.Value {
	isGood := slices.Contains(goodResults, result)
	if t.depends.Terms == nil {
		return translate.Boolean(isGood || (result != "Omitted" && parent.node.Has("continueOn")))
	}
	return t.depends.Fold(func(term translate.Term) translate.Value {
		isAboutItems := term.Result == "AnySucceeded" || term.Result == "AllFailed"
		switch {
		case term.Task != parent.argoName, isAboutItems && result != "Omitted":
			// The term's value is not known, so a variable of its own stands for it.
			return translate.Name(translate.Bool, "x"+identifier(term.Task+term.Result))
		case term.Result == "":
			return translate.Boolean(isGood)
		}
		return translate.Boolean(term.Result == result)
	})
}

// planConditions sets failureTolerated and dependsCondition on the tasks of the current graph.
func (s scope) planConditions() {
	s.graph.markToleratedFailures()
	needsCondition := func(parent *task) bool { return parent.dependsCondition != nil || parent.failureTolerated }
	for _, t := range s.graph.tasks {
		if t.depends.IsList() && !slices.ContainsFunc(t.parents, needsCondition) {
			continue
		}
		s.currentNode = t.node
		condition := t.depends.Fold(func(term translate.Term) translate.Value {
			parent, _ := s.graph.find(term.Task) // readDAG has checked that it exists.
			return s.hadResult(parent, term.Result)
		})
		if t.depends.Terms == nil {
			// The task has `dependencies`, or is a step.
			for _, parent := range t.parents {
				continues := translate.And(translate.Boolean(parent.node.Has("continueOn")), parent.failed())
				condition = translate.And(condition, translate.Or(s.hadResult(parent, ""), continues))
			}
		}
		t.dependsCondition = new(s.limitLength(condition))
	}
}

// markToleratedFailures marks each task whose failure is not certain to reach a last task, and so fail the DAG.
func (g *graph) markToleratedFailures() {
	omissionReachesEnd := map[*task]bool{}
	reachesEnd := func(t *task, result string) bool {
		return t.children == nil || slices.ContainsFunc(t.children, func(child *task) bool {
			return omissionReachesEnd[child] && child.dependsAfter(t, result).Is(false)
		})
	}
	for _, t := range slices.Backward(g.tasks) {
		omissionReachesEnd[t] = reachesEnd(t, "Omitted")
		t.failureTolerated = !t.node.Has("continueOn") && (!reachesEnd(t, "Failed") || !reachesEnd(t, "Errored"))
	}
}

// limitLength reports a condition that is too long, and replaces it by a short one.
// A condition is built from those of earlier tasks, so without this its length could double with each task.
func (s scope) limitLength(condition translate.Value) translate.Value {
	if len(condition.Code) > expr.MaxSourceLength {
		s.reportError(s.currentNode, translate.ErrTooLong)
		return translate.Name(translate.Bool, "unknown")
	}
	return condition
}

// failed returns the condition that the task's stage did not succeed.
func (t *task) failed() translate.Value { return translate.OneOf(t.phase(), "Failed", "Error") }

// omitted returns the condition that Argo would have omitted the task, because its `depends` was false.
func (t *task) omitted() translate.Value {
	switch {
	case t.dependsCondition == nil:
		return translate.OneOf(t.phase(), "Omitted")
	case t.node.Has("when"):
		return translate.Not(*t.dependsCondition)
	}
	return translate.OneOf(t.phase(), "Skipped", "Omitted")
}

// skipped returns the condition that Argo would have skipped the task, because its `when` was false.
func (t *task) skipped() translate.Value {
	switch {
	case !t.node.Has("when"):
		return translate.Boolean(false)
	case t.dependsCondition != nil:
		return translate.And(translate.OneOf(t.phase(), "Skipped"), *t.dependsCondition)
	}
	return translate.OneOf(t.phase(), "Skipped")
}

// hadResult returns the condition that a task had one of Argo's results. The result "" means any of goodResults.
func (s scope) hadResult(t *task, result string) translate.Value {
	if t.isLoop() && (result == "Succeeded" || result == "Skipped") {
		s.WarnOfDifference(emptyLoopDifference)
	}
	succeeded := translate.OneOf(t.phase(), "Succeeded")
	switch result {
	case "":
		mayBeDaemon := translate.Boolean(t.callee == nil || t.callee.get("daemon").Bool())
		return translate.Or(succeeded, t.skipped(), translate.And(mayBeDaemon, s.hadResult(t, "Daemoned")))
	case "Skipped":
		return t.skipped()
	case "Omitted":
		return t.omitted()
	case "Errored":
		return translate.OneOf(t.phase(), "Error")
	case "Daemoned":
		return translate.OneOf(t.phase(), "Running")
	case "AnySucceeded":
		anySucceeded := translate.Code(translate.Bool, "%s.exists(each, each.phase == 'Succeeded')", t.field("items"))
		return translate.And(translate.Boolean(t.isLoop()), translate.Or(succeeded, t.failed()), anySucceeded)
	case "AllFailed":
		allFailed := translate.Code(translate.Bool, "%s.all(each, each.phase == 'Failed')", t.field("items"))
		return translate.And(translate.Boolean(t.isLoop()), t.failed(), allFailed)
	}
	return translate.OneOf(t.phase(), result)
}

// argoStatus returns the task's phase as Argo would report it.
func (s scope) argoStatus(t *task) translate.Value {
	if t.isLoop() {
		s.WarnOfDifference(emptyLoopDifference)
	}
	if t.dependsCondition != nil {
		return translate.IfElse(t.omitted(), translate.Literal("Omitted"), t.phase())
	}
	return t.phase()
}

// failureCheckStage returns the stage that fails the graph if no later task made up for a tolerated failure.
// It returns nil if the graph tolerates no failure.
func (s scope) failureCheckStage() *v1alpha1.StageDefinition {
	if !slices.ContainsFunc(s.graph.tasks, func(t *task) bool { return t.failureTolerated }) {
		return nil
	}
	s.currentNode = s.template.get("dag")
	s.log.Warnf(s.currentNode.Get("target"),
		"whether a failure is made up for is judged by the last tasks, and not by the target")

	// reachesEnd holds, for each task, the condition that nothing ran on some path from it to a last task.
	reachesEnd := map[*task]translate.Value{}
	var (
		failures   []translate.Value
		stageNames []string
	)
	for _, t := range slices.Backward(s.graph.tasks) {
		paths := []translate.Value{translate.Boolean(t.children == nil)}
		for _, child := range t.children {
			didNotRun := translate.OneOf(child.phase(), "Skipped", "Omitted")
			paths = append(paths, translate.And(didNotRun, reachesEnd[child]))
		}
		anyPath := translate.Or(paths...)
		if len(anyPath.Code) <= expr.MaxSourceLength || t.failureTolerated {
			reachesEnd[t] = s.limitLength(anyPath)
		} else {
			// This is an error only if a tolerated task includes it. It is cut short, but stays over the limit.
			reachesEnd[t] = translate.Name(translate.Bool, anyPath.Code[:expr.MaxSourceLength+1])
		}
		if t.failureTolerated {
			failures = append(failures, translate.And(t.failed(), reachesEnd[t]))
			stageNames = append(stageNames, t.stage.Name)
		}
	}
	slices.Reverse(stageNames)

	stage := &v1alpha1.StageDefinition{Name: s.graph.names.reserve("verdict"), Always: true}
	stage.When = toCondition(s.limitLength(translate.Or(failures...)))
	stage.Fail = strings.Join(stageNames, " or ") + " failed, and no later stage made up for it"
	return stage
}

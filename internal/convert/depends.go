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
	wentWell = []string{"Succeeded", "Skipped", "Daemoned"}
	unknown  = translate.Name(translate.Bool, "unknown")
)

// given is what can be told of the task's depends from one parent's result.
func (t *task) given(parent *task, result string) translate.Value {
	if t.depends.Terms == nil {
		return translate.Boolean(slices.Contains(wentWell, result) || result != "Omitted" && parent.node.Has("continueOn"))
	}
	return t.depends.Fold(func(term translate.Term) translate.Value {
		switch {
		case term.Task != parent.written, result != "Omitted" && (term.Result == "AnySucceeded" || term.Result == "AllFailed"):
			return translate.Name(translate.Bool, "x"+identifier(term.Task+term.Result))
		case term.Result == "":
			return translate.Boolean(slices.Contains(wentWell, result))
		}
		return translate.Boolean(term.Result == result)
	})
}

// judge decides which tasks have a gate, and which failures are tolerated.
func (s scope) judge() {
	// dooms holds the tasks whose omission is sure to reach a last task.
	dooms := map[*task]bool{}
	reaches := func(t *task, result string) bool {
		return t.children == nil || slices.ContainsFunc(t.children, func(child *task) bool { return dooms[child] && child.given(t, result).Is(false) })
	}
	for _, t := range slices.Backward(s.graph.tasks) {
		dooms[t] = reaches(t, "Omitted")
		t.tolerated = !t.node.Has("continueOn") && (!reaches(t, "Failed") || !reaches(t, "Errored"))
	}
	for _, t := range s.graph.tasks {
		if t.depends.IsList() && !slices.ContainsFunc(t.parents, func(parent *task) bool { return parent.gate != nil || parent.tolerated }) {
			continue
		}
		s.at = t.node
		gate := t.depends.Fold(func(term translate.Term) translate.Value {
			parent, _ := s.graph.find(term.Task) // readDAG has
			return s.had(parent, term.Result)
		})
		for _, parent := range t.parents {
			if t.depends.Terms == nil {
				gate = translate.And(gate, translate.Or(s.had(parent, ""), translate.And(translate.Boolean(parent.node.Has("continueOn")), parent.failed())))
			}
		}
		t.gate = new(s.bounded(gate))
	}
}

// bounded keeps a condition that is built of earlier ones from doubling with each task.
func (s scope) bounded(holds translate.Value) translate.Value {
	if len(holds.Code) > expr.MaxSourceLength {
		s.fail(s.at, translate.ErrTooLong)
		return unknown
	}
	return holds
}

func (t *task) failed() translate.Value { return translate.OneOf(t.phase(), "Failed", "Error") }

// omitted holds if the task's depends did not.
func (t *task) omitted() translate.Value {
	switch {
	case t.gate == nil:
		return translate.OneOf(t.phase(), "Omitted")
	case t.node.Has("when"):
		return translate.Not(*t.gate)
	}
	return translate.OneOf(t.phase(), "Skipped", "Omitted")
}

// had holds if a task had a result, or without one, if it went well.
func (s scope) had(t *task, result string) translate.Value {
	if t.loops() && (result == "Succeeded" || result == "Skipped") {
		s.Differs("a loop without items is Succeeded, where in Argo it is Skipped")
	}
	ran := translate.Or(translate.OneOf(t.phase(), "Succeeded"), t.failed())
	switch result {
	case "":
		daemon := translate.Boolean(t.callee == nil || t.callee.get("daemon").Bool())
		return translate.Or(translate.OneOf(t.phase(), "Succeeded"), s.had(t, "skipped"), translate.And(daemon, s.had(t, "Daemoned")))
	case "Skipped", "skipped":
		if !t.node.Has("when") {
			return translate.Boolean(false)
		} else if t.gate != nil {
			return translate.And(translate.OneOf(t.phase(), "Skipped"), *t.gate)
		}
		return translate.OneOf(t.phase(), "Skipped")
	case "Omitted":
		return t.omitted()
	case "Errored":
		return translate.OneOf(t.phase(), "Error")
	case "Daemoned":
		return translate.OneOf(t.phase(), "Running")
	case "AnySucceeded":
		return translate.And(translate.Boolean(t.loops()), ran, translate.Code(translate.Bool, "%s.exists(each, each.phase == 'Succeeded')", t.field("items")))
	case "AllFailed":
		return translate.And(translate.Boolean(t.loops()), t.failed(), translate.Code(translate.Bool, "%s.all(each, each.phase == 'Failed')", t.field("items")))
	}
	return translate.OneOf(t.phase(), result)
}

// status is a task's phase, in Argo's words.
func (s scope) status(t *task) translate.Value {
	if t.loops() {
		s.Differs("a loop without items is Succeeded, where in Argo it is Skipped")
	}
	if t.gate != nil {
		return translate.Choose(t.omitted(), translate.Literal("Omitted"), t.phase())
	}
	return t.phase()
}

// verdict returns the stage that fails the graph for a tolerated failure that nothing made up for, or nil.
func (s scope) verdict() *v1alpha1.StageDefinition {
	if !slices.ContainsFunc(s.graph.tasks, func(t *task) bool { return t.tolerated }) {
		return nil
	}
	s.at = s.template.get("dag")
	s.log.Warnf(s.at.Get("target"), "whether a failure is made up for is judged by the last tasks, and not by the target")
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
		if len(translate.Or(ways...).Code) <= expr.MaxSourceLength || t.tolerated {
			passes[t] = s.bounded(translate.Or(ways...))
		} else {
			passes[t] = translate.Name(translate.Bool, translate.Or(ways...).Code[:expr.MaxSourceLength+1]) // too long for any task that reads it
		}
		if t.tolerated {
			unforgiven, culprits = append(unforgiven, translate.And(t.failed(), passes[t])), t.stage.Name+" or "+culprits
		}
	}
	stage := &v1alpha1.StageDefinition{Name: s.graph.names.take("verdict"), Always: true}
	stage.When, stage.Fail = condition(s.bounded(translate.Or(unforgiven...))), culprits[:len(culprits)-len(" or ")]+" failed, and no later stage made up for it"
	return stage
}

package convert

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

const (
	exitHook = "exit"
	// endOnly is the difference of a hook that Argo would test all along.
	endOnly = "the hook is tested once, at the end, and not as things change"
)

// onExit converts the older form of an exit hook, which is given the workflow's arguments.
func (s scope) onExit(name *source.Node, stageName string) v1alpha1.StageDefinition {
	stage := v1alpha1.StageDefinition{Name: s.graph.names.take(stageName)}
	var callee *template
	callee, stage.Uses = s.local(name)
	stage.With = s.supply(callee, name)
	for _, input := range callee.get("inputs", "parameters").Items() {
		if param := input.Get("name").Text(); named(s.spec.Get("arguments", "parameters"), param) != nil {
			value, _ := s.want("workflow.parameters." + param) // a parameter can always be had
			stage.With[identifier(param)] = *valueOf(value.Argument())
		}
	}
	return stage
}

func (s scope) hook(node *source.Node, stageName string) v1alpha1.StageDefinition {
	stage := v1alpha1.StageDefinition{Name: s.graph.names.take(stageName)}
	var callee *template
	callee, stage.Uses = s.callee(node, stageName)
	stage.With = s.arguments(callee, node)
	return stage
}

// atStart reports whether a hook's expression holds as soon as its task, or the workflow, runs.
func (s scope) atStart(name string, hook *source.Node) bool {
	if name == exitHook {
		return false
	}
	quiet := *s.unit
	quiet.log = &source.Log{}
	trial := s
	trial.unit, trial.starting, trial.final = &quiet, s.task, false
	holds := trial.test(hook.Get("expression"))
	if !holds.Is(true) && !holds.Is(false) {
		s.log.Warnf(hook, endOnly)
	}
	return holds.Is(true)
}

// hooks returns a stage for each of a task's. Its children wait for them, and their failure fails nothing.
func (s scope) hooks(t *task) (stages []v1alpha1.StageDefinition) {
	add := func(stage v1alpha1.StageDefinition) {
		stage.AllowFailure = true
		stages, t.tails = append(stages, stage), append(t.tails, stage.Name)
	}
	after := func(stage v1alpha1.StageDefinition, holds translate.Value) {
		stage.Needs, stage.Always = []string{t.stage.Name}, true
		ends := []string{"Succeeded", "Failed", "Error"}
		if !slices.ContainsFunc(ends, func(end string) bool { return translate.OneOf(t.phase(), end).Code == holds.Code }) {
			holds = translate.And(translate.OneOf(t.phase(), ends...), holds)
		}
		stage.When = condition(holds)
		add(stage)
	}
	if name := t.node.Get("onExit"); name != nil {
		after(s.onExit(name, t.stage.Name+"-exit"), translate.Boolean(true))
	}
	for name, hook := range t.node.Get("hooks").Fields() {
		if !s.atStart(name, hook) {
			after(s.hook(hook, t.stage.Name+"-"+name), s.test(hook.Get("expression")))
			continue
		}
		early := s
		early.starting = t
		stage := early.hook(hook, t.stage.Name+"-"+name)
		if stage.Needs, stage.Always = slices.Clone(t.stage.Needs), t.stage.Always; !t.loops() {
			stage.When = t.stage.When
		}
		add(stage)
	}
	if stages != nil && t.loops() {
		s.log.Warnf(t.node, "the hooks run once for the whole loop, and not for each item")
	}
	return stages
}

// workflowHooks converts the exit handler, and the workflow's other hooks.
func (s scope) workflowHooks() {
	last := s
	last.final = true
	if name := s.spec.Get("onExit"); name != nil {
		s.workflow.Finally = append(s.workflow.Finally, last.onExit(name, name.Text()))
	}
	for name, hook := range s.spec.Get("hooks").Fields() {
		if s.atStart(name, hook) {
			stage := s.hook(hook, "on-"+name)
			stage.AllowFailure = true
			s.workflow.Stages = append(s.workflow.Stages, stage)
			continue
		}
		stage := last.hook(hook, "on-"+name)
		stage.When, stage.AllowFailure = condition(last.test(hook.Get("expression"))), name != exitHook
		s.workflow.Finally = append(s.workflow.Finally, stage)
	}
	if s.workflow.Stages == nil && s.workflow.Finally != nil {
		s.workflow.Finally = nil
		s.log.Warnf(s.spec, "without an entrypoint this is a library, so its exit handler is left out")
	}
}

package convert

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

const (
	exitHook = "exit"
	// hookTestedOnce is the difference of a hook that Argo would test all along.
	hookTestedOnce = "the hook is tested once, at the end, and not as things change"
)

// convertOnExit converts the older form of an exit hook, which is given the workflow's arguments.
func (s scope) convertOnExit(name *source.Node, stageName string) v1alpha1.StageDefinition {
	stage := v1alpha1.StageDefinition{Name: s.graph.names.reserve(stageName)}
	var callee *template
	callee, stage.Uses = s.resolveLocalTemplate(name)
	stage.With = s.inheritedArguments(callee, name)
	for _, input := range callee.get("inputs", "parameters").Items() {
		if param := input.Get("name").Text(); findByName(s.spec.Get("arguments", "parameters"), param) != nil {
			value, _ := s.resolveInherited("workflow.parameters." + param) // a parameter can always be had
			stage.With[identifier(param)] = *valueOf(value.Argument())
		}
	}
	return stage
}

func (s scope) convertHook(node *source.Node, stageName string) v1alpha1.StageDefinition {
	stage := v1alpha1.StageDefinition{Name: s.graph.names.reserve(stageName)}
	var callee *template
	callee, stage.Uses = s.resolveCallee(node, stageName)
	stage.With = s.convertArguments(callee, node)
	return stage
}

// hookRunsAtStart reports whether a hook's expression holds as soon as its task, or the workflow, runs.
func (s scope) hookRunsAtStart(name string, hook *source.Node) bool {
	if name == exitHook {
		return false
	}
	quiet := *s.inputObject
	quiet.log = &source.Log{}
	trial := s
	trial.inputObject, trial.startingTask, trial.inExitHandler = &quiet, s.task, false
	condition := trial.exprCondition(hook.Get("expression"))
	if !condition.Is(true) && !condition.Is(false) {
		s.log.Warnf(hook, hookTestedOnce)
	}
	return condition.Is(true)
}

// convertTaskHooks returns a stage for each of a task's. Its children wait for them, and their failure fails nothing.
func (s scope) convertTaskHooks(t *task) (stages []v1alpha1.StageDefinition) {
	add := func(stage v1alpha1.StageDefinition) {
		stage.AllowFailure = true
		stages, t.followUpStages = append(stages, stage), append(t.followUpStages, stage.Name)
	}
	after := func(stage v1alpha1.StageDefinition, condition translate.Value) {
		stage.Needs, stage.Always = []string{t.stage.Name}, true
		ends := []string{"Succeeded", "Failed", "Error"}
		if !slices.ContainsFunc(ends, func(end string) bool { return translate.OneOf(t.phase(), end).Code == condition.Code }) {
			condition = translate.And(translate.OneOf(t.phase(), ends...), condition)
		}
		stage.When = toCondition(condition)
		add(stage)
	}
	if name := t.node.Get("onExit"); name != nil {
		after(s.convertOnExit(name, t.stage.Name+"-exit"), translate.Boolean(true))
	}
	for name, hook := range t.node.Get("hooks").Fields() {
		if !s.hookRunsAtStart(name, hook) {
			after(s.convertHook(hook, t.stage.Name+"-"+name), s.exprCondition(hook.Get("expression")))
			continue
		}
		early := s
		early.startingTask = t
		stage := early.convertHook(hook, t.stage.Name+"-"+name)
		if stage.Needs, stage.Always = slices.Clone(t.stage.Needs), t.stage.Always; !t.isLoop() {
			stage.When = t.stage.When
		}
		add(stage)
	}
	if stages != nil && t.isLoop() {
		s.log.Warnf(t.node, "the hooks run once for the whole loop, and not for each item")
	}
	return stages
}

// convertWorkflowHooks converts the exit handler, and the workflow's other hooks.
func (s scope) convertWorkflowHooks() {
	last := s
	last.inExitHandler = true
	if name := s.spec.Get("onExit"); name != nil {
		s.workflow.Finally = append(s.workflow.Finally, last.convertOnExit(name, name.Text()))
	}
	for name, hook := range s.spec.Get("hooks").Fields() {
		if s.hookRunsAtStart(name, hook) {
			stage := s.convertHook(hook, "on-"+name)
			stage.AllowFailure = true
			s.workflow.Stages = append(s.workflow.Stages, stage)
			continue
		}
		stage := last.convertHook(hook, "on-"+name)
		stage.When, stage.AllowFailure = toCondition(last.exprCondition(hook.Get("expression"))), name != exitHook
		s.workflow.Finally = append(s.workflow.Finally, stage)
	}
	if s.workflow.Stages == nil && s.workflow.Finally != nil {
		s.workflow.Finally = nil
		s.log.Warnf(s.spec, "without an entrypoint this is a library, so its exit handler is left out")
	}
}

package convert

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

const (
	exitHook = "exit"
	// hookTestedOnce is the warning for a hook whose expression Argo would evaluate again at every change.
	hookTestedOnce = "the hook is tested once, at the end, and not as things change"
)

// convertOnExit converts `onExit`, the older form of an exit hook. Its template is passed the workflow's arguments.
func (s scope) convertOnExit(name *source.Node, stageName string) v1alpha1.StageDefinition {
	stage := v1alpha1.StageDefinition{Name: s.graph.names.reserve(stageName)}
	var callee *template
	callee, stage.Uses = s.resolveLocalTemplate(name)
	stage.With = s.inheritedArguments(callee, name)
	for _, input := range callee.get("inputs", "parameters").Items() {
		param := input.Get("name").Text()
		if findByName(s.spec.Get("arguments", "parameters"), param) != nil {
			value, _ := s.resolveInherited("workflow.parameters." + param) // A parameter always resolves.
			stage.With[identifier(param)] = *valueOf(value.Argument())
		}
	}
	return stage
}

// convertHook returns the stage that runs a hook's template, without saying when it runs.
func (s scope) convertHook(node *source.Node, stageName string) v1alpha1.StageDefinition {
	stage := v1alpha1.StageDefinition{Name: s.graph.names.reserve(stageName)}
	var callee *template
	callee, stage.Uses = s.resolveCallee(node, stageName)
	stage.With = s.convertArguments(callee, node)
	return stage
}

// hookRunsAtStart reports whether a hook's expression is true as soon as its task, or the workflow, is running.
func (s scope) hookRunsAtStart(name string, hook *source.Node) bool {
	if name == exitHook {
		return false
	}
	trial := s.withoutFindings()
	trial.startingTask = s.task
	trial.inExitHandler = false
	condition := trial.exprCondition(hook.Get("expression"))
	if !condition.Is(true) && !condition.Is(false) {
		s.log.Warnf(hook, hookTestedOnce)
	}
	return condition.Is(true)
}

// convertTaskHooks returns a stage for each hook of a task.
// The task's children wait for these stages, and their failure does not fail the graph.
func (s scope) convertTaskHooks(t *task) (stages []v1alpha1.StageDefinition) {
	add := func(stage v1alpha1.StageDefinition) {
		stage.AllowFailure = true
		stages = append(stages, stage)
		t.followUpStages = append(t.followUpStages, stage.Name)
	}
	addAfterTask := func(stage v1alpha1.StageDefinition, condition translate.Value) {
		stage.Needs = []string{t.stage.Name}
		stage.Always = true
		// A hook runs only if its task ran. A condition that tests for one of these phases already says so.
		ranPhases := []string{"Succeeded", "Failed", "Error"}
		isCondition := func(phase string) bool { return translate.OneOf(t.phase(), phase).Code == condition.Code }
		if !slices.ContainsFunc(ranPhases, isCondition) {
			condition = translate.And(translate.OneOf(t.phase(), ranPhases...), condition)
		}
		stage.When = toCondition(condition)
		add(stage)
	}
	if name := t.node.Get("onExit"); name != nil {
		addAfterTask(s.convertOnExit(name, t.stage.Name+"-exit"), translate.Boolean(true))
	}
	for name, hook := range t.node.Get("hooks").Fields() {
		if !s.hookRunsAtStart(name, hook) {
			addAfterTask(s.convertHook(hook, t.stage.Name+"-"+name), s.exprCondition(hook.Get("expression")))
			continue
		}
		// The hook's stage starts beside the task's own.
		startScope := s
		startScope.startingTask = t
		stage := startScope.convertHook(hook, t.stage.Name+"-"+name)
		stage.Needs = slices.Clone(t.stage.Needs)
		stage.Always = t.stage.Always
		if !t.isLoop() {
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
	exitScope := s
	exitScope.inExitHandler = true
	if name := s.spec.Get("onExit"); name != nil {
		s.workflow.Finally = append(s.workflow.Finally, exitScope.convertOnExit(name, name.Text()))
	}
	for name, hook := range s.spec.Get("hooks").Fields() {
		if s.hookRunsAtStart(name, hook) {
			stage := s.convertHook(hook, "on-"+name)
			stage.AllowFailure = true
			s.workflow.Stages = append(s.workflow.Stages, stage)
			continue
		}
		stage := exitScope.convertHook(hook, "on-"+name)
		stage.When = toCondition(exitScope.exprCondition(hook.Get("expression")))
		stage.AllowFailure = name != exitHook
		s.workflow.Finally = append(s.workflow.Finally, stage)
	}
	if s.workflow.Stages == nil && s.workflow.Finally != nil {
		s.workflow.Finally = nil
		s.log.Warnf(s.spec, "without an entrypoint this is a library, so its exit handler is left out")
	}
}

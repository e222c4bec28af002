package convert

import (
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/suggest"
)

// maxTasks is Windlass's limit on the stages of a workflow.
const maxTasks = 2000

// graph holds the tasks of a `steps` or `dag` template. Once sorted, each comes after those that it depends on.
type graph struct {
	tasks []*task
	names stageNames
}

// task is one step of a `steps` template, or one task of a DAG.
type task struct {
	node     *source.Node
	argoName string
	// callee is the template that the task runs. It is nil if that is not among the files.
	callee  *template
	stage   v1alpha1.StageDefinition
	depends translate.Depends
	// parents are the tasks that it depends on, and children those that depend on it.
	parents, children []*task
	ancestors         map[*task]bool
	// followUpStages names the extra stages, such as those of hooks, that the task's children also wait for.
	followUpStages []string

	// dependsCondition is set if the task's `depends` becomes a `when`.
	// Where Argo would omit the task, the stage is then Skipped.
	dependsCondition *translate.Value
	// failureTolerated is true if it depends on later tasks whether this task's failure fails the graph.
	failureTolerated bool
	// dagHasTarget is true if the task's DAG has a `target`, which may leave the task out.
	dagHasTarget bool
}

// find returns the task that has a name in the Argo manifest.
func (g *graph) find(name string) (*task, error) {
	var known []string
	for _, t := range g.tasks {
		if t.argoName == name {
			return t, nil
		}
		known = append(known, t.argoName)
	}
	return nil, fmt.Errorf("there is no step or task %q: %s", name, suggest.Advice(name, known))
}

// field returns the expression for a field of the task's stage, such as stages.build.outputs.
func (t *task) field(keys ...string) translate.Value {
	return translate.Name(translate.Any, "stages."+t.stage.Name).Select(keys...)
}

func (t *task) phase() translate.Value {
	return translate.Name(translate.String, t.field("phase").Code)
}

func (t *task) isLoop() bool {
	return slices.ContainsFunc([]string{"withItems", "withParam", "withSequence"}, t.node.Has)
}

// mayLackOutputs reports whether a later task may run although this one has no outputs.
func (t *task) mayLackOutputs() bool {
	return t.dependsCondition != nil || t.failureTolerated || t.dagHasTarget ||
		slices.ContainsFunc([]string{"when", "continueOn", "hooks", "onExit"}, t.node.Has)
}

// isAfter reports whether the task depends on another, directly or through other tasks.
func (t *task) isAfter(other *task) bool { return t.ancestors[other] }

func (t *task) dependOn(parent *task) {
	if !slices.Contains(t.parents, parent) {
		t.parents = append(t.parents, parent)
		parent.children = append(parent.children, t)
	}
}

// convertGraph converts the steps or the DAG of the current template to stages.
func (s scope) convertGraph(converted *v1alpha1.Template) {
	node := s.template.node
	if s.template.kind == "steps" {
		s.readSteps(node.Get("steps"))
	} else {
		s.readDAG(node.Get("dag"))
	}
	if len(s.graph.tasks) > maxTasks {
		s.log.Errorf(node.MarkRead(), "a workflow has at most 2,000 stages: use a loop")
		s.graph.tasks = nil
	}
	if !s.sortTasks() {
		node.MarkRead()
		return
	}
	s.planConditions()
	for _, t := range s.graph.tasks {
		converted.Stages = append(converted.Stages, s.convertTask(t)...)
	}
	if check := s.failureCheckStage(); check != nil {
		converted.Stages = append(converted.Stages, *check)
	}
	s.convertParallelism(converted)
}

func (s scope) addTask(node *source.Node) *task {
	t := &task{node: node, argoName: node.Get("name").Text(), ancestors: map[*task]bool{}}
	t.stage.Name = s.graph.names.reserve(t.argoName)
	t.callee, t.stage.Uses = s.resolveCallee(node, t.argoName)
	s.graph.tasks = append(s.graph.tasks, t)
	return t
}

// readSteps adds a task for each step. Each depends on all the steps of the group before it.
func (s scope) readSteps(groups *source.Node) {
	var before []*task
	for _, group := range groups.Items() {
		if group.IsMap() { // This is the form in which the API server stores a group.
			group = group.Get("steps")
		}
		var current []*task
		for _, node := range group.Items() {
			t := s.addTask(node)
			for _, parent := range before {
				t.dependOn(parent)
			}
			current = append(current, t)
		}
		if current != nil {
			before = current
		}
	}
}

// readDAG adds the tasks of a DAG, and links each to those in its `depends` and `dependencies`.
func (s scope) readDAG(dag *source.Node) {
	// Whatever failFast says, Argo goes on with the branches that do not depend on a failure.
	dag.Get("failFast").Bool()
	for _, node := range dag.Get("tasks").Items() {
		s.addTask(node).dagHasTarget = dag.Has("target")
	}
	for _, t := range s.graph.tasks {
		var err error
		t.depends, err = translate.ParseDepends(t.node.Get("depends").Text())
		s.reportError(t.node.Get("depends"), err)
		link := func(name string, at *source.Node) {
			if parent, err := s.graph.find(name); err != nil {
				s.reportError(at, err)
				t.depends = translate.Depends{}
			} else {
				t.dependOn(parent)
			}
		}
		for _, term := range t.depends.Terms {
			link(term.Task, t.node.Get("depends"))
		}
		for _, name := range t.node.Get("dependencies").Items() {
			link(name.Text(), name)
		}
	}
}

// sortTasks puts each task after its parents, and otherwise keeps the order of the manifest.
// It returns false if the tasks form a cycle.
func (s scope) sortTasks() bool {
	var sorted []*task
	placed := map[*task]bool{}
	for rest := s.graph.tasks; len(rest) > 0; {
		i := slices.IndexFunc(rest, func(t *task) bool {
			return !slices.ContainsFunc(t.parents, func(parent *task) bool { return !placed[parent] })
		})
		if i < 0 {
			s.log.Errorf(rest[0].node, "the tasks depend on each other in a cycle")
			s.graph.tasks = nil
			return false
		}
		next := rest[i]
		for _, parent := range next.parents {
			next.ancestors[parent] = true
			mergeMaps(next.ancestors, parent.ancestors)
		}
		placed[next] = true
		sorted = append(sorted, next)
		rest = slices.Delete(rest, i, i+1)
	}
	s.graph.tasks = sorted
	return true
}

// convertTask returns the task's own stage, followed by the stages for its `continueOn` and its hooks.
func (s scope) convertTask(t *task) []v1alpha1.StageDefinition {
	s.task = t
	stage := &t.stage
	for _, parent := range t.parents {
		stage.Needs = slices.Concat(stage.Needs, []string{parent.stage.Name}, parent.followUpStages)
	}
	runs := s.isTargeted(t)
	if t.dependsCondition != nil {
		stage.Always = true
		runs = translate.And(*t.dependsCondition, runs)
	}
	if t.isLoop() && t.callee.exportedGlobals() != nil {
		s.log.Warnf(t.node, "a loop's items set no global output: read the step's outputs, which are lists")
	}
	itemScope := s.convertLoop(t.node, &stage.Work)
	runs = translate.And(runs, itemScope.whenCondition(t.node.Get("when")))
	stage.When = toCondition(runs)
	stage.With = itemScope.convertArguments(t.callee, t.node)
	stage.AllowFailure = t.failureTolerated
	guards := s.convertContinueOn(t)
	return slices.Concat([]v1alpha1.StageDefinition{*stage}, guards, s.convertTaskHooks(t))
}

// isTargeted returns the condition that the DAG's target is this task, or a task that depends on it.
func (s scope) isTargeted(t *task) translate.Value {
	if !t.dagHasTarget {
		return translate.Boolean(true)
	}
	var dependents []string
	for _, other := range s.graph.tasks {
		if other == t || other.isAfter(t) {
			dependents = append(dependents, other.argoName)
		}
	}
	target := s.text(s.template.get("dag", "target"))
	if text, known := target.Constant(); known {
		isDependent := func(name string) bool { return slices.Contains(dependents, name) }
		return translate.Boolean(text == "" || slices.ContainsFunc(strings.Fields(text), isDependent))
	}
	// An empty target means every task.
	isDependent := translate.OneOf(translate.Name(translate.String, "name"), append(dependents, "")...)
	return translate.Code(translate.Bool, "%s.split(' ').exists(name, %v)", target, isDependent)
}

// convertContinueOn sets `allowFailure` on the task's stage, which allows both Failed and Error.
// If Argo continues only after an error, it also returns a stage that fails if the task's stage is Failed.
func (s scope) convertContinueOn(t *task) []v1alpha1.StageDefinition {
	node := t.node.Get("continueOn")
	onFailed := node.Get("failed").Bool()
	onError := node.Get("error").Bool()
	t.stage.AllowFailure = t.stage.AllowFailure || onFailed || onError
	if onFailed && !onError {
		s.log.Warnf(node, "allowFailure also goes on after an Error, such as a pod that is lost")
	}
	if onFailed || !onError {
		return nil
	}
	guard := v1alpha1.StageDefinition{Name: s.graph.names.reserve(t.stage.Name + "-failed")}
	guard.When = toCondition(translate.OneOf(t.phase(), "Failed"))
	guard.Fail = translate.Concat(translate.Literal(t.stage.Name+": "), t.field("message")).Template()
	t.followUpStages = append(t.followUpStages, guard.Name)
	return []v1alpha1.StageDefinition{guard}
}

// convertParallelism converts a template's `parallelism` and `failFast`.
// Argo counts only the template's own tasks, while Windlass counts all the pods beneath a graph. So if the tasks run
// one after another anyway, the limit is put only on their loops.
func (s scope) convertParallelism(converted *v1alpha1.Template) {
	limit := s.template.get("parallelism")
	failFast := s.template.get("failFast")
	for i := range converted.Stages {
		stage := &converted.Stages[i]
		if stage.ForEach == nil {
			continue
		}
		stage.Parallelism = s.count(limit)
		if failFast.Bool() && !stage.AllowFailure {
			stage.FailFast = new(true)
		}
	}
	if !s.graph.isSequential() {
		converted.Parallelism = s.count(limit)
		mayRunGraph := func(t *task) bool { return t.callee == nil || t.callee.isGraph() }
		if slices.ContainsFunc(s.graph.tasks, mayRunGraph) {
			s.log.Warnf(limit,
				"parallelism also counts the pods of the templates that these use, so fewer may run at once")
		}
		if failFast.Bool() {
			converted.FailFast = new(true)
		}
	}
	if failFast.Bool() && limit.Text() != "1" {
		s.log.Warnf(failFast, "failFast cancels what is running, where Argo lets it finish")
	}
}

// isSequential reports whether each task depends on the one before it.
func (g *graph) isSequential() bool {
	for i := 1; i < len(g.tasks); i++ {
		if !g.tasks[i].isAfter(g.tasks[i-1]) {
			return false
		}
	}
	return true
}

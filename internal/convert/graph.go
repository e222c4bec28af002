package convert

import (
	"cmp"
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

// graph is the tasks of a template, each after those that it depends on.
type graph struct {
	tasks []*task
	names stageNames
}

// task is a step or a DAG's task.
type task struct {
	node     *source.Node
	argoName string
	// callee is nil if it is not among the files.
	callee  *template
	stage   v1alpha1.StageDefinition
	depends translate.Depends
	// parents are the tasks that it depends on, and children those that depend on it.
	parents, children []*task
	ancestors         map[*task]bool
	// followUpStages names the stages, besides its own, that its children wait for.
	followUpStages []string

	// dependsCondition is set if a `when` stands for its depends. Where Argo would omit the task, the stage is then skipped.
	dependsCondition *translate.Value
	// failureTolerated is true if it is left to other tasks whether its failure fails the graph.
	failureTolerated bool
	// dagHasTarget is true of each task of a DAG that has a target.
	dagHasTarget bool
}

func (g *graph) find(name string) (*task, error) {
	var known []string
	for _, t := range g.tasks {
		if known = append(known, t.argoName); t.argoName == name {
			return t, nil
		}
	}
	return nil, fmt.Errorf("there is no step or task %q: %s", name, suggest.Advice(name, known))
}

func (t *task) field(keys ...string) translate.Value {
	return translate.Name(translate.Any, "stages."+t.stage.Name).Select(keys...)
}

func (t *task) phase() translate.Value {
	return translate.Name(translate.String, t.field("phase").Code)
}

func (t *task) isLoop() bool {
	return slices.ContainsFunc([]string{"withItems", "withParam", "withSequence"}, t.node.Has)
}

// mayLackOutputs reports whether a later task can find it without outputs.
func (t *task) mayLackOutputs() bool {
	return t.dependsCondition != nil || t.failureTolerated || t.dagHasTarget || slices.ContainsFunc([]string{"when", "continueOn", "hooks", "onExit"}, t.node.Has)
}

func (t *task) isAfter(other *task) bool { return t.ancestors[other] }

func (t *task) dependOn(parent *task) {
	if !slices.Contains(t.parents, parent) {
		t.parents, parent.children = append(t.parents, parent), append(parent.children, t)
	}
}

// convertGraph converts the steps or the DAG of the scope's template.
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
	if verdict := s.failureCheckStage(); verdict != nil {
		converted.Stages = append(converted.Stages, *verdict)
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

func (s scope) readSteps(groups *source.Node) {
	var before []*task
	for _, group := range groups.Items() {
		if group.IsMap() { // as the API server stores it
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

func (s scope) readDAG(dag *source.Node) {
	// Whatever this says, Argo goes on with the branches that do not depend on a failure.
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

// sortTasks keeps the order written as far as it can, and reports whether there is no cycle.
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
		placed[next], sorted, rest = true, append(sorted, next), slices.Delete(rest, i, i+1)
	}
	s.graph.tasks = sorted
	return true
}

// convertTask returns a task's stage, and those of its hooks.
func (s scope) convertTask(t *task) []v1alpha1.StageDefinition {
	s.task = t
	stage := &t.stage
	for _, parent := range t.parents {
		stage.Needs = slices.Concat(stage.Needs, []string{parent.stage.Name}, parent.followUpStages)
	}
	runs := s.isTargeted(t)
	if t.dependsCondition != nil {
		stage.Always, runs = true, translate.And(*t.dependsCondition, runs)
	}
	if t.isLoop() && t.callee.exportedGlobals() != nil {
		s.log.Warnf(t.node, "a loop's items set no global output: read the step's outputs, which are lists")
	}
	within := s.convertLoop(t.node, &stage.Work)
	runs = translate.And(runs, within.whenCondition(t.node.Get("when")))
	stage.When, stage.With = toCondition(runs), within.convertArguments(t.callee, t.node)
	stage.AllowFailure = t.failureTolerated
	guards := s.convertContinueOn(t)
	return slices.Concat([]v1alpha1.StageDefinition{*stage}, guards, s.convertTaskHooks(t))
}

// isTargeted holds if the DAG's target is the task, or depends on it.
func (s scope) isTargeted(t *task) translate.Value {
	if !t.dagHasTarget {
		return translate.Boolean(true)
	}
	var leads []string
	for _, other := range s.graph.tasks {
		if other == t || other.isAfter(t) {
			leads = append(leads, other.argoName)
		}
	}
	target := s.text(s.template.get("dag", "target"))
	if text, known := target.Constant(); known {
		return translate.Boolean(text == "" || slices.ContainsFunc(strings.Fields(text), func(name string) bool { return slices.Contains(leads, name) }))
	}
	return translate.Code(translate.Bool, "%s.split(' ').exists(name, %v)", target, translate.OneOf(translate.Name(translate.String, "name"), append(leads, "")...))
}

// convertContinueOn allows the task's failure. If that is only for an error, it returns a stage that fails in its place.
func (s scope) convertContinueOn(t *task) []v1alpha1.StageDefinition {
	node := t.node.Get("continueOn")
	failed, errored := node.Get("failed").Bool(), node.Get("error").Bool()
	t.stage.AllowFailure = t.stage.AllowFailure || failed || errored
	if failed && !errored {
		s.log.Warnf(node, "allowFailure also goes on after an Error, such as a pod that is lost")
	}
	if failed || !errored {
		return nil
	}
	guard := v1alpha1.StageDefinition{Name: s.graph.names.reserve(t.stage.Name + "-failed")}
	guard.When, guard.Fail = toCondition(translate.OneOf(t.phase(), "Failed")), translate.Concat(translate.Literal(t.stage.Name+": "), t.field("message")).Template()
	t.followUpStages = append(t.followUpStages, guard.Name)
	return []v1alpha1.StageDefinition{guard}
}

// convertParallelism converts parallelism and failFast. Argo counts a template's own tasks, and Windlass all the pods beneath a graph.
func (s scope) convertParallelism(converted *v1alpha1.Template) {
	limit, failFast := s.template.get("parallelism"), s.template.get("failFast")
	oneByOne := true
	for i, t := range s.graph.tasks {
		oneByOne = oneByOne && (i == 0 || t.isAfter(s.graph.tasks[i-1]))
	}
	for i := range converted.Stages {
		if stage := &converted.Stages[i]; stage.ForEach != nil {
			if stage.Parallelism = s.count(limit); failFast.Bool() && !stage.AllowFailure {
				stage.FailFast = new(true)
			}
		}
	}
	if !oneByOne {
		if converted.Parallelism = s.count(limit); slices.ContainsFunc(s.graph.tasks, func(t *task) bool { return t.callee == nil || t.callee.isGraph() }) {
			s.log.Warnf(limit, "parallelism also counts the pods of the templates that these use, so fewer may run at once")
		}
	}
	if failFast.Bool() && !oneByOne {
		converted.FailFast = new(true)
	}
	if failFast.Bool() && cmp.Or(limit.Text(), "0") != "1" {
		s.log.Warnf(failFast, "failFast cancels what is running, where Argo lets it finish")
	}
}

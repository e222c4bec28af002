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
	node    *source.Node
	written string
	// callee is nil if it is not among the files.
	callee  *template
	stage   v1alpha1.StageDefinition
	depends translate.Depends
	// parents are the tasks that it depends on, and children those that depend on it.
	parents, children []*task
	ancestors         map[*task]bool
	// tails names the stages, besides its own, that its children wait for.
	tails []string

	// gate is set if a `when` stands for its depends. Where Argo would omit the task, the stage is then skipped.
	gate *translate.Value
	// tolerated is true if it is left to other tasks whether its failure fails the graph.
	tolerated bool
	// targeted is true of each task of a DAG that has a target.
	targeted bool
}

func (g *graph) find(name string) (*task, error) {
	var known []string
	for _, t := range g.tasks {
		if known = append(known, t.written); t.written == name {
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

func (t *task) loops() bool {
	return slices.ContainsFunc([]string{"withItems", "withParam", "withSequence"}, t.node.Has)
}

// mayLack reports whether a later task can find it without outputs.
func (t *task) mayLack() bool {
	return t.gate != nil || t.tolerated || t.targeted || slices.ContainsFunc([]string{"when", "continueOn", "hooks", "onExit"}, t.node.Has)
}

func (t *task) follows(other *task) bool { return t.ancestors[other] }

func (t *task) dependOn(parent *task) {
	if !slices.Contains(t.parents, parent) {
		t.parents, parent.children = append(t.parents, parent), append(parent.children, t)
	}
}

// stages converts the steps or the DAG of the scope's template.
func (s scope) stages(converted *v1alpha1.Template) {
	node := s.template.node
	if s.template.kind == "steps" {
		s.readSteps(node.Get("steps"))
	} else {
		s.readDAG(node.Get("dag"))
	}
	if len(s.graph.tasks) > maxTasks {
		s.log.Errorf(node.Take(), "a workflow has at most 2,000 stages: use a loop")
		s.graph.tasks = nil
	}
	if !s.sort() {
		node.Take()
		return
	}
	s.judge()
	for _, t := range s.graph.tasks {
		converted.Stages = append(converted.Stages, s.stagesOf(t)...)
	}
	if verdict := s.verdict(); verdict != nil {
		converted.Stages = append(converted.Stages, *verdict)
	}
	s.pace(converted)
}

func (s scope) addTask(node *source.Node) *task {
	t := &task{node: node, written: node.Get("name").Text(), ancestors: map[*task]bool{}}
	t.stage.Name = s.graph.names.take(t.written)
	t.callee, t.stage.Uses = s.callee(node, t.written)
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
		s.addTask(node).targeted = dag.Has("target")
	}
	for _, t := range s.graph.tasks {
		var err error
		t.depends, err = translate.ParseDepends(t.node.Get("depends").Text())
		s.fail(t.node.Get("depends"), err)
		link := func(name string, at *source.Node) {
			if parent, err := s.graph.find(name); err != nil {
				s.fail(at, err)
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

// sort keeps the order written as far as it can, and reports whether there is no cycle.
func (s scope) sort() bool {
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
			merged(next.ancestors, parent.ancestors)
		}
		placed[next], sorted, rest = true, append(sorted, next), slices.Delete(rest, i, i+1)
	}
	s.graph.tasks = sorted
	return true
}

// stagesOf returns a task's stage, and those of its hooks.
func (s scope) stagesOf(t *task) []v1alpha1.StageDefinition {
	s.task = t
	stage := &t.stage
	for _, parent := range t.parents {
		stage.Needs = slices.Concat(stage.Needs, []string{parent.stage.Name}, parent.tails)
	}
	runs := s.targeted(t)
	if t.gate != nil {
		stage.Always, runs = true, translate.And(*t.gate, runs)
	}
	if t.loops() && t.callee.globals() != nil {
		s.log.Warnf(t.node, "a loop's items set no global output: read the step's outputs, which are lists")
	}
	within := s.loop(t.node, &stage.Work)
	runs = translate.And(runs, within.when(t.node.Get("when")))
	stage.When, stage.With = condition(runs), within.arguments(t.callee, t.node)
	stage.AllowFailure = t.tolerated
	guards := s.continueOn(t)
	return slices.Concat([]v1alpha1.StageDefinition{*stage}, guards, s.hooks(t))
}

// targeted holds if the DAG's target is the task, or depends on it.
func (s scope) targeted(t *task) translate.Value {
	if !t.targeted {
		return translate.Boolean(true)
	}
	var leads []string
	for _, other := range s.graph.tasks {
		if other == t || other.follows(t) {
			leads = append(leads, other.written)
		}
	}
	target := s.text(s.template.get("dag", "target"))
	if text, known := target.Constant(); known {
		return translate.Boolean(text == "" || slices.ContainsFunc(strings.Fields(text), func(name string) bool { return slices.Contains(leads, name) }))
	}
	return translate.Code(translate.Bool, "%s.split(' ').exists(name, %v)", target, translate.OneOf(translate.Name(translate.String, "name"), append(leads, "")...))
}

// continueOn allows the task's failure. If that is only for an error, it returns a stage that fails in its place.
func (s scope) continueOn(t *task) []v1alpha1.StageDefinition {
	node := t.node.Get("continueOn")
	failed, errored := node.Get("failed").Bool(), node.Get("error").Bool()
	t.stage.AllowFailure = t.stage.AllowFailure || failed || errored
	if failed && !errored {
		s.log.Warnf(node, "allowFailure also goes on after an Error, such as a pod that is lost")
	}
	if failed || !errored {
		return nil
	}
	guard := v1alpha1.StageDefinition{Name: s.graph.names.take(t.stage.Name + "-failed")}
	guard.When, guard.Fail = condition(translate.OneOf(t.phase(), "Failed")), translate.Concat(translate.Literal(t.stage.Name+": "), t.field("message")).Template()
	t.tails = append(t.tails, guard.Name)
	return []v1alpha1.StageDefinition{guard}
}

// pace converts parallelism and failFast. Argo counts a template's own tasks, and Windlass all the pods beneath a graph.
func (s scope) pace(converted *v1alpha1.Template) {
	limit, failFast := s.template.get("parallelism"), s.template.get("failFast")
	oneByOne := true
	for i, t := range s.graph.tasks {
		oneByOne = oneByOne && (i == 0 || t.follows(s.graph.tasks[i-1]))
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

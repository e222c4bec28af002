package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// In Argo any template can read what the workflow knows. In Windlass a template sees only its params, so
// each caller passes on the variables that its callee wants.

// taskName is the variable for the name of the step that uses a template.
const taskName = "step.name"

// outer starts a variable of the step in which an inline template is written.
const outer = "outer."

func (s scope) workflowVariable(path []string) (translate.Value, error) {
	if len(path) == 0 || s.scheduling {
		return translate.Value{}, errNoCounterpart
	}
	run, rest := translate.Name(translate.Any, "run"), strings.Join(path[1:], ".")
	switch path[0] {
	case "name", "namespace", "uid", "serviceAccountName":
		return translate.Name(translate.String, "run."+path[0]), nil
	case "priority":
		return translate.Name(translate.Int, "run.priority").Text(), nil
	case "labels", "annotations":
		if rest == "" || rest == "json" {
			return run.Select(path[0]).As(translate.Map).Text(), nil
		}
		return run.Select(path[0], rest).As(translate.String), nil
	case "scheduledTime":
		return translate.Name(translate.Time, "run.scheduledAt").Text(), nil
	case "creationTimestamp":
		created := translate.Name(translate.Time, "run.createdAt")
		switch rest {
		case "", "RFC3339":
			return created.Text(), nil
		case "s":
			return translate.Code(translate.Int, "int(%v)", created).Text(), nil
		}
		return translate.Strftime(created, "%"+rest), nil
	case "parameters", "outputs", "status", "duration", "failures", "mainEntrypoint":
		return s.want("workflow." + strings.Join(path, "."))
	}
	return translate.Value{}, errNoCounterpart
}

// wanted is the param in which a template gets a variable.
func wanted(variable string) v1alpha1.Param {
	short := strings.NewReplacer("workflow.parameters.", "workflow.", "workflow.outputs.parameters.", "global.", "workflow.outputs.artifacts.", "global.file.")
	param := v1alpha1.Param{Name: identifier(short.Replace(variable))}
	if name, isParam := strings.CutPrefix(variable, "workflow.parameters."); isParam && slices.Contains([]string{"status", "duration", "failures"}, name) {
		param.Name = "workflow_param_" + name
	}
	if strings.HasPrefix(variable, "workflow.outputs.artifacts.") {
		param.Type = v1alpha1.TypeArtifact
	}
	return param
}

// want gives a variable that the workflow knows, or else the caller.
func (s scope) want(variable string) (translate.Value, error) {
	global, isGlobal := parseGlobal(variable)
	switch name, isParam := strings.CutPrefix(variable, "workflow.parameters."); {
	case variable == taskName && s.task != nil:
		return translate.Literal(s.task.written), nil
	case isGlobal && s.graph != nil && s.graph.exported(global, s.task).Code != "":
		return s.graph.exported(global, s.task), nil
	case !s.top:
		s.learnOf(&s.template.wants, variable)
		if isGlobal && global.artifact {
			return translate.Name(translate.Artifact, "params."+wanted(variable).Name), nil
		}
		return translate.Name(translate.String, "params."+wanted(variable).Name), nil
	case isGlobal:
		return translate.Value{}, fmt.Errorf("no step that comes before this one, outside a loop, has an output with the globalName %s", global.name)
	case variable == "workflow.parameters" || variable == "workflow.parameters.json":
		if name != "json" || named(s.spec.Get("arguments", "parameters"), name) == nil {
			return asJSON(s.spec.Get("arguments", "parameters"), s.workflowParam), nil
		}
		fallthrough
	case isParam:
		return s.workflowParam(name), nil
	}
	return s.course(variable)
}

// workflowParam reads one, which a run must give if the workflow has no such argument.
func (s scope) workflowParam(name string) translate.Value {
	if given := named(s.spec.Get("arguments", "parameters"), name); s.fixed && given.Has("value") {
		return translate.Literal(given.Get("value").TextOrJSON())
	} else if !s.fixed {
		s.declare(v1alpha1.Param{Name: identifier(name)}, cmp.Or(s.at, s.spec), name)
	}
	return translate.Name(translate.String, "params."+identifier(name))
}

// course tells how the workflow has gone.
func (s scope) course(variable string) (translate.Value, error) {
	switch {
	case variable == "workflow.mainEntrypoint" || variable == taskName:
		return translate.Literal(s.spec.Get("entrypoint").Text()), nil
	case variable == "workflow.status" && !s.final:
		return translate.Literal("Running"), nil
	case !s.final:
		return translate.Value{}, fmt.Errorf("%s is known only in the exit handler", variable)
	case variable == "workflow.status":
		phase := translate.Name(translate.String, "run.phase")
		return translate.Choose(translate.OneOf(phase, "Cancelled"), translate.Literal("Failed"), phase), nil
	case variable == "workflow.duration":
		return translate.Name(translate.Int, "run.duration.getSeconds()").Text(), nil
	case variable == "workflow.failures":
		s.Differs("workflow.failures lists the workflow's own stages that failed, each with only its displayName, phase and message")
		return translate.Name(translate.List, "run.failures.map(each, {'displayName': each.stage, 'phase': each.phase, 'message': each.message})").Text(), nil
	}
	return translate.Value{}, errors.New("there is no such variable")
}

// supply gives a template the variables that it wants.
func (s scope) supply(callee *template, at *source.Node) v1alpha1.Values {
	with := v1alpha1.Values{}
	s.at = at
	for i := 0; callee != nil && i < len(callee.wants); i++ {
		switch value, err := s.given(callee.wants[i]); {
		case err != nil:
			s.log.Errorf(at, "template %s reads %s: %v", callee.written, callee.wants[i], err)
		case value.Type == translate.Artifact:
			with[wanted(callee.wants[i]).Name] = *valueOf(value.Typed())
		default:
			with[wanted(callee.wants[i]).Name] = *valueOf(value.Argument())
		}
	}
	return with
}

func (s scope) given(variable string) (translate.Value, error) {
	if own, found := strings.CutPrefix(variable, outer); found {
		return s.Variable(strings.Split(own, "."))
	}
	return s.want(variable)
}

// isOuter reports whether an inline template has a variable only from the step that it is written in.
func (s scope) isOuter(path []string) bool {
	if s.template == nil || s.template.inline == nil || len(path) < 3 && path[0] != "item" {
		return false
	}
	switch path[0] {
	case "item":
		return s.item == nil
	case "inputs":
		return path[1] == "parameters" && named(s.template.get("inputs", "parameters"), path[2]) == nil
	}
	return (path[0] == "steps" || path[0] == "tasks") && !s.template.isGraph() && !slices.Contains(path, "artifacts")
}

// global is an output with a globalName.
type global struct {
	name     string
	artifact bool
}

func parseGlobal(variable string) (global, bool) {
	if name, found := strings.CutPrefix(variable, "workflow.outputs.artifacts."); found {
		return global{name, true}, true
	}
	name, found := strings.CutPrefix(variable, "workflow.outputs.parameters.")
	return global{name: name}, found
}

func (g global) variable() string {
	if g.artifact {
		return "workflow.outputs.artifacts." + g.name
	}
	return "workflow.outputs.parameters." + g.name
}

// export is a global, and the output in which a template has it.
type export struct {
	global
	output string
}

func (t *template) globals() (found []export) {
	if t == nil {
		return nil
	}
	for _, output := range t.get("outputs", "parameters").Items() {
		if output.Has("globalName") {
			found = append(found, export{global{name: output.Get("globalName").Text()}, identifier(output.Get("name").Text())})
		}
	}
	for _, output := range t.get("outputs", "artifacts").Items() {
		if output.Has("globalName") {
			found = append(found, export{global{output.Get("globalName").Text(), true}, artifactName(output.Get("name").Text(), t.get("outputs"))})
		}
	}
	for _, variable := range t.exports {
		passed, _ := parseGlobal(variable)
		found = append(found, export{passed, wanted(variable).Name})
	}
	return found
}

// exports lists the globals that the graph's tasks set.
func (g *graph) exports() (found []global) {
	for _, t := range g.tasks {
		for _, each := range t.callee.globals() {
			if !t.loops() && !slices.Contains(found, each.global) {
				found = append(found, each.global)
			}
		}
	}
	return found
}

// isSure reports whether a global has a value whenever the graph has succeeded. Text always has: at worst, it is empty.
func (g *graph) isSure(wanted global) bool {
	return !wanted.artifact || g.alwaysSets(wanted)
}

func (g *graph) alwaysSets(wanted global) bool {
	return slices.ContainsFunc(g.tasks, func(t *task) bool {
		return !t.mayLack() && !t.loops() && slices.ContainsFunc(t.callee.globals(), func(each export) bool { return each.global == wanted })
	})
}

// exported gives a global as the latest task before one has set it. Its code is empty if none does.
func (g *graph) exported(wanted global, before *task) (value translate.Value) {
	for _, t := range g.tasks {
		for _, each := range t.callee.globals() {
			if each.global != wanted || t.loops() || before != nil && !before.follows(t) {
				continue
			}
			latest := t.field("outputs", each.output).As(translate.String)
			switch {
			case wanted.artifact && value.Code == "":
				value = latest.As(translate.Artifact)
			case wanted.artifact:
				value = translate.Choose(latest.Present(), latest.As(translate.Artifact), value)
			case value.Code == "":
				value = latest.Else(translate.Literal(""))
			default:
				value = latest.Else(value)
			}
		}
	}
	return value
}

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

// stepNameVariable is the variable for the name of the step that uses a template.
const stepNameVariable = "step.name"

// callerPrefix starts a variable of the step in which an inline template is written.
const callerPrefix = "outer."

func (s scope) workflowVariable(path []string) (translate.Value, error) {
	if len(path) == 0 || s.inSchedule {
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
		return s.resolveInherited("workflow." + strings.Join(path, "."))
	}
	return translate.Value{}, errNoCounterpart
}

// paramForVariable is the param in which a template gets a variable.
func paramForVariable(variable string) v1alpha1.Param {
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

// resolveInherited gives a variable that the workflow knows, or else the caller.
func (s scope) resolveInherited(variable string) (translate.Value, error) {
	global, isGlobal := parseGlobal(variable)
	switch name, isParam := strings.CutPrefix(variable, "workflow.parameters."); {
	case variable == stepNameVariable && s.task != nil:
		return translate.Literal(s.task.argoName), nil
	case isGlobal && s.graph != nil && s.graph.latestValue(global, s.task).Code != "":
		return s.graph.latestValue(global, s.task), nil
	case !s.isWorkflowLevel:
		s.addFact(&s.template.inheritedVariables, variable)
		if isGlobal && global.artifact {
			return translate.Name(translate.Artifact, "params."+paramForVariable(variable).Name), nil
		}
		return translate.Name(translate.String, "params."+paramForVariable(variable).Name), nil
	case isGlobal:
		return translate.Value{}, fmt.Errorf("no step that comes before this one, outside a loop, has an output with the globalName %s", global.name)
	case variable == "workflow.parameters" || variable == "workflow.parameters.json":
		if name != "json" || findByName(s.spec.Get("arguments", "parameters"), name) == nil {
			return parametersAsJSON(s.spec.Get("arguments", "parameters"), s.workflowParam), nil
		}
		fallthrough
	case isParam:
		return s.workflowParam(name), nil
	}
	return s.readRunState(variable)
}

// workflowParam reads one, which a run must give if the workflow has no such argument.
func (s scope) workflowParam(name string) translate.Value {
	if given := findByName(s.spec.Get("arguments", "parameters"), name); s.needsConstants && given.Has("value") {
		return translate.Literal(given.Get("value").TextOrJSON())
	} else if !s.needsConstants {
		s.declareParam(v1alpha1.Param{Name: identifier(name)}, cmp.Or(s.currentNode, s.spec), name)
	}
	return translate.Name(translate.String, "params."+identifier(name))
}

// readRunState tells how the workflow has gone.
func (s scope) readRunState(variable string) (translate.Value, error) {
	switch {
	case variable == "workflow.mainEntrypoint" || variable == stepNameVariable:
		return translate.Literal(s.spec.Get("entrypoint").Text()), nil
	case variable == "workflow.status" && !s.inExitHandler:
		return translate.Literal("Running"), nil
	case !s.inExitHandler:
		return translate.Value{}, fmt.Errorf("%s is known only in the exit handler", variable)
	case variable == "workflow.status":
		phase := translate.Name(translate.String, "run.phase")
		return translate.IfElse(translate.OneOf(phase, "Cancelled"), translate.Literal("Failed"), phase), nil
	case variable == "workflow.duration":
		return translate.Name(translate.Int, "run.duration.getSeconds()").Text(), nil
	case variable == "workflow.failures":
		s.WarnOfDifference("workflow.failures lists the workflow's own stages that failed, each with only its displayName, phase and message")
		return translate.Name(translate.List, "run.failures.map(each, {'displayName': each.stage, 'phase': each.phase, 'message': each.message})").Text(), nil
	}
	return translate.Value{}, errors.New("there is no such variable")
}

// inheritedArguments gives a template the variables that it wants.
func (s scope) inheritedArguments(callee *template, at *source.Node) v1alpha1.Values {
	with := v1alpha1.Values{}
	s.currentNode = at
	for i := 0; callee != nil && i < len(callee.inheritedVariables); i++ {
		switch value, err := s.resolveForCallee(callee.inheritedVariables[i]); {
		case err != nil:
			s.log.Errorf(at, "template %s reads %s: %v", callee.argoName, callee.inheritedVariables[i], err)
		case value.Type == translate.Artifact:
			with[paramForVariable(callee.inheritedVariables[i]).Name] = *valueOf(value.Typed())
		default:
			with[paramForVariable(callee.inheritedVariables[i]).Name] = *valueOf(value.Argument())
		}
	}
	return with
}

func (s scope) resolveForCallee(variable string) (translate.Value, error) {
	if own, found := strings.CutPrefix(variable, callerPrefix); found {
		return s.Variable(strings.Split(own, "."))
	}
	return s.resolveInherited(variable)
}

// isCallerVariable reports whether an inline template has a variable only from the step that it is written in.
func (s scope) isCallerVariable(path []string) bool {
	if s.template == nil || s.template.inline == nil || len(path) < 3 && path[0] != "item" {
		return false
	}
	switch path[0] {
	case "item":
		return s.item == nil
	case "inputs":
		return path[1] == "parameters" && findByName(s.template.get("inputs", "parameters"), path[2]) == nil
	}
	return (path[0] == "steps" || path[0] == "tasks") && !s.template.isGraph() && !slices.Contains(path, "artifacts")
}

// globalOutput is an output with a globalName.
type globalOutput struct {
	name     string
	artifact bool
}

func parseGlobal(variable string) (globalOutput, bool) {
	if name, found := strings.CutPrefix(variable, "workflow.outputs.artifacts."); found {
		return globalOutput{name, true}, true
	}
	name, found := strings.CutPrefix(variable, "workflow.outputs.parameters.")
	return globalOutput{name: name}, found
}

func (g globalOutput) variable() string {
	if g.artifact {
		return "workflow.outputs.artifacts." + g.name
	}
	return "workflow.outputs.parameters." + g.name
}

// exportedGlobal is a global, and the output in which a template has it.
type exportedGlobal struct {
	globalOutput
	output string
}

func (t *template) exportedGlobals() (found []exportedGlobal) {
	if t == nil {
		return nil
	}
	for _, output := range t.get("outputs", "parameters").Items() {
		if output.Has("globalName") {
			found = append(found, exportedGlobal{globalOutput{name: output.Get("globalName").Text()}, identifier(output.Get("name").Text())})
		}
	}
	for _, output := range t.get("outputs", "artifacts").Items() {
		if output.Has("globalName") {
			found = append(found, exportedGlobal{globalOutput{output.Get("globalName").Text(), true}, artifactName(output.Get("name").Text(), t.get("outputs"))})
		}
	}
	for _, variable := range t.exports {
		passed, _ := parseGlobal(variable)
		found = append(found, exportedGlobal{passed, paramForVariable(variable).Name})
	}
	return found
}

// globalOutputs lists the globals that the graph's tasks set.
func (g *graph) globalOutputs() (found []globalOutput) {
	for _, t := range g.tasks {
		for _, each := range t.callee.exportedGlobals() {
			if !t.isLoop() && !slices.Contains(found, each.globalOutput) {
				found = append(found, each.globalOutput)
			}
		}
	}
	return found
}

// alwaysHasValue reports whether a global has a value whenever the graph has succeeded. Text always has: at worst, it is empty.
func (g *graph) alwaysHasValue(wanted globalOutput) bool {
	return !wanted.artifact || g.alwaysSets(wanted)
}

func (g *graph) alwaysSets(wanted globalOutput) bool {
	return slices.ContainsFunc(g.tasks, func(t *task) bool {
		return !t.mayLackOutputs() && !t.isLoop() && slices.ContainsFunc(t.callee.exportedGlobals(), func(each exportedGlobal) bool { return each.globalOutput == wanted })
	})
}

// latestValue gives a global as the latest task before one has set it. Its code is empty if none does.
func (g *graph) latestValue(wanted globalOutput, before *task) (value translate.Value) {
	for _, t := range g.tasks {
		for _, each := range t.callee.exportedGlobals() {
			if each.globalOutput != wanted || t.isLoop() || before != nil && !before.isAfter(t) {
				continue
			}
			latest := t.field("outputs", each.output).As(translate.String)
			switch {
			case wanted.artifact && value.Code == "":
				value = latest.As(translate.Artifact)
			case wanted.artifact:
				value = translate.IfElse(latest.Present(), latest.As(translate.Artifact), value)
			case value.Code == "":
				value = latest.Else(translate.Literal(""))
			default:
				value = latest.Else(value)
			}
		}
	}
	return value
}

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

// In Argo any template can read the workflow's variables, such as {{workflow.parameters.x}}. In Windlass a template
// sees only its own params. So each such variable becomes a param of the template, and every caller passes it on.
// This file calls these inherited variables.

// stepNameVariable is the inherited variable for the name of the step that uses a template.
const stepNameVariable = "step.name"

// callerPrefix marks an inherited variable that an inline template reads from the step in which it is written.
const callerPrefix = "outer."

// workflowVariable resolves a variable whose name begins with `workflow.`. The path is the rest of the name.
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

// paramForVariable returns the param in which a template is passed an inherited variable.
func paramForVariable(variable string) v1alpha1.Param {
	shorten := strings.NewReplacer(
		"workflow.parameters.", "workflow.",
		"workflow.outputs.parameters.", "global.",
		"workflow.outputs.artifacts.", "global.file.",
	)
	param := v1alpha1.Param{Name: identifier(shorten.Replace(variable))}
	// The short name of these parameters would be that of another variable, such as workflow.status.
	name, isParam := strings.CutPrefix(variable, "workflow.parameters.")
	if isParam && slices.Contains([]string{"status", "duration", "failures"}, name) {
		param.Name = "workflow_param_" + name
	}
	if strings.HasPrefix(variable, "workflow.outputs.artifacts.") {
		param.Type = v1alpha1.TypeArtifact
	}
	return param
}

// resolveInherited resolves an inherited variable. If the current scope does not know its value, the template
// records that its callers must pass it.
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
		return translate.Value{}, fmt.Errorf(
			"no step that comes before this one, outside a loop, has an output with the globalName %s", global.name)
	case s.meansAllParameters(variable):
		return parametersAsJSON(s.spec.Get("arguments", "parameters"), s.workflowParam), nil
	case isParam:
		return s.workflowParam(name), nil
	}
	return s.readRunState(variable)
}

// meansAllParameters reports whether a variable stands for the list of all the workflow's parameters.
func (s scope) meansAllParameters(variable string) bool {
	if variable == "workflow.parameters.json" {
		return findByName(s.spec.Get("arguments", "parameters"), "json") == nil
	}
	return variable == "workflow.parameters"
}

// workflowParam reads a parameter of the workflow.
// If the workflow has no such argument, it declares a required param, which a run must then give.
func (s scope) workflowParam(name string) translate.Value {
	argument := findByName(s.spec.Get("arguments", "parameters"), name)
	if s.needsConstants && argument.Has("value") {
		return translate.Literal(argument.Get("value").TextOrJSON())
	}
	if !s.needsConstants {
		s.declareParam(v1alpha1.Param{Name: identifier(name)}, cmp.Or(s.currentNode, s.spec), name)
	}
	return translate.Name(translate.String, "params."+identifier(name))
}

// failuresAsInArgo is the expression for `workflow.failures`, with Argo's names for the fields.
const failuresAsInArgo = "run.failures.map(each, " +
	"{'displayName': each.stage, 'phase': each.phase, 'message': each.message})"

// readRunState resolves the variables that describe the run, such as `workflow.status`.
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
		s.WarnOfDifference("workflow.failures lists the workflow's own stages that failed, " +
			"each with only its displayName, phase and message")
		return translate.Name(translate.List, failuresAsInArgo).Text(), nil
	}
	return translate.Value{}, errors.New("there is no such variable")
}

// inheritedArguments returns the `with` entries that pass a template its inherited variables.
func (s scope) inheritedArguments(callee *template, caller *source.Node) v1alpha1.Values {
	with := v1alpha1.Values{}
	s.currentNode = caller
	// The list can grow during the loop, if the template calls itself.
	for i := 0; callee != nil && i < len(callee.inheritedVariables); i++ {
		variable := callee.inheritedVariables[i]
		value, err := s.resolveForCallee(variable)
		switch {
		case err != nil:
			s.log.Errorf(caller, "template %s reads %s: %v", callee.argoName, variable, err)
		case value.Type == translate.Artifact:
			with[paramForVariable(variable).Name] = *valueOf(value.Typed())
		default:
			with[paramForVariable(variable).Name] = *valueOf(value.Argument())
		}
	}
	return with
}

// resolveForCallee resolves, in the caller's scope, a variable that the callee inherits.
func (s scope) resolveForCallee(variable string) (translate.Value, error) {
	if own, found := strings.CutPrefix(variable, callerPrefix); found {
		return s.Variable(strings.Split(own, "."))
	}
	return s.resolveInherited(variable)
}

// isCallerVariable reports whether the current template is inline, and the variable belongs to the step around it.
func (s scope) isCallerVariable(path []string) bool {
	if s.template == nil || s.template.inline == nil {
		return false
	}
	switch {
	case path[0] == "item":
		return s.item == nil
	case len(path) < 3:
		return false
	case path[0] == "inputs":
		return path[1] == "parameters" && findByName(s.template.get("inputs", "parameters"), path[2]) == nil
	}
	return (path[0] == "steps" || path[0] == "tasks") && !s.template.isGraph() && !slices.Contains(path, "artifacts")
}

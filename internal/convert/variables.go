package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/suggest"
)

var errNoCounterpart = errors.New("there is no such variable here in Windlass")

// Variable implements translate.Scope. It resolves one of Argo's variables, such as inputs.parameters.x.
func (s scope) Variable(path []string) (translate.Value, error) {
	if s.isCallerVariable(path) {
		return s.resolveInherited(callerPrefix + strings.Join(path, "."))
	}
	switch root, rest := path[0], path[1:]; root {
	case "workflow":
		return s.workflowVariable(rest)
	case "inputs", "outputs":
		return s.ownVariable(root, rest)
	case "steps", "tasks":
		if slices.Equal(rest, []string{"name"}) && !s.inSchedule {
			return s.resolveInherited(stepNameVariable)
		}
		return s.taskVariable(rest)
	case "item":
		if s.item == nil {
			return translate.Value{}, errors.New("the step has no withItems, withParam or withSequence")
		}
		return s.item.Select(rest...).Text(), nil
	case "retries", "lastRetry":
		return s.retryVariable(strings.Join(path, "."))
	case "request", "response":
		if s.template != nil && s.template.kind == "http" && len(rest) > 0 {
			return callVariable(root, rest), nil
		}
	case "cronworkflow":
		return translate.Value{}, errors.New("a trigger's `when` sees only its slot, as run.scheduledAt: " +
			"remove this, and use concurrencyPolicy or a lock")
	case "pod":
		if slices.Equal(rest, []string{"name"}) {
			return translate.Name(translate.String, "pod.name"), nil
		}
	case "node":
		if slices.Equal(rest, []string{"name"}) {
			return translate.Value{}, errors.New("a run has no nodes with names: use pod.name")
		}
	}
	return translate.Value{}, translate.ErrNotArgoVariable
}

// ownVariable resolves a variable for one of the current template's inputs, or for the path of one of its outputs.
func (s scope) ownVariable(root string, path []string) (translate.Value, error) {
	if len(path) == 0 || s.template == nil {
		return translate.Value{}, errNoCounterpart
	}
	list := s.template.get(root, path[0])
	if len(path) == 1 && root == "inputs" && path[0] == "parameters" {
		return parametersAsJSON(list, paramValue), nil
	}
	if len(path) == 1 {
		return translate.Value{}, errNoCounterpart
	}
	entry, err := findDeclared(list, path[1])
	if err != nil {
		return translate.Value{}, err
	}
	declaredPath := entry.Get("path").Text() + entry.Get("valueFrom", "path").Text()
	switch rest := strings.Join(path[2:], "."); {
	case rest == "path" && strings.Contains(declaredPath, ".path"):
		return translate.Value{}, errors.New("one path is made of another: write it out")
	case rest == "path" && entry.Has("path"):
		return s.text(entry.Get("path")), nil
	case rest == "path":
		return s.text(entry.Get("valueFrom", "path")), nil
	case root == "outputs" || rest != "":
		return translate.Value{}, errNoCounterpart
	case path[0] == "artifacts":
		return s.inputArtifact(entry).value, nil
	}
	return paramValue(path[1]), nil
}

// paramValue returns the expression that reads the param for one of Argo's parameters.
func paramValue(argoName string) translate.Value {
	return translate.Name(translate.String, "params."+identifier(argoName))
}

// findDeclared is findByName, with an error that suggests a name if there is no such entry.
func findDeclared(list *source.Node, name string) (*source.Node, error) {
	if entry := findByName(list, name); entry != nil {
		return entry, nil
	}
	var known []string
	for _, entry := range list.Items() {
		known = append(known, entry.Get("name").Text())
	}
	return nil, fmt.Errorf("%q is not declared: %s", name, suggest.Advice(name, known))
}

// parametersAsJSON returns a list of parameters as Argo writes it: [{"name": ..., "value": ...}].
func parametersAsJSON(list *source.Node, value func(name string) translate.Value) translate.Value {
	var entries []translate.Value
	for _, entry := range list.Items() {
		name := entry.Get("name").Text()
		entries = append(entries, translate.MapOf(
			translate.Literal("name"), translate.Literal(name),
			translate.Literal("value"), value(name),
		))
	}
	return translate.ListOf(entries...).Text()
}

// retryVariable resolves `retries` and the fields of `lastRetry`.
func (s scope) retryVariable(name string) (translate.Value, error) {
	if s.template.isGraph() && s.task != nil {
		return translate.Value{}, errors.New("the steps of a template are not told of its attempts")
	}
	last := translate.Name(translate.Any, "last")
	switch name {
	case "retries":
		return translate.Arithmetic(translate.Name(translate.Int, "attempt"), "-", translate.Integer(1)).Text(), nil
	case "lastRetry.exitCode":
		// Argo gives 0 in the first attempt, and -1 if the last attempt had no exit code.
		isFirstAttempt := translate.Name(translate.Bool, "(attempt == 1)")
		fallback := translate.IfElse(isFirstAttempt, translate.Integer(0), translate.Integer(-1))
		return last.Select("exitCode").As(translate.Int).Else(fallback).Text(), nil
	case "lastRetry.status":
		return last.Select("phase").As(translate.String).Else(translate.Literal("")), nil
	case "lastRetry.message":
		s.WarnOfDifference("Windlass words its messages differently: " +
			"test last.reason, such as 'PodLost' or 'OOMKilled'")
		return last.Select("message").As(translate.String).Else(translate.Literal("")), nil
	case "lastRetry.duration":
		return translate.Value{}, errors.New(
			"an attempt's length is not kept: bound the retries with backoff.maxDuration")
	}
	return translate.Value{}, errNoCounterpart
}

// callVariable resolves a field of `request` or `response` in an http template.
func callVariable(root string, path []string) translate.Value {
	call := translate.Name(translate.Any, root)
	switch {
	case path[0] == "statusCode":
		return call.Select(path[0]).As(translate.Int)
	case path[0] != "headers":
		return call.Select(path...).As(translate.String)
	case len(path) == 1:
		return call.Select("headers").As(translate.Map)
	}
	// Argo has a list of values for each header. Windlass has one string, with the values joined by commas.
	header := call.Select("headers", path[1]).As(translate.String)
	if len(path) == 2 {
		return translate.ListOf(header)
	}
	if path[2] == "0" {
		return header
	}
	return translate.Code(translate.List, "%s.split(', ')", header).Select(path[2]).As(translate.String)
}

// taskVariable resolves a variable for another task, such as steps.build.status. The path begins with its name.
func (s scope) taskVariable(path []string) (translate.Value, error) {
	if len(path) < 2 || s.graph == nil {
		return translate.Value{}, errNoCounterpart
	}
	t, err := s.graph.find(path[0])
	if err != nil {
		return translate.Value{}, err
	}
	switch path[1] {
	case "status":
		if t == s.startingTask {
			return translate.Literal("Running"), nil
		}
		return s.argoStatus(t), nil
	case "ip":
		return t.field("ip").As(translate.String), nil
	case "exitCode":
		return t.field("exitCode").As(translate.Int).Text().Else(translate.Literal("")), nil
	case "startedAt", "finishedAt":
		return t.field(path[1]).As(translate.Time).Text().Else(translate.Literal("")), nil
	case "outputs":
		return s.taskOutput(t, path[2:])
	}
	return translate.Value{}, errors.New(
		"of another stage, an expression reads only its status, exitCode, ip, times and outputs")
}

// taskOutput resolves an output of another task. The path is what follows `outputs`.
func (s scope) taskOutput(t *task, path []string) (translate.Value, error) {
	switch {
	case slices.Equal(path, []string{"result"}):
		if t.callee != nil {
			s.setFact(&t.callee.isResultRead)
		}
		return t.output(resultName(t.callee), translate.Value.AsYAMLScalar), nil
	case slices.Equal(path, []string{"parameters"}) && t.isLoop() && t.callee != nil:
		return t.itemParameters(), nil
	case len(path) != 2 || (path[0] != "parameters" && path[0] != "artifacts"):
		return translate.Value{}, errNoCounterpart
	}
	if t.callee != nil && t.callee.kind != "plugin" {
		if _, err := findDeclared(t.callee.get("outputs", path[0]), path[1]); err != nil {
			return translate.Value{}, err
		}
	}
	if path[0] == "artifacts" {
		return t.field("outputs", artifactName(path[1], t.callee.get("outputs"))).As(translate.Artifact), nil
	}
	return t.output(identifier(path[1]), parseIfObjectOrList), nil
}

// itemParameters returns a JSON list that has, for each successful item of a loop, a map of its output parameters.
func (t *task) itemParameters() translate.Value {
	var pairs []translate.Value
	for _, output := range t.callee.get("outputs", "parameters").Items() {
		name := output.Get("name").Text()
		pairs = append(pairs, translate.Literal(name), translate.Name(translate.Any, "each.outputs."+identifier(name)))
	}
	const format = "%s.filter(each, each.phase == 'Succeeded').map(each, %v)"
	return translate.Code(translate.List, format, t.field("items"), translate.MapOf(pairs...)).Text()
}

// parseIfObjectOrList parses a text that holds a JSON object or list, and leaves any other text as it is.
func parseIfObjectOrList(text translate.Value) translate.Value {
	isObjectOrList := translate.Code(translate.Bool, `(%[1]s.matches('^[{[]') && isJSON(%[1]v))`, text)
	return translate.IfElse(isObjectOrList, text.FromJSON(), text)
}

// output returns the expression for one of the task's text outputs.
// For a loop, Argo gives a JSON list, and convertEntry says what each item's text becomes in that list.
func (t *task) output(name string, convertEntry func(translate.Value) translate.Value) translate.Value {
	text := t.field("outputs", name).As(translate.String)
	text.MayHaveSpaces = true
	entry := convertEntry(translate.Name(translate.String, "text"))
	switch {
	case t.isLoop() && t.mayLackOutputs():
		list := text.As(translate.List).Else(translate.ListOf())
		return translate.Code(translate.List, "%s.map(text, type(text) == string, %v)", list, entry).Text()
	case t.isLoop():
		return translate.Code(translate.List, "%s.map(text, %v)", text, entry).Text()
	case t.mayLackOutputs():
		return text.ElseOptional(translate.Literal(""))
	}
	text.Optional = ""
	return text
}

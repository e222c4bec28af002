package convert

import (
	"slices"
	"strings"

	"windlass.dev/windlass/internal/convert/translate"
)

// In Argo, an output with a `globalName` can be read anywhere later, as {{workflow.outputs.parameters.NAME}}.
// Windlass has no global state. So a graph passes such an output up as an output of its own, and a later stage reads
// it from the latest stage before it that sets it.

// globalOutput identifies an output with a globalName.
type globalOutput struct {
	name     string
	artifact bool
}

// parseGlobal returns the global output that a variable names, and false if it names none.
func parseGlobal(variable string) (globalOutput, bool) {
	if name, found := strings.CutPrefix(variable, "workflow.outputs.artifacts."); found {
		return globalOutput{name: name, artifact: true}, true
	}
	name, found := strings.CutPrefix(variable, "workflow.outputs.parameters.")
	return globalOutput{name: name}, found
}

// variable is the reverse of parseGlobal.
func (g globalOutput) variable() string {
	if g.artifact {
		return "workflow.outputs.artifacts." + g.name
	}
	return "workflow.outputs.parameters." + g.name
}

// exportedGlobal is a global output that a template sets, with the name of the template's output that holds it.
type exportedGlobal struct {
	globalOutput
	output string
}

// exportedGlobals lists the global outputs that the template sets, itself or through its tasks.
func (t *template) exportedGlobals() (found []exportedGlobal) {
	if t == nil {
		return nil
	}
	for _, output := range t.get("outputs", "parameters").Items() {
		if output.Has("globalName") {
			global := globalOutput{name: output.Get("globalName").Text()}
			found = append(found, exportedGlobal{global, identifier(output.Get("name").Text())})
		}
	}
	for _, output := range t.get("outputs", "artifacts").Items() {
		if output.Has("globalName") {
			global := globalOutput{name: output.Get("globalName").Text(), artifact: true}
			found = append(found, exportedGlobal{global, artifactName(output.Get("name").Text(), t.get("outputs"))})
		}
	}
	for _, variable := range t.exports {
		global, _ := parseGlobal(variable)
		found = append(found, exportedGlobal{global, paramForVariable(variable).Name})
	}
	return found
}

// globalOutputs lists the global outputs that the graph's tasks set. The items of a loop set none.
func (g *graph) globalOutputs() (found []globalOutput) {
	for _, t := range g.tasks {
		for _, exported := range t.callee.exportedGlobals() {
			if !t.isLoop() && !slices.Contains(found, exported.globalOutput) {
				found = append(found, exported.globalOutput)
			}
		}
	}
	return found
}

// alwaysHasValue reports whether a global output has a value whenever the graph has succeeded.
// A parameter always has one, because it is an empty string if no task has set it.
func (g *graph) alwaysHasValue(global globalOutput) bool {
	return !global.artifact || g.alwaysSets(global)
}

// alwaysSets reports whether a task that always runs sets the global output.
func (g *graph) alwaysSets(global globalOutput) bool {
	isGlobal := func(exported exportedGlobal) bool { return exported.globalOutput == global }
	return slices.ContainsFunc(g.tasks, func(t *task) bool {
		return !t.mayLackOutputs() && !t.isLoop() && slices.ContainsFunc(t.callee.exportedGlobals(), isGlobal)
	})
}

// latestValue returns the value of a global output as the reader sees it: that of the latest task before the reader
// that has set it. A nil reader comes after the whole graph. The value's Code is empty if no such task sets it.
func (g *graph) latestValue(global globalOutput, reader *task) (value translate.Value) {
	for _, t := range g.tasks {
		for _, exported := range t.callee.exportedGlobals() {
			if exported.globalOutput != global || t.isLoop() || (reader != nil && !reader.isAfter(t)) {
				continue
			}
			latest := t.field("outputs", exported.output).As(translate.String)
			switch {
			case global.artifact && value.Code == "":
				value = latest.As(translate.Artifact)
			case global.artifact:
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

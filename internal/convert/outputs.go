package convert

import (
	"cmp"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// resultName returns the name of the output that holds what Argo calls a template's `result`.
func resultName(t *template) string {
	hasOwnResult := findByName(t.get("outputs", "parameters"), "result") != nil ||
		findByName(t.get("outputs", "artifacts"), "result") != nil
	if hasOwnResult {
		return "stdout"
	}
	return "result"
}

// convertOutputs converts the outputs of the current template.
func (s scope) convertOutputs() (outputs []v1alpha1.Output) {
	t := s.template
	if t.get("daemon").Bool() {
		s.log.Warnf(t.get("outputs").MarkRead(), "a daemon has no outputs, so these are not saved")
		return nil
	}
	for _, node := range t.get("outputs", "parameters").Items() {
		outputs = append(outputs, s.convertOutputParameter(node))
	}
	for _, node := range t.get("outputs", "artifacts").Items() {
		outputs = append(outputs, s.convertOutputArtifact(node))
	}
	outputs = append(outputs, s.convertGlobalOutputs()...)
	if result := s.resultOutput(); result != nil {
		outputs = append(outputs, *result)
	}
	return outputs
}

// convertGlobalOutputs returns an output for each global that the current graph's tasks set.
// The template's caller needs these to read the global.
func (s scope) convertGlobalOutputs() (outputs []v1alpha1.Output) {
	for _, global := range s.graph.globalOutputs() {
		if s.isWorkflowLevel || !s.graph.alwaysHasValue(global) {
			continue
		}
		if !s.graph.alwaysSets(global) {
			s.log.Warnf(s.template.node, "if no step here sets the global %s, it is empty from here on, "+
				"and does not keep an earlier value", global.name)
		}
		s.addFact(&s.template.exports, global.variable())
		outputs = append(outputs, v1alpha1.Output{
			Name:  paramForVariable(global.variable()).Name,
			Value: valueOf(s.graph.latestValue(global, nil).Typed()),
		})
	}
	return outputs
}

// resultOutput returns the output for the current template's `result`, or nil if it needs none.
func (s scope) resultOutput() *v1alpha1.Output {
	t := s.template
	// A library's script or call may have readers that are not among the files.
	mayHaveUnseenReader := s.isLibrary() && (t.kind == "script" || t.kind == "http")
	name := resultName(t)
	switch {
	case !t.isResultRead && !mayHaveUnseenReader:
	case t.kind == "http":
		return &v1alpha1.Output{Name: name, Value: valueOf("${{ response.body }}")}
	case t.hasContainers():
		return &v1alpha1.Output{Name: name, Stdout: true}
	case t.kind != "plugin":
		s.log.Errorf(t.node, "a step reads this template's result, and it has none: declare an output parameter")
	}
	return nil
}

// convertOutputParameter converts one entry of the current template's `outputs.parameters`.
func (s scope) convertOutputParameter(node *source.Node) v1alpha1.Output {
	output := v1alpha1.Output{Name: identifier(node.Get("name").Text())}
	from := node.Get("valueFrom")
	for _, other := range []string{"globalName", "description", "enum"} {
		node.Get(other).MarkRead()
	}
	if fallback := cmp.Or(from.Get("default"), node.Get("default")); fallback != nil {
		output.Default = valueOf(s.text(fallback).Argument())
	}
	var (
		value translate.Value
		err   error
	)
	switch kind := s.template.kind; {
	case from.Has("path"):
		output.Path = s.text(from.Get("path")).Template()
		return output
	case kind == "plugin" && output.Name != node.Get("name").Text():
		s.log.Errorf(node, "a plugin's output keeps its name, which must be an identifier")
		fallthrough
	case from.Has("supplied") && !s.template.get("suspend").Has("duration"), kind == "plugin" && !node.Has("value"):
		// The person who approves, or the plugin, gives the value.
		from.MarkRead()
		return output
	case from.Has("supplied"):
		// A suspend with a duration becomes a sleep, so nobody can supply the value.
		output.Value = cmp.Or(output.Default, valueOf(""))
		output.Default = nil
		from.MarkRead()
		return output
	case from.Has("jsonPath"):
		value, err = translate.JSONPath(resourceVariable, from.Get("jsonPath").Text())
	case from.Has("jqFilter"):
		value, err = translate.JQ(resourceVariable, from.Get("jqFilter").Text())
	case from == nil:
		value = s.text(node.Get("value"))
	default:
		value = s.readValueFrom(from)
	}
	s.reportError(from, err)
	output.Value = valueOf(value.Argument())
	return output
}

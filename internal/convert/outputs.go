package convert

import (
	"cmp"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// resultName is the output for what Argo calls a template's result.
func resultName(t *template) string {
	if findByName(t.get("outputs", "parameters"), "result") != nil || findByName(t.get("outputs", "artifacts"), "result") != nil {
		return "stdout"
	}
	return "result"
}

// convertOutputs converts those of the scope's template.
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
	for _, passed := range s.graph.globalOutputs() {
		if !s.isWorkflowLevel && s.graph.alwaysHasValue(passed) {
			if !s.graph.alwaysSets(passed) {
				s.log.Warnf(t.node, "if no step here sets the global %s, it is empty from here on, and does not keep an earlier value", passed.name)
			}
			s.addFact(&t.exports, passed.variable())
			outputs = append(outputs, v1alpha1.Output{Name: paramForVariable(passed.variable()).Name, Value: valueOf(s.graph.latestValue(passed, nil).Typed())})
		}
	}
	// A library's script may have callers that are not among the files.
	switch result := (v1alpha1.Output{Name: resultName(t)}); {
	case !t.isResultRead && (!s.isLibrary() || t.kind != "script" && t.kind != "http"):
	case t.kind == "http":
		result.Value = valueOf("${{ response.body }}")
		outputs = append(outputs, result)
	case t.kind == "container" || t.kind == "script" || t.kind == "containerSet":
		result.Stdout = true
		outputs = append(outputs, result)
	case t.kind != "plugin":
		s.log.Errorf(t.node, "a step reads this template's result, and it has none: declare an output parameter")
	}
	return outputs
}

func (s scope) convertOutputParameter(node *source.Node) v1alpha1.Output {
	output, from := v1alpha1.Output{Name: identifier(node.Get("name").Text())}, node.Get("valueFrom")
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
		from.MarkRead()
		return output
	case from.Has("supplied"):
		output.Value, output.Default = cmp.Or(output.Default, valueOf("")), nil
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

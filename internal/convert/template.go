package convert

import (
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/spec/suggest"
)

// template is one of Argo's, with what has been learnt of its use.
type template struct {
	owner *inputObject
	// node has the templateDefaults beneath it.
	node *source.Node
	// argoName is Argo's name for it, and kind the field that holds its work.
	argoName, name, kind string
	// inline is set if it is written in a step.
	inline *source.Node

	isCalled, isResultRead bool
	// inheritedVariables holds the variables that only the workflow knows, such as workflow.parameters.x. Each becomes a param.
	inheritedVariables []string
	// given, asText and inPart name the artifact inputs that some caller gives, gives as raw text, and gives with a subPath.
	passedArtifacts, rawArtifacts, subPathArtifacts []string
	// exports holds the global outputs that a graph passes on from its tasks.
	exports []string
}

var templateKinds = []string{"container", "script", "steps", "dag", "containerSet", "http", "resource", "suspend", "plugin", "data"}

func (o *inputObject) addTemplate(name string, node *source.Node) *template {
	t := &template{owner: o, argoName: name, name: dnsLabel(name)}
	if i := slices.IndexFunc(templateKinds, node.Has); i >= 0 {
		t.kind = templateKinds[i]
	}
	// The defaults for one kind of template are not for another.
	defaults := o.spec.Get("templateDefaults").MarkRead()
	others := slices.DeleteFunc(append(slices.Clone(templateKinds), "name"), func(kind string) bool { return kind == t.kind })
	if slices.Contains([]string{"steps", "dag", "suspend", "http", "plugin"}, t.kind) {
		others = append(others, "activeDeadlineSeconds") // it is a pod's
	}
	t.node = source.Merge(node, defaults.Without(others...))
	o.templates = append(o.templates, t)
	return t
}

// findTemplate returns the template that a field names, or else nil, with an error in log.
func (o *inputObject) findTemplate(name *source.Node, log *source.Log) *template {
	o.loadTemplates()
	var known []string
	for _, t := range o.templates {
		if known = append(known, t.argoName); t.argoName == name.Text() {
			return t
		}
	}
	if strings.Contains(name.Text(), "{{") {
		log.Errorf(name, "a template's name cannot be computed: write a step for each choice, with a `when`")
	} else {
		log.Errorf(name, "there is no template %q: %s", name.Text(), suggest.Advice(name.Text(), known))
	}
	return nil
}

func (t *template) isGraph() bool { return t != nil && (t.kind == "steps" || t.kind == "dag") }

// get reads a field of a template that may be unknown.
func (t *template) get(keys ...string) *source.Node {
	if t == nil {
		return nil
	}
	return t.node.Get(keys...)
}

// convert returns the template, and for a graph with retries or a cache also the one that holds its stages.
func (t *template) convert() []v1alpha1.Template {
	var params []v1alpha1.Param
	s := scope{inputObject: t.owner, template: t, params: &params, paramSources: map[string]string{}, graph: &graph{names: stageNames{}}}
	// They come first, since a default may read them.
	for _, variable := range t.inheritedVariables {
		s.declareParam(paramForVariable(variable), t.node, variable)
	}
	converted := t.convertBody(s)
	converted.Name, converted.Params, s.templateSources[t.name] = t.name, params, t.node
	if !t.isGraph() || converted.Retry == nil && converted.Cache == nil {
		return []v1alpha1.Template{converted}
	}
	around := v1alpha1.Template{Name: t.name, Params: params, Work: v1alpha1.Work{Retry: converted.Retry, Cache: converted.Cache, With: v1alpha1.Values{}}}
	converted.Name, converted.Retry, converted.Cache, converted.Params = dnsLabel(t.name+"-stages"), nil, nil, nil
	around.Uses, s.templateSources[converted.Name] = &v1alpha1.TemplateRef{Template: converted.Name}, t.node
	for _, param := range params {
		converted.Params = append(converted.Params, v1alpha1.Param{Name: param.Name, Type: param.Type})
		around.With[param.Name] = *valueOf("${{ params." + param.Name + " }}")
	}
	return []v1alpha1.Template{around, converted}
}

// convertBody converts all but the name, and declares the params in the scope.
func (t *template) convertBody(s scope) (converted v1alpha1.Template) {
	node, work := t.node, &converted.Work
	for _, input := range node.Get("inputs", "parameters").Items() {
		input.Get("enum").MarkRead() // Argo does not enforce a template's
		s.declareParam(s.convertParam(input), input, input.Get("name").Text())
	}
	work.Inputs = s.convertInputs()
	switch body := node.Get(t.kind); t.kind {
	case "steps", "dag":
		s.convertGraph(&converted)
	case "container", "script":
		work.Container = s.convertMainContainer(body)
	case "containerSet":
		s.convertContainerSet(body, work)
	case "http":
		s.convertHTTP(body, work)
	case "resource":
		work.Resource = s.convertResource(body)
	case "suspend":
		s.convertSuspend(body, work)
	case "plugin":
		work.Plugin = v1alpha1.Values{}
		for name, task := range body.Fields() {
			work.Plugin[name] = *valueOf(task.Tree(func(text *source.Node) any { return s.text(text).Argument() }))
		}
	case "data":
		s.log.Errorf(node.MarkRead(), "a data template has no counterpart: list the artifacts in a container, and loop over what it prints")
	default:
		s.log.Errorf(node, "the template does nothing: give it one of %s", strings.Join(templateKinds, ", "))
	}
	work.Outputs = s.convertOutputs()
	s.convertPolicy(work)
	s.applyPodSettings(work)
	for _, cosmetic := range []string{"name", "annotations"} {
		node.Get(cosmetic).MarkRead()
	}
	return converted
}

// convertParam converts an argument of the workflow's, or an input of a template's.
func (s scope) convertParam(node *source.Node) v1alpha1.Param {
	param := v1alpha1.Param{Name: identifier(node.Get("name").Text()), Description: node.Get("description").Text()}
	value, fallback := node.Get("value"), node.Get("default")
	node.Get("valueFrom", "supplied").MarkRead()
	switch ref := node.Get("valueFrom", "configMapKeyRef"); {
	case value != nil:
		param.Default = valueOf(s.readValue(value).Argument())
	case ref != nil:
		param.ValueFrom = &v1alpha1.ValueSource{ConfigMapKeyRef: s.keyRef(ref)}
		if node.Get("valueFrom", "default") != nil || fallback != nil || ref.Get("optional").Bool() {
			s.log.Warnf(ref, "a run waits for this key, and ends in error if it does not come: there is no default beside it")
		}
	case fallback != nil:
		param.Default = valueOf(s.readValue(fallback).Argument())
	}
	node.Get("valueFrom", "default")
	return param
}

// keyRef reads the key of a ConfigMap or a Secret.
func (s scope) keyRef(ref *source.Node) v1alpha1.KeyRef {
	ref.Get("optional")
	return v1alpha1.KeyRef{Name: s.text(ref.Get("name")).Template(), Key: s.text(ref.Get("key")).Template()}
}

package convert

import (
	"cmp"
	"regexp"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// resolveCallee finds the template that a step or a hook runs, and returns it with the `uses` that refers to it.
// The template is nil if it is not among the files.
func (s scope) resolveCallee(caller *source.Node, stepName string) (*template, *v1alpha1.TemplateRef) {
	ref := caller.Get("templateRef")
	inline := caller.Get("inline")
	switch {
	case ref != nil:
		return s.resolveTemplateRef(ref)
	case inline != nil:
		callee := s.inlineTemplate(inline, s.template.argoName+"-"+stepName)
		return callee, &v1alpha1.TemplateRef{Template: callee.name}
	case caller.Has("template"):
		return s.resolveLocalTemplate(caller.Get("template"))
	}
	s.log.Errorf(caller, "it runs nothing: give it a template, a templateRef or an inline template")
	return nil, nil
}

// resolveTemplateRef finds a template of a WorkflowTemplate.
func (s scope) resolveTemplateRef(ref *source.Node) (*template, *v1alpha1.TemplateRef) {
	ref.Get("clusterScope").Bool()
	uses := &v1alpha1.TemplateRef{
		Workflow: s.constant(ref.Get("name")),
		Template: dnsLabel(s.constant(ref.Get("template"))),
	}
	library := s.libraries.resolve(s.inputObject, uses.Workflow)
	if library == nil {
		s.log.Warnf(ref, "%s is not among the files for this namespace, so it is not given the workflow's parameters, "+
			"nor asked for a result: convert them together", uses.Workflow)
		return nil, uses
	}
	if library != s.inputObject && (s.spec.Has("templateDefaults") || library.ownSpec().Has("templateDefaults")) {
		s.log.Warnf(ref, "this template has the templateDefaults of %s, and not those of the workflow that is running",
			uses.Workflow)
	}
	return library.findTemplate(ref.Get("template"), s.log), uses
}

// inlineTemplate returns the template for one that is written in a step. The first pass adds it to the object.
func (s scope) inlineTemplate(inline *source.Node, name string) *template {
	for _, t := range s.templates {
		if t.inline == inline {
			return t
		}
	}
	added := s.addTemplate(name, inline)
	added.inline = inline
	return added
}

// resolveLocalTemplate finds one of the workflow's own templates by name.
func (s scope) resolveLocalTemplate(name *source.Node) (*template, *v1alpha1.TemplateRef) {
	if ref := s.spec.Get("workflowTemplateRef", "name"); ref != nil && s.referencedTemplate() == nil {
		return nil, &v1alpha1.TemplateRef{Workflow: ref.Text(), Template: dnsLabel(name.Text())}
	}
	callee := s.findTemplate(name, s.log)
	if callee != nil {
		s.setFact(&callee.isCalled)
	}
	return callee, &v1alpha1.TemplateRef{Template: dnsLabel(name.Text())}
}

// convertArguments returns the `with` of a step or a hook.
// It leaves out an argument for which the template has no input, because Argo ignores that too.
func (s scope) convertArguments(callee *template, caller *source.Node) v1alpha1.Values {
	with := v1alpha1.Values{}
	for _, given := range caller.Get("arguments", "parameters").Items() {
		name := given.Get("name").Text()
		input := findByName(callee.get("inputs", "parameters"), name)
		if input == nil && callee != nil {
			given.MarkRead()
			continue
		}
		value := s.readArgument(given)
		// If the value is the output of a step that was skipped, Argo uses the input's default.
		if fallback := input.Get("default"); fallback != nil && value.Optional != "" {
			value = value.Else(translate.Literal(fallback.TextOrJSON()))
		}
		with[identifier(name)] = *valueOf(value.Argument())
	}
	for _, given := range caller.Get("arguments", "artifacts").Items() {
		input := findByName(callee.get("inputs", "artifacts"), given.Get("name").Text())
		if input == nil && callee != nil {
			given.MarkRead()
			continue
		}
		with = mergeMaps(with, callee.artifactArguments(s, cmp.Or(input, given), s.readArtifact(given)))
	}
	return mergeMaps(with, s.inheritedArguments(callee, caller))
}

// readArgument returns the value of one argument. One that comes from a ConfigMap is read through a new param.
func (s scope) readArgument(given *source.Node) translate.Value {
	for _, cosmetic := range []string{"description", "enum"} {
		given.Get(cosmetic).MarkRead()
	}
	ref := given.Get("valueFrom", "configMapKeyRef")
	switch from := given.Get("valueFrom"); {
	case given.Has("value") || from == nil:
		return s.readValue(cmp.Or(given.Get("value"), given.Get("default")))
	case ref == nil:
		return s.readValueFrom(from)
	}
	param := s.convertParam(given)
	param.Name = identifier(ref.Get("name").Text() + "_" + ref.Get("key").Text())
	s.declareParam(param, given, "the key "+ref.Get("key").Text()+" of "+ref.Get("name").Text())
	return translate.Name(translate.String, "params."+param.Name)
}

var envReference = regexp.MustCompile(`\$\([A-Z_][A-Z0-9_]*\)`)

// readValue reads the value of a parameter.
func (s scope) readValue(node *source.Node) translate.Value {
	if found := envReference.FindString(node.TextOrJSON()); found != "" {
		s.log.Warnf(node, "%s stays as it is in a value, and the kubelet does not expand it: "+
			"write it in the container's args or env", found)
	}
	return s.text(node)
}

// readValueFrom reads a valueFrom that takes its value from other steps.
func (s scope) readValueFrom(from *source.Node) (value translate.Value) {
	switch {
	case from.Has("expression"):
		value = s.read(from.Get("expression"), translate.Expression).Text()
	case from.Has("parameter"):
		value = s.text(from.Get("parameter"))
	default:
		s.log.Errorf(from.MarkRead(), "here valueFrom takes a parameter or an expression")
	}
	if fallback := from.Get("default"); fallback != nil {
		return value.Else(s.text(fallback))
	}
	return value
}

// convertLoop sets `forEach` if the step is a loop, and returns the scope in which `item` is defined.
func (s scope) convertLoop(node *source.Node, work *v1alpha1.Work) scope {
	item := translate.Name(translate.Any, "item")
	switch {
	case node.Has("withItems"):
		items := node.Get("withItems")
		work.ForEach = valueOf(items.Tree(func(text *source.Node) any { return s.text(text).Argument() }))
		if !slices.ContainsFunc(items.Items(), func(entry *source.Node) bool { return !entry.IsString() }) {
			item = item.As(translate.String)
		}
	case node.Has("withParam"):
		work.ForEach = valueOf(s.text(node.Get("withParam")).FromJSON().Typed())
	case node.Has("withSequence"):
		sequence := node.Get("withSequence")
		work.ForEach = valueOf(s.readSequence(sequence).Typed())
		item = item.As(translate.Int)
		if format := sequence.Get("format"); format != nil {
			var err error
			item, err = translate.FormatNumber(item, s.constant(format))
			s.reportError(format, err)
		}
	default:
		return s
	}
	s.item = &item
	return s
}

// readSequence converts a `withSequence` to a list of integers. Its `end` is included, and may lie below its `start`.
func (s scope) readSequence(node *source.Node) translate.Value {
	start, one := translate.Integer(0), translate.Integer(1)
	if node.Has("start") {
		start = s.text(node.Get("start")).Int()
	}
	span := func(from, to translate.Value) translate.Value {
		if from.Code == "0" {
			return translate.Code(translate.List, "range(%v)", to)
		}
		return translate.Code(translate.List, "range(%v, %v)", from, to)
	}
	if !node.Has("end") {
		return span(start, translate.Arithmetic(start, "+", s.text(node.Get("count")).Int()))
	}
	end := s.text(node.Get("end")).Int()
	rises := translate.Compare(start, "<=", end)
	if gap, known := translate.Arithmetic(end, "-", start).Constant(); known {
		rises = translate.Boolean(gap[0] != '-')
	}
	upward := span(start, translate.Arithmetic(end, "+", one))
	downward := translate.Code(translate.List, "%s.reverse()", span(end, translate.Arithmetic(start, "+", one)))
	return translate.IfElse(rises, upward, downward)
}

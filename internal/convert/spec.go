package convert

import (
	"bytes"
	"cmp"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/compile"
)

// convertSpec converts a workflow's spec, apart from the fields that in Windlass belong to a run.
func (o *inputObject) convertSpec() *v1alpha1.WorkflowSpec {
	spec := &v1alpha1.WorkflowSpec{}
	o.workflow = spec
	s := scope{inputObject: o, params: &spec.Params, paramSources: map[string]string{}, isWorkflowLevel: true}
	s.convertWorkflowParams()
	entry := o.findEntrypoint()
	s.graph = &graph{names: stageNames{}}
	if entry != nil && o.canInline(entry) {
		s.inlineEntrypoint(entry)
	} else {
		s.callEntrypoint(entry)
	}
	s.addGlobalsToOutputs()
	s.convertWorkflowHooks()
	//nolint:intrange // An inline template joins the list while the graph around it is being converted.
	for i := 0; i < len(o.templates); i++ {
		if t := o.templates[i]; t != entry || !o.canInline(entry) {
			spec.Templates = append(spec.Templates, t.convert()...)
		}
	}
	s.graph = nil
	s.convertWorkflowPolicy()
	s.convertWorkflowStorage()
	o.convertPlugins()
	if o.isLibrary() {
		o.reduceToLibrary()
	}
	return spec
}

// addGlobalsToOutputs makes each global output an output of the workflow, unless one has that name already.
func (s scope) addGlobalsToOutputs() {
	for _, global := range s.graph.globalOutputs() {
		output := v1alpha1.WorkflowOutput{
			Name:  identifier(global.name),
			Value: valueOf(s.graph.latestValue(global, nil).Typed()),
		}
		hasSameName := func(other v1alpha1.WorkflowOutput) bool { return other.Name == output.Name }
		if !slices.ContainsFunc(s.workflow.Outputs, hasSameName) && s.graph.alwaysHasValue(global) {
			s.workflow.Outputs = append(s.workflow.Outputs, output)
		}
	}
}

// reduceToLibrary warns of how the settings of a WorkflowTemplate differ in Windlass.
// If it has no entrypoint, it also drops the settings that have no effect in a library.
func (o *inputObject) reduceToLibrary() {
	spec := o.workflow
	if spec.Defaults != nil {
		o.log.Warnf(o.spec, "its pod settings and retryStrategy become defaults, "+
			"which also apply where a templateRef uses its templates")
	}
	if len(spec.Stages) > 0 {
		return
	}
	library := v1alpha1.WorkflowSpec{
		Params: compile.ParamsOfDefaults(spec), Defaults: spec.Defaults, Templates: spec.Templates,
	}
	if !bytes.Equal(encode(library), encode(spec)) {
		o.log.Warnf(o.spec, "without an entrypoint it is never run, "+
			"so its arguments, volumes and settings for a run are left out")
	}
	*spec = library
}

// convertWorkflowParams declares a param for each of the workflow's arguments.
func (s scope) convertWorkflowParams() {
	for _, node := range s.spec.Get("arguments", "parameters").Items() {
		param := s.convertParam(node)
		for _, choice := range node.Get("enum").Items() {
			param.Enum = append(param.Enum, *valueOf(choice.Text()))
		}
		if name := node.Get("name"); name.Text() != param.Name {
			s.log.Warnf(name, "a param's name is an identifier, so this one is now %s", param.Name)
		}
		s.declareParam(param, node, node.Get("name").Text())
	}
	for _, node := range s.spec.Get("arguments", "artifacts").Items() {
		param := v1alpha1.Param{
			Name: artifactName(node.Get("name").Text(), s.spec.Get("arguments")),
			Type: v1alpha1.TypeArtifact,
		}
		if text := node.Get("raw", "data"); text != nil {
			param.Type, param.Default = "", valueOf(s.text(text).Argument())
		} else if location := s.convertLocation(node, false); location != nil {
			param.Default = valueOf(location)
		}
		s.declareParam(param, node, "the artifact "+node.Get("name").Text())
	}
}

// findEntrypoint returns the template that the workflow starts with, or nil if it is not among the files.
func (o *inputObject) findEntrypoint() *template {
	name := o.spec.Get("entrypoint")
	if name == nil || (o.spec.Has("workflowTemplateRef") && o.referencedTemplate() == nil) {
		return nil
	}
	return o.findTemplate(name, o.log)
}

// canInline reports whether the entrypoint's work can become the workflow's own stages.
// That reads better than one stage that uses a template, and saves a nested run.
func (o *inputObject) canInline(entry *template) bool {
	policyFields := []string{"retryStrategy", "memoize", "timeout", "activeDeadlineSeconds", "synchronization"}
	hasOwnPolicy := slices.ContainsFunc(policyFields, entry.node.Has) ||
		(entry.node.Has("parallelism") && o.spec.Has("parallelism"))
	isOptional := func(input *source.Node) bool { return input.Has("optional") }
	hasOptionalInput := slices.ContainsFunc(entry.node.Get("inputs", "artifacts").Items(), isOptional)
	return !o.isLibrary() && !entry.isCalled && !hasOptionalInput && (!entry.isGraph() || !hasOwnPolicy)
}

// inlineEntrypoint converts the entrypoint's work to the workflow's own stages.
func (s scope) inlineEntrypoint(entry *template) {
	s.template = entry
	s.templateSources[""] = entry.node
	for _, input := range entry.node.Get("inputs", "artifacts").Items() {
		if argument := findByName(s.spec.Get("arguments", "artifacts"), input.Get("name").Text()); argument != nil {
			// Only the facts that this records are needed: the input reads the workflow's param directly.
			entry.artifactArguments(s, input, s.workflowArtifact(argument))
		}
	}
	body := entry.convertBody(s)
	if !entry.isGraph() {
		stage := v1alpha1.StageDefinition{Name: s.graph.names.reserve(entry.name), Work: body.Work}
		s.setOnlyTask(&task{stage: stage, callee: entry})
		return
	}
	s.workflow.Stages = body.Stages
	s.workflow.Parallelism = body.Parallelism
	s.workflow.FailFast = body.FailFast != nil
	for _, output := range body.Outputs {
		s.workflow.Outputs = append(s.workflow.Outputs, v1alpha1.WorkflowOutput{
			Name: output.Name, Value: output.Value, Default: output.Default,
		})
	}
}

// setOnlyTask makes a task's stage the workflow's only one.
func (s scope) setOnlyTask(t *task) {
	s.graph.tasks = []*task{t}
	s.workflow.Stages = []v1alpha1.StageDefinition{t.stage}
}

// workflowArtifact returns the expression that reads the param for one of the workflow's artifact arguments.
func (s scope) workflowArtifact(argument *source.Node) artifactSource {
	valueType := translate.Artifact
	if argument.Has("raw") {
		valueType = translate.String
	}
	name := artifactName(argument.Get("name").Text(), s.spec.Get("arguments"))
	return artifactSource{value: translate.Name(valueType, "params."+name)}
}

// callEntrypoint gives the workflow one stage, which uses the entrypoint. The entry is nil if that is not known.
func (s scope) callEntrypoint(entry *template) {
	ref := s.spec.Get("workflowTemplateRef", "name")
	name := s.spec.Get("entrypoint")
	stage := v1alpha1.StageDefinition{Name: s.graph.names.reserve(cmp.Or(name.Text(), ref.Text()))}
	switch {
	case entry != nil:
		stage.Uses = &v1alpha1.TemplateRef{Template: entry.name}
		stage.With = s.workflowArguments(entry)
	case ref != nil && s.referencedTemplate() == nil:
		s.log.Warnf(ref, "%s is not among the files, so it is given every param and keeps its own settings: "+
			"convert them together", ref.Text())
		stage.Uses = &v1alpha1.TemplateRef{Workflow: ref.Text()}
		if name != nil {
			stage.Uses.Template = dnsLabel(name.Text())
		}
		stage.With = passThrough(*s.params)
	case name == nil && !s.isLibrary():
		s.log.Errorf(s.spec, "there is no entrypoint: name the template to start with")
		return
	default:
		return
	}
	only := &task{callee: entry, stage: stage}
	s.setOnlyTask(only)
	for _, output := range entry.get("outputs", "parameters").Items() {
		name := identifier(output.Get("name").Text())
		value := valueOf(only.field("outputs", name).Typed())
		s.workflow.Outputs = append(s.workflow.Outputs, v1alpha1.WorkflowOutput{Name: name, Value: value})
	}
}

// passThrough returns a `with` that passes each param on under its own name.
func passThrough(params []v1alpha1.Param) v1alpha1.Values {
	with := v1alpha1.Values{}
	for _, param := range params {
		with[param.Name] = *valueOf("${{ params." + param.Name + " }}")
	}
	return with
}

// workflowArguments returns the `with` for the entrypoint.
// It passes each argument that the template has an input for, and each input that has no value of its own.
func (s scope) workflowArguments(callee *template) v1alpha1.Values {
	with := v1alpha1.Values{}
	for _, input := range callee.get("inputs", "parameters").Items() {
		name := input.Get("name").Text()
		hasOwnValue := slices.ContainsFunc([]string{"value", "default", "valueFrom"}, input.Has)
		if findByName(s.spec.Get("arguments", "parameters"), name) != nil || !hasOwnValue {
			with[identifier(name)] = *valueOf(s.workflowParam(name).Argument())
		}
	}
	for _, input := range callee.get("inputs", "artifacts").Items() {
		if argument := findByName(s.spec.Get("arguments", "artifacts"), input.Get("name").Text()); argument != nil {
			with = mergeMaps(with, callee.artifactArguments(s, input, s.workflowArtifact(argument)))
		}
	}
	return mergeMaps(with, s.inheritedArguments(callee, s.spec))
}

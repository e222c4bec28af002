package convert

import (
	"cmp"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// artifactSource is where an input artifact comes from: either a value or a location.
type artifactSource struct {
	// value is an artifact or, for Argo's `raw` artifacts, text.
	value    translate.Value
	location *v1alpha1.Location
	// subPath is nil if the whole artifact is meant.
	subPath *translate.Value
}

// artifactName returns the Windlass name of an artifact. Argo allows an artifact and a parameter to have the same
// name, and Windlass does not, so the artifact then gets a suffix. The node is the `inputs` or `outputs` around it.
func artifactName(name string, beside *source.Node) string {
	if findByName(beside.Get("parameters"), name) != nil {
		name += "_file"
	}
	return identifier(name)
}

// subPathSuffix ends the name of the extra param in which a template is given an artifact's subPath.
const subPathSuffix = "_subpath"

// readArtifact reads an artifact that is an argument of a step, or an output of a graph.
func (s scope) readArtifact(node *source.Node) (found artifactSource) {
	for _, needless := range []string{"optional", "path", "archive"} {
		node.Get(needless).MarkRead()
	}
	switch {
	case node.Has("raw"):
		found.value = s.text(node.Get("raw", "data"))
	case node.Has("fromExpression"):
		found.value = s.read(node.Get("fromExpression"), translate.Expression).As(translate.Artifact)
	case node.Has("from"):
		found.value = s.text(node.Get("from")).Origin()
		// Passing on one of the template's own inputs also passes on its subPath.
		for _, input := range s.template.get("inputs", "artifacts").Items() {
			if own := s.inputArtifact(input); own.value.Code == found.value.Code {
				found = own
			}
		}
		if _, constant := found.value.Constant(); constant {
			s.log.Errorf(node.Get("from"), "from must be one tag, which names an artifact")
		}
	default:
		found.location = s.convertLocation(node, false)
		if found.location == nil {
			s.log.Errorf(node, "the artifact comes from nowhere: give it from, raw or a location")
		}
	}
	if subPath := node.Get("subPath"); subPath != nil {
		found.subPath = new(joinSubPaths(found.subPath, s.text(subPath)))
	}
	return found
}

// joinSubPaths appends a subPath to an earlier one, which may be nil, or may turn out to be empty in a run.
func joinSubPaths(outer *translate.Value, inner translate.Value) translate.Value {
	if outer == nil {
		return inner
	}
	outerIsEmpty := translate.Compare(*outer, "==", translate.Literal(""))
	return translate.IfElse(outerIsEmpty, inner, translate.Concat(*outer, translate.Literal("/"), inner))
}

// artifactArguments returns the `with` entries that pass an artifact to one of the template's inputs.
// An optional artifact is passed as a list of no or one entry. The template is nil if it is not among the files.
func (t *template) artifactArguments(s scope, input *source.Node, passed artifactSource) v1alpha1.Values {
	argoName := input.Get("name").Text()
	if t != nil {
		s.addFact(&t.passedArtifacts, argoName)
		if passed.value.Type == translate.String {
			s.addFact(&t.rawArtifacts, argoName)
		}
		if passed.subPath != nil {
			s.addFact(&t.subPathArtifacts, argoName)
		}
	}

	name := artifactName(argoName, t.get("inputs"))
	with := v1alpha1.Values{}
	if passed.subPath != nil {
		with[name+subPathSuffix] = *valueOf(passed.subPath.Argument())
	}
	isOptional := t != nil && input.Get("optional").Bool()
	switch {
	case passed.location != nil && isOptional:
		s.log.Errorf(input, "an optional artifact cannot be given a location by a step: put the location here")
	case passed.location != nil:
		with[name] = *valueOf(passed.location)
	case isOptional:
		list := translate.IfElse(passed.value.Present(), translate.ListOf(passed.value), translate.ListOf())
		with[name] = *valueOf(list.Typed())
	case passed.value.Type == translate.String:
		with[name] = *valueOf(passed.value.Argument())
	default:
		with[name] = *valueOf(passed.value.Typed())
	}
	return with
}

// inputArtifact returns the expression that reads one of the current template's input artifacts from its params.
func (s scope) inputArtifact(input *source.Node) (found artifactSource) {
	t := s.template
	argoName := input.Get("name").Text()
	param := "params." + artifactName(argoName, t.get("inputs"))
	argument := findByName(s.spec.Get("arguments", "artifacts"), argoName)
	if s.isWorkflowLevel && argument != nil {
		return s.workflowArtifact(argument)
	}
	found.value = translate.Name(translate.Artifact, param)
	if input.Get("optional").Bool() {
		found.value = found.value.Select("0").As(translate.Artifact)
	}
	if slices.Contains(t.rawArtifacts, argoName) || input.Has("raw") {
		found.value = found.value.As(translate.String)
	}
	if slices.Contains(t.subPathArtifacts, argoName) {
		found.subPath = new(translate.Name(translate.String, param+subPathSuffix))
	}
	return found
}

// convertInputs declares a param for each artifact that the current template can be passed.
// It returns the `inputs` that put those artifacts into the template's pod.
func (s scope) convertInputs() (inputs []v1alpha1.Input) {
	t := s.template
	for _, node := range t.get("inputs", "artifacts").Items() {
		argoName := node.Get("name").Text()
		input := v1alpha1.Input{
			Name:     artifactName(argoName, t.get("inputs")),
			Path:     s.text(node.Get("path")).Template(),
			Optional: node.Get("optional").Bool(),
		}
		decode(s.log, node.Get("mode"), nil, &input.Mode)
		node.Get("recurseMode").Bool()
		node.Get("archive").MarkRead()
		rawText := node.Get("raw", "data")
		location := s.convertLocation(node, false)

		// An input needs no param if no caller passes it. A library may have callers that are not among the files.
		mayHaveUnseenCaller := s.isLibrary() && !input.Optional
		isFixed := !slices.Contains(t.passedArtifacts, argoName) && !t.isGraph() && !mayHaveUnseenCaller
		switch {
		case isFixed && rawText != nil:
			input.Value = valueOf(s.text(rawText).Argument())
		case isFixed && location != nil:
			input.Location = *location
		default:
			s.inputFromParam(&input, node, location)
		}
		if t.hasContainers() {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// inputFromParam declares the param in which an artifact is passed, and makes the input read it.
// The artifact's own source, if it has one, becomes the param's default.
func (s scope) inputFromParam(input *v1alpha1.Input, node *source.Node, location *v1alpha1.Location) {
	param := v1alpha1.Param{Name: input.Name, Type: v1alpha1.TypeArtifact}
	own := s.inputArtifact(node)
	switch text := node.Get("raw", "data"); {
	case input.Optional:
		param.Type, param.Default = v1alpha1.TypeArray, valueOf([]string{})
		if text != nil || location != nil {
			s.log.Errorf(node, "an optional artifact has its own source, or is given one, but not both: remove one")
		}
	case text != nil:
		param.Type, param.Default = "", valueOf(s.text(text).Argument())
	case own.value.Type == translate.String:
		param.Type = ""
	case location != nil:
		param.Default = valueOf(location)
	}
	if own.value.Code == "params."+param.Name || input.Optional {
		s.declareParam(param, node, "the artifact "+node.Get("name").Text())
	}
	input.Value = valueOf(own.value.As(translate.Any).Else(translate.Name(translate.Null, "null")).Typed())
	if own.subPath != nil {
		subPathParam := v1alpha1.Param{Name: param.Name + subPathSuffix, Default: valueOf("")}
		s.declareParam(subPathParam, node, "the subPath of "+node.Get("name").Text())
		input.SubPath = own.subPath.Template()
	}
}

// convertOutputArtifact converts one entry of the current template's `outputs.artifacts`.
func (s scope) convertOutputArtifact(node *source.Node) v1alpha1.Output {
	output := v1alpha1.Output{
		Name: artifactName(node.Get("name").Text(), s.template.get("outputs")),
		Type: v1alpha1.TypeArtifact,
	}
	node.Get("globalName")
	if s.template.isGraph() {
		passed := s.readArtifact(node)
		if passed.location != nil || passed.subPath != nil || passed.value.Type == translate.String {
			s.log.Errorf(node, "steps and DAGs can pass on only a whole artifact of one of their steps")
		}
		if node.Get("optional").Bool() {
			s.log.Warnf(node.Get("optional"),
				"an output of steps or a DAG is not optional: it is an error if the artifact is absent")
		}
		output.Value = valueOf(passed.value.Typed())
		return output
	}
	output.Path = s.text(node.Get("path")).Template()
	output.Optional = node.Get("optional").Bool()
	output.To = s.convertLocation(node, true)
	node.Get("archive").MarkRead()
	s.log.Warnf(node.Get("mode"), "files keep the modes that the step gave them")
	strategy := cmp.Or(node.Get("artifactGC").MarkRead().Get("strategy"), s.spec.Get("artifactGC", "strategy"))
	switch when := strategy.Text(); {
	case when == "Never":
		output.Retain = output.To == nil
	case when != "" && output.To != nil:
		s.log.Warnf(strategy, "what is sent to a location is never deleted from there")
	case when == "OnWorkflowCompletion":
		s.log.Warnf(strategy, "artifacts are deleted with their run, and not when it ends: consider a ttl")
	case when == "" && output.To == nil:
		s.log.WarnOnce(node, "artifacts are deleted with their run, where Argo keeps them: "+
			"add `retain: true` to one that should stay")
	}
	return output
}

package convert

import (
	"cmp"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// artifactSource is what a step is given: a value, which is text for a raw one, or else a location.
type artifactSource struct {
	value    translate.Value
	location *v1alpha1.Location
	// subPath is nil for the whole.
	subPath *translate.Value
}

// artifactName keeps an artifact apart from a parameter of its name, which Argo allows.
func artifactName(name string, beside *source.Node) string {
	if findByName(beside.Get("parameters"), name) != nil {
		name += "_file"
	}
	return identifier(name)
}

const subPathSuffix = "_subpath"

// readArtifact reads an argument, or an output of a graph.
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
		for _, input := range s.template.get("inputs", "artifacts").Items() {
			if own := s.inputArtifact(input); own.value.Code == found.value.Code {
				found = own
			}
		}
		if _, constant := found.value.Constant(); constant {
			s.log.Errorf(node.Get("from"), "from must be one tag, which names an artifact")
		}
	default:
		if found.location = s.convertLocation(node, false); found.location == nil {
			s.log.Errorf(node, "the artifact comes from nowhere: give it from, raw or a location")
		}
	}
	if part := node.Get("subPath"); part != nil && found.subPath != nil {
		whole := translate.Compare(*found.subPath, "==", translate.Literal(""))
		found.subPath = new(translate.IfElse(whole, s.text(part), translate.Concat(*found.subPath, translate.Literal("/"), s.text(part))))
	} else if part != nil {
		found.subPath = new(s.text(part))
	}
	return found
}

// artifactArguments returns the arguments for one of the template's artifact inputs. An optional one is a list of none or one.
func (t *template) artifactArguments(s scope, input *source.Node, given artifactSource) v1alpha1.Values {
	written := input.Get("name").Text()
	name, with := artifactName(written, t.get("inputs")), v1alpha1.Values{}
	if t != nil {
		s.addFact(&t.passedArtifacts, written)
	}
	if t != nil && given.value.Type == translate.String {
		s.addFact(&t.rawArtifacts, written)
	}
	if given.subPath != nil {
		if with[name+subPathSuffix] = *valueOf(given.subPath.Argument()); t != nil {
			s.addFact(&t.subPathArtifacts, written)
		}
	}
	switch optional := t != nil && input.Get("optional").Bool(); {
	case given.location != nil && optional:
		s.log.Errorf(input, "an optional artifact cannot be given a location by a step: put the location here")
	case given.location != nil:
		with[name] = *valueOf(given.location)
	case optional:
		with[name] = *valueOf(translate.IfElse(given.value.Present(), translate.ListOf(given.value), translate.ListOf()).Typed())
	case given.value.Type == translate.String:
		with[name] = *valueOf(given.value.Argument())
	default:
		with[name] = *valueOf(given.value.Typed())
	}
	return with
}

// inputArtifact reads an input of the scope's template from its params.
func (s scope) inputArtifact(input *source.Node) (found artifactSource) {
	t, written := s.template, input.Get("name").Text()
	name := "params." + artifactName(written, t.get("inputs"))
	if given := findByName(s.spec.Get("arguments", "artifacts"), written); s.isWorkflowLevel && given != nil {
		return s.workflowArtifact(given)
	}
	if found.value = translate.Name(translate.Artifact, name); input.Get("optional").Bool() {
		found.value = found.value.Select("0").As(translate.Artifact)
	}
	if slices.Contains(t.rawArtifacts, written) || input.Has("raw") {
		found.value = found.value.As(translate.String)
	}
	if slices.Contains(t.subPathArtifacts, written) {
		found.subPath = new(translate.Name(translate.String, name+subPathSuffix))
	}
	return found
}

// convertInputs declares a param for each artifact that the scope's template can be given, and returns the files of its pod.
func (s scope) convertInputs() (inputs []v1alpha1.Input) {
	t := s.template
	for _, node := range t.get("inputs", "artifacts").Items() {
		written := node.Get("name").Text()
		input := v1alpha1.Input{Name: artifactName(written, t.get("inputs")), Path: s.text(node.Get("path")).Template(), Optional: node.Get("optional").Bool()}
		decode(s.log, node.Get("mode"), nil, &input.Mode)
		node.Get("recurseMode").Bool()
		node.Get("archive").MarkRead()
		text, location := node.Get("raw", "data"), s.convertLocation(node, false)
		// A library's template may have callers that are not among the files.
		fixed := !slices.Contains(t.passedArtifacts, written) && !t.isGraph() && (!s.isLibrary() || input.Optional)
		switch {
		case fixed && text != nil:
			input.Value = valueOf(s.text(text).Argument())
		case fixed && location != nil:
			input.Location = *location
		default:
			s.inputFromParam(&input, node, location)
		}
		if t.kind == "container" || t.kind == "script" || t.kind == "containerSet" {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

func (s scope) inputFromParam(input *v1alpha1.Input, node *source.Node, location *v1alpha1.Location) {
	param, own := v1alpha1.Param{Name: input.Name, Type: v1alpha1.TypeArtifact}, s.inputArtifact(node)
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
	if input.Value = valueOf(own.value.As(translate.Any).Else(translate.Name(translate.Null, "null")).Typed()); own.subPath != nil {
		s.declareParam(v1alpha1.Param{Name: param.Name + subPathSuffix, Default: valueOf("")}, node, "the subPath of "+node.Get("name").Text())
		input.SubPath = own.subPath.Template()
	}
}

func (s scope) convertOutputArtifact(node *source.Node) v1alpha1.Output {
	output := v1alpha1.Output{Name: artifactName(node.Get("name").Text(), s.template.get("outputs")), Type: v1alpha1.TypeArtifact}
	node.Get("globalName")
	if s.template.isGraph() {
		passed := s.readArtifact(node)
		if passed.location != nil || passed.subPath != nil || passed.value.Type == translate.String {
			s.log.Errorf(node, "steps and DAGs can pass on only a whole artifact of one of their steps")
		}
		if node.Get("optional").Bool() {
			s.log.Warnf(node.Get("optional"), "an output of steps or a DAG is not optional: it is an error if the artifact is absent")
		}
		output.Value = valueOf(passed.value.Typed())
		return output
	}
	output.Path, output.Optional, output.To = s.text(node.Get("path")).Template(), node.Get("optional").Bool(), s.convertLocation(node, true)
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
		s.log.WarnOnce(node, "artifacts are deleted with their run, where Argo keeps them: add `retain: true` to one that should stay")
	}
	return output
}

package cachekey

import (
	"bytes"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
)

// knownParams names the params of one scope whose values are known before the graph runs.
type knownParams sets.Set[string]

func namesOf(params map[string]v1alpha1.TypedValue) knownParams {
	return knownParams(sets.KeySet(params))
}

// cover reports whether all that is read is known before the graph runs.
func (k knownParams) cover(reads expr.Reads) bool {
	for _, read := range reads {
		isParam := read[0] == "params" && len(read) > 1 && sets.Set[string](k).Has(read[1])
		isEnding := len(read) > 1 && slices.Contains([]string{"phase", "duration", "failures"}, read[1])
		if !isParam && (read[0] != "run" || isEnding) {
			return false
		}
	}
	return true
}

// reduction is the spec of a stage within a graph, cut down to the fields that refer to something outside the
// graph. The other fields follow from the graph's definitions and params, which count in the key as a whole.
// They cannot be rendered beforehand, since they may read the outputs of other stages.
type reduction struct {
	spec *v1alpha1.StageSpec
	// complete is false if what is left reads a value that is only known once the graph runs.
	complete bool
	// nestedParams holds the known params of the graph that the stage uses, if it uses one.
	nestedParams []v1alpha1.Param
	// unknownArtifact names a param that is not known, and may be a location.
	unknownArtifact string
}

func reduce(spec *v1alpha1.StageSpec, nested *compile.Plan) reduction {
	r := reduction{spec: spec.DeepCopy(), complete: true}
	origin := &r.spec.Origin
	for i := range origin.Defaults {
		defaults := &origin.Defaults[i]
		defaults.Pod = r.pod(defaults.Pod, namesOf(defaults.Params))
	}
	known := namesOf(spec.Scope.Params)
	for depth, work := range effective.WorkLayers(r.spec) {
		written := *work
		*work = r.work(&written, known)
		if depth < len(origin.Calls) {
			call := &origin.Calls[depth]
			call.Params, known = r.params(call.Params, &written, work.With)
		} else if nested != nil {
			r.nestedParams, _ = r.params(nested.Params, &written, work.With)
		}
	}
	return r
}

// require notes whether a part of the reduced spec can be rendered.
func (r *reduction) require(part any, known knownParams) {
	r.complete = r.complete && known.cover(expr.ValueReads(asValue(part)))
}

func (r *reduction) work(written *v1alpha1.Work, known knownParams) v1alpha1.Work {
	work := v1alpha1.Work{Uses: written.Uses, Daemon: written.Daemon}
	if container := kinds.Container(written); container != nil {
		work.Container = new(references(*container))
	}
	for _, step := range written.Steps {
		work.Steps = append(work.Steps, references(step))
	}
	if call := kinds.Request(written); call != nil {
		work.HTTP = &v1alpha1.HTTP{URLFrom: call.URLFrom, Headers: secretHeaders(call.Headers)}
	}
	if call := written.Delegate; call != nil {
		work.Delegate = &v1alpha1.Delegate{Headers: secretHeaders(call.Headers)}
	}
	r.require(work, known)
	for _, input := range written.Inputs {
		r.require(input.Location, known)
	}
	work.Inputs, work.Plugin = written.Inputs, written.Plugin
	work.Pod = r.pod(written.Pod, known)
	work.With = maps.Clone(written.With)
	maps.DeleteFunc(work.With, func(_ string, value v1alpha1.Value) bool { return !known.cover(expr.ValueReads(&value)) })
	return work
}

func (r *reduction) pod(written *v1alpha1.PodSettings, known knownParams) *v1alpha1.PodSettings {
	if written == nil {
		return nil
	}
	block := &v1alpha1.PodSettings{
		ServiceAccountName: written.ServiceAccountName, ImagePullSecrets: written.ImagePullSecrets, Patch: written.Patch,
		InitContainers: companionReferences(written.InitContainers), Sidecars: companionReferences(written.Sidecars),
	}
	r.require(block, known)
	// A label or an annotation matters only if the pod reads it, and is then found to be missing.
	block.Labels, block.Annotations = knownEntries(written.Labels, known), knownEntries(written.Annotations, known)
	return block
}

func knownEntries(entries map[string]string, known knownParams) map[string]string {
	kept := maps.Clone(entries)
	maps.DeleteFunc(kept, func(_, text string) bool { return !known.cover(expr.ValueReads(asValue(text))) })
	return kept
}

func references(written v1alpha1.Container) v1alpha1.Container {
	container := v1alpha1.Container{
		Name: written.Name, Image: written.Image, ImagePullPolicy: written.ImagePullPolicy, EnvFrom: written.EnvFrom,
	}
	for _, variable := range written.Env {
		container.Env = append(container.Env, corev1.EnvVar{Name: variable.Name, ValueFrom: variable.ValueFrom})
	}
	for _, mount := range written.VolumeMounts {
		mount.SubPath, mount.SubPathExpr = "", ""
		container.VolumeMounts = append(container.VolumeMounts, mount)
	}
	return container
}

func companionReferences(written []v1alpha1.AuxiliaryContainer) (companions []v1alpha1.AuxiliaryContainer) {
	for _, companion := range written {
		companion.Container = references(companion.Container)
		companions = append(companions, companion)
	}
	return companions
}

func secretHeaders(written []v1alpha1.Header) (headers []v1alpha1.Header) {
	for _, header := range written {
		headers = append(headers, v1alpha1.Header{ValueFrom: header.ValueFrom})
	}
	return headers
}

// params returns those params of a template or a graph that are known, given the known arguments of its caller.
func (r *reduction) params(
	declared []v1alpha1.Param, caller *v1alpha1.Work, arguments v1alpha1.Values,
) (params []v1alpha1.Param, known knownParams) {
	known = knownParams{}
	for _, param := range declared {
		source := param.Default
		isKnown := known.cover(expr.ValueReads(source))
		if argument, given := caller.With[param.Name]; given {
			source = &argument
			_, isKnown = arguments[param.Name]
		}
		if isKnown {
			params = append(params, param)
			known[param.Name] = sets.Empty{}
		} else if param.Type == v1alpha1.TypeArtifact && !passedOn(source, caller.ForEach) {
			r.unknownArtifact = param.Name
		}
	}
	return params, known
}

// passedOn reports whether an argument only passes on an artifact from within the graph: an output, a param, or
// an item of a loop over outputs.
func passedOn(argument, forEach *v1alpha1.Value) bool {
	return readsOnly(argument, "stages", "params") || readsOnly(argument, "item") && readsOnly(forEach, "stages")
}

// readsOnly reports whether a value is a string, and not a map such as a location, that reads only some names.
func readsOnly(value *v1alpha1.Value, names ...string) bool {
	other := func(read expr.Path) bool { return !slices.Contains(names, read[0]) }
	return value != nil && bytes.HasPrefix(value.Raw, []byte(`"`)) && !slices.ContainsFunc(expr.ValueReads(value), other)
}

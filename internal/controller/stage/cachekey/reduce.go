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

// A stage inside a graph cannot be rendered before the graph runs, because it may read the outputs of other stages.
// Most of its fields need not be: they follow from the graph's definitions and params, which are in the key already.
// So this file reduces the stage to the fields that refer to something outside the graph, such as an image or a Secret.
// Those usually read only params, and can be rendered.

// reducedSpec is the spec of a stage, with only the fields that refer to something outside its graph.
type reducedSpec struct {
	spec *v1alpha1.StageSpec
	// canRender is false if one of those fields reads a value that is known only once the graph runs.
	canRender bool
	// knownNestedParams holds the params with known values of the graph that the stage uses, if it uses one.
	knownNestedParams []v1alpha1.Param
	// unknownArtifactParam names an artifact param whose value is not known, and so may be a location.
	unknownArtifactParam string
}

// reduceSpec reduces every layer of a spec. nestedPlan is the graph that the stage uses, or nil.
func reduceSpec(spec *v1alpha1.StageSpec, nestedPlan *compile.Plan) reducedSpec {
	r := reducedSpec{spec: spec.DeepCopy(), canRender: true}
	origin := &r.spec.Origin
	for i := range origin.Defaults {
		defaults := &origin.Defaults[i]
		defaults.Pod = r.reducePodSettings(defaults.Pod, sets.KeySet(defaults.Params))
	}
	knownParams := sets.KeySet(spec.Scope.Params)
	for depth, work := range effective.WorkLayers(r.spec) {
		original := *work
		*work = r.reduceWork(&original, knownParams)
		if depth < len(origin.Calls) {
			call := &origin.Calls[depth]
			call.Params, knownParams = r.selectKnownParams(call.Params, &original, work.With)
		} else if nestedPlan != nil {
			r.knownNestedParams, _ = r.selectKnownParams(nestedPlan.Params, &original, work.With)
		}
	}
	return r
}

// readsOnlyKnown reports whether all that the expressions in a value read is known before the graph runs.
// That is true of the params in knownParams, and of `run` apart from the fields that say how it ended.
func readsOnlyKnown(value *v1alpha1.Value, knownParams sets.Set[string]) bool {
	for _, read := range expr.ValueReads(value) {
		isKnownParam := read[0] == "params" && len(read) > 1 && knownParams.Has(read[1])
		isRunOutcome := len(read) > 1 && slices.Contains([]string{"phase", "duration", "failures"}, read[1])
		isKnownRunField := read[0] == "run" && !isRunOutcome
		if !isKnownParam && !isKnownRunField {
			return false
		}
	}
	return true
}

// requireKnown clears canRender if a part of the reduced spec reads something that is not known.
func (r *reducedSpec) requireKnown(part any, knownParams sets.Set[string]) {
	r.canRender = r.canRender && readsOnlyKnown(encode(part), knownParams)
}

func (r *reducedSpec) reduceWork(original *v1alpha1.Work, knownParams sets.Set[string]) v1alpha1.Work {
	work := v1alpha1.Work{Uses: original.Uses, Daemon: original.Daemon}
	if container := kinds.Container(original); container != nil {
		work.Container = new(reduceContainer(*container))
	}
	for _, step := range original.Steps {
		work.Steps = append(work.Steps, reduceContainer(step))
	}
	if request := kinds.Request(original); request != nil {
		work.HTTP = &v1alpha1.HTTP{URLFrom: request.URLFrom, Headers: reduceHeaders(request.Headers)}
	}
	if original.Delegate != nil {
		work.Delegate = &v1alpha1.Delegate{Headers: reduceHeaders(original.Delegate.Headers)}
	}
	r.requireKnown(work, knownParams)
	for _, input := range original.Inputs {
		r.requireKnown(input.Location, knownParams)
	}
	// The values of inputs and of a plugin's task may read anything, since they are not rendered here.
	work.Inputs = original.Inputs
	work.Plugin = original.Plugin
	work.Pod = r.reducePodSettings(original.Pod, knownParams)
	work.With = maps.Clone(original.With)
	isUnknown := func(_ string, argument v1alpha1.Value) bool { return !readsOnlyKnown(&argument, knownParams) }
	maps.DeleteFunc(work.With, isUnknown)
	return work
}

func (r *reducedSpec) reducePodSettings(
	original *v1alpha1.PodSettings, knownParams sets.Set[string],
) *v1alpha1.PodSettings {
	if original == nil {
		return nil
	}
	settings := &v1alpha1.PodSettings{
		ServiceAccountName: original.ServiceAccountName,
		ImagePullSecrets:   original.ImagePullSecrets,
		Patch:              original.Patch,
		InitContainers:     reduceAuxiliaryContainers(original.InitContainers),
		Sidecars:           reduceAuxiliaryContainers(original.Sidecars),
	}
	r.requireKnown(settings, knownParams)
	// A label or an annotation with an unknown value is dropped. It matters only if the pod reads it through the
	// downward API, and addDownwardField then reports it as unknown.
	settings.Labels = selectKnownEntries(original.Labels, knownParams)
	settings.Annotations = selectKnownEntries(original.Annotations, knownParams)
	return settings
}

func selectKnownEntries(entries map[string]string, knownParams sets.Set[string]) map[string]string {
	selected := maps.Clone(entries)
	maps.DeleteFunc(selected, func(_, text string) bool { return !readsOnlyKnown(encode(text), knownParams) })
	return selected
}

// reduceContainer keeps a container's image, the sources of its variables and its mounts.
func reduceContainer(original v1alpha1.Container) v1alpha1.Container {
	container := v1alpha1.Container{
		Name:            original.Name,
		Image:           original.Image,
		ImagePullPolicy: original.ImagePullPolicy,
		EnvFrom:         original.EnvFrom,
	}
	for _, variable := range original.Env {
		container.Env = append(container.Env, corev1.EnvVar{Name: variable.Name, ValueFrom: variable.ValueFrom})
	}
	for _, mount := range original.VolumeMounts {
		mount.SubPath, mount.SubPathExpr = "", ""
		container.VolumeMounts = append(container.VolumeMounts, mount)
	}
	return container
}

func reduceAuxiliaryContainers(originals []v1alpha1.AuxiliaryContainer) []v1alpha1.AuxiliaryContainer {
	var reduced []v1alpha1.AuxiliaryContainer
	for _, auxiliary := range originals {
		auxiliary.Container = reduceContainer(auxiliary.Container)
		reduced = append(reduced, auxiliary)
	}
	return reduced
}

// reduceHeaders keeps only the Secrets that headers take their values from.
func reduceHeaders(originals []v1alpha1.Header) []v1alpha1.Header {
	var reduced []v1alpha1.Header
	for _, header := range originals {
		reduced = append(reduced, v1alpha1.Header{ValueFrom: header.ValueFrom})
	}
	return reduced
}

// selectKnownParams returns those params of a template or a graph whose values are known, and their names.
// A value is known if the caller's argument is among knownArguments or, without an argument, if the default reads
// only what is known.
func (r *reducedSpec) selectKnownParams(
	declared []v1alpha1.Param, caller *v1alpha1.Work, knownArguments v1alpha1.Values,
) ([]v1alpha1.Param, sets.Set[string]) {
	var params []v1alpha1.Param
	knownNames := sets.New[string]()
	for _, param := range declared {
		value := param.Default
		isKnown := readsOnlyKnown(value, knownNames)
		if argument, hasArgument := caller.With[param.Name]; hasArgument {
			value = &argument
			_, isKnown = knownArguments[param.Name]
		}
		if isKnown {
			params = append(params, param)
			knownNames.Insert(param.Name)
		} else if param.Type == v1alpha1.TypeArtifact && !isFromWithinGraph(value, caller.ForEach) {
			r.unknownArtifactParam = param.Name
		}
	}
	return params, knownNames
}

// isFromWithinGraph reports whether an argument only passes on an artifact that the graph already has: an output, a
// param, or an item of a loop over outputs.
func isFromWithinGraph(argument, forEach *v1alpha1.Value) bool {
	return isStringReadingOnly(argument, "stages", "params") ||
		isStringReadingOnly(argument, "item") && isStringReadingOnly(forEach, "stages")
}

// isStringReadingOnly reports whether a value is a string whose expressions read only some variables.
// A map is never accepted, because it may be a location.
func isStringReadingOnly(value *v1alpha1.Value, variables ...string) bool {
	if value == nil || !bytes.HasPrefix(value.Raw, []byte(`"`)) {
		return false
	}
	readsOtherVariable := func(read expr.Path) bool { return !slices.Contains(variables, read[0]) }
	return !slices.ContainsFunc(expr.ValueReads(value), readsOtherVariable)
}

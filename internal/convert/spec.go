package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/compile"
)

// convertSpec converts all of a spec but what it says of a run.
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
	for _, name := range s.graph.globalOutputs() {
		output := v1alpha1.WorkflowOutput{Name: identifier(name.name), Value: valueOf(s.graph.latestValue(name, nil).Typed())}
		if !slices.ContainsFunc(spec.Outputs, func(other v1alpha1.WorkflowOutput) bool { return other.Name == output.Name }) && s.graph.alwaysHasValue(name) {
			spec.Outputs = append(spec.Outputs, output)
		}
	}
	s.convertWorkflowHooks()
	for i := 0; i < len(o.templates); i++ { //nolint:intrange // an inline template joins the list while its graph is converted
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

// reduceToLibrary says how a WorkflowTemplate's own settings differ. One without an entrypoint keeps only those that
// have an effect in a library.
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
		param := v1alpha1.Param{Name: artifactName(node.Get("name").Text(), s.spec.Get("arguments")), Type: v1alpha1.TypeArtifact}
		if text := node.Get("raw", "data"); text != nil {
			param.Type, param.Default = "", valueOf(s.text(text).Argument())
		} else if location := s.convertLocation(node, false); location != nil {
			param.Default = valueOf(location)
		}
		s.declareParam(param, node, "the artifact "+node.Get("name").Text())
	}
}

func (o *inputObject) findEntrypoint() *template {
	name := o.spec.Get("entrypoint")
	if name == nil || o.spec.Has("workflowTemplateRef") && o.referencedTemplate() == nil {
		return nil
	}
	return o.findTemplate(name, o.log)
}

// canInline reports whether the entrypoint can be the workflow's own stages, which reads better and saves a nested run.
func (o *inputObject) canInline(entry *template) bool {
	policy := slices.ContainsFunc([]string{"retryStrategy", "memoize", "timeout", "activeDeadlineSeconds", "synchronization"}, entry.node.Has) ||
		entry.node.Has("parallelism") && o.spec.Has("parallelism")
	unusual := slices.ContainsFunc(entry.node.Get("inputs", "artifacts").Items(), func(input *source.Node) bool { return input.Has("optional") })
	return !o.isLibrary() && !entry.isCalled && !unusual && (!entry.isGraph() || !policy)
}

func (s scope) inlineEntrypoint(entry *template) {
	s.template, s.templateSources[""] = entry, entry.node
	for _, input := range entry.node.Get("inputs", "artifacts").Items() {
		if given := findByName(s.spec.Get("arguments", "artifacts"), input.Get("name").Text()); given != nil {
			entry.artifactArguments(s, input, s.workflowArtifact(given))
		}
	}
	body := entry.convertBody(s)
	if entry.isGraph() {
		s.workflow.Stages, s.workflow.Parallelism, s.workflow.FailFast = body.Stages, body.Parallelism, body.FailFast != nil
		for _, output := range body.Outputs {
			s.workflow.Outputs = append(s.workflow.Outputs, v1alpha1.WorkflowOutput{Name: output.Name, Value: output.Value, Default: output.Default})
		}
		return
	}
	only := &task{stage: v1alpha1.StageDefinition{Name: s.graph.names.reserve(entry.name), Work: body.Work}, callee: entry}
	s.graph.tasks, s.workflow.Stages = []*task{only}, []v1alpha1.StageDefinition{only.stage}
}

// workflowArtifact returns the param that stands for one of the workflow's artifacts.
func (s scope) workflowArtifact(given *source.Node) artifactSource {
	typ := translate.Artifact
	if given.Has("raw") {
		typ = translate.String
	}
	return artifactSource{value: translate.Name(typ, "params."+artifactName(given.Get("name").Text(), s.spec.Get("arguments")))}
}

// callEntrypoint gives the workflow one stage, which uses its entrypoint.
func (s scope) callEntrypoint(entry *template) {
	ref, name := s.spec.Get("workflowTemplateRef", "name"), s.spec.Get("entrypoint")
	only := &task{callee: entry, stage: v1alpha1.StageDefinition{Name: s.graph.names.reserve(cmp.Or(name.Text(), ref.Text()))}}
	switch {
	case entry != nil:
		only.stage.Uses, only.stage.With = &v1alpha1.TemplateRef{Template: entry.name}, s.workflowArguments(entry)
	case ref != nil && s.referencedTemplate() == nil:
		s.log.Warnf(ref, "%s is not among the files, so it is given every param and keeps its own settings: convert them together", ref.Text())
		only.stage.Uses, only.stage.With = &v1alpha1.TemplateRef{Workflow: ref.Text()}, v1alpha1.Values{}
		if name != nil {
			only.stage.Uses.Template = dnsLabel(name.Text())
		}
		for _, param := range *s.params {
			only.stage.With[param.Name] = *valueOf("${{ params." + param.Name + " }}")
		}
	case name == nil && !s.isLibrary():
		s.log.Errorf(s.spec, "there is no entrypoint: name the template to start with")
		fallthrough
	default:
		return
	}
	s.graph.tasks, s.workflow.Stages = []*task{only}, []v1alpha1.StageDefinition{only.stage}
	for _, output := range entry.get("outputs", "parameters").Items() {
		name := identifier(output.Get("name").Text())
		s.workflow.Outputs = append(s.workflow.Outputs, v1alpha1.WorkflowOutput{Name: name, Value: valueOf(only.field("outputs", name).Typed())})
	}
}

// workflowArguments gives a template those of the workflow's arguments that it has inputs for.
func (s scope) workflowArguments(callee *template) v1alpha1.Values {
	with := v1alpha1.Values{}
	for _, input := range callee.get("inputs", "parameters").Items() {
		name := input.Get("name").Text()
		if findByName(s.spec.Get("arguments", "parameters"), name) != nil || !slices.ContainsFunc([]string{"value", "default", "valueFrom"}, input.Has) {
			with[identifier(name)] = *valueOf(s.workflowParam(name).Argument())
		}
	}
	for _, input := range callee.get("inputs", "artifacts").Items() {
		if given := findByName(s.spec.Get("arguments", "artifacts"), input.Get("name").Text()); given != nil {
			with = mergeMaps(with, callee.artifactArguments(s, input, s.workflowArtifact(given)))
		}
	}
	return mergeMaps(with, s.inheritedArguments(callee, s.spec))
}

var podGCStrategies = map[string]v1alpha1.PodGC{
	"OnPodCompletion": v1alpha1.PodGCOnPodCompletion, "OnPodSuccess": v1alpha1.PodGCOnPodSuccess,
	"OnWorkflowCompletion": v1alpha1.PodGCOnRunCompletion, "OnWorkflowSuccess": v1alpha1.PodGCOnRunSuccess,
}

func (s scope) convertWorkflowPolicy() {
	spec, node := s.workflow, s.spec
	spec.Parallelism = cmp.Or(s.count(node.Get("parallelism")), spec.Parallelism)
	spec.Timeout, spec.Locks = s.duration(node.Get("activeDeadlineSeconds")), s.convertLocks(node.Get("synchronization"))
	defaults := v1alpha1.Defaults{Retry: s.convertRetry(node.Get("retryStrategy")), Pod: s.convertPodSettings(nil, node)}
	s.log.Warnf(node.Get("retryStrategy"), "this retries each pod and each call, but not the steps and DAGs around them as well")
	if defaults != (v1alpha1.Defaults{}) {
		spec.Defaults = &defaults
	}
	if ttl := node.Get("ttlStrategy"); ttl != nil {
		either := ttl.Get("secondsAfterCompletion")
		spec.TTL = &v1alpha1.TTL{Succeeded: s.duration(cmp.Or(ttl.Get("secondsAfterSuccess"), either)), Failed: s.duration(cmp.Or(ttl.Get("secondsAfterFailure"), either))}
	}
	spec.PodGC = mapChoice(s.log, node.Get("podGC", "strategy"), podGCStrategies)
	s.log.Warnf(node.Get("podGC", "deleteDelayDuration"), "pods are deleted with no delay")
	if selector := node.Get("podGC", "labelSelector"); selector != nil {
		spec.PodGC = ""
		s.log.Warnf(selector.MarkRead(), "podGC takes all of a run's pods or none, so it is left out, and the pods go with the run")
	}
	s.warnOfMetrics(node)
	s.log.Warnf(node.Get("podDisruptionBudget").MarkRead(), "no PodDisruptionBudget is made: apply one that selects the pods by a label from podMetadata")
	s.log.Errorf(node.Get("shutdown"), "this workflow was being stopped: remove this to convert it")
}

func (s scope) warnOfMetrics(holder *source.Node) {
	s.log.Warnf(holder.Get("metrics").MarkRead(), "custom metrics are left out: the manager's own count and time runs and stages by outcome")
}

func (s scope) convertWorkflowStorage() {
	spec, node := s.workflow, s.spec
	decodeWithTags(s, node.Get("volumes"), &spec.Volumes)
	retain := mapChoice(s.log, node.Get("volumeClaimGC", "strategy"), map[string]v1alpha1.RetainPolicy{"OnWorkflowCompletion": v1alpha1.RetainNever, "OnWorkflowSuccess": v1alpha1.RetainOnFailure})
	for _, entry := range node.Get("volumeClaimTemplates").Items() {
		claim := v1alpha1.VolumeClaim{Name: entry.Get("metadata", "name").Text(), Retain: cmp.Or(retain, v1alpha1.RetainOnFailure)}
		decodeWithTags(s, entry.Get("spec"), &claim.Spec)
		for _, key := range []string{"labels", "annotations"} {
			s.log.Warnf(entry.Get("metadata", key).MarkRead(), "a claim's %s are left out", key)
		}
		entry.Get("metadata", "creationTimestamp")
		entry.Get("status").MarkRead()
		spec.VolumeClaims = append(spec.VolumeClaims, claim)
	}
	if written := node.Get("archiveLogs"); written != nil || s.archivesLogs {
		spec.ArchiveLogs = new(written.Bool() || s.archivesLogs)
	}
	node.Get("artifactGC").MarkRead()
	node.Get("templateDefaults")
	if ref := node.Get("artifactRepositoryRef"); ref != nil {
		s.log.Warnf(ref.MarkRead(), "artifacts without a key of their own go to the gateway's default repository: to choose another, set `repository`")
	}
}

// convertPlugins makes a ConfigMap of each plugin that the workflow brings along.
func (o *inputObject) convertPlugins() {
	for _, plugin := range o.spec.Get("executorPlugins").Items() {
		sidecar := plugin.Get("spec", "sidecar")
		container, _ := yaml.JSONToYAML(encode(sidecar.Get("container").Tree(func(text *source.Node) any { return o.textWithImageReplaced(text) }))) // it is JSON
		declaration := corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{
				Name: plugin.Get("metadata").MarkRead().Get("name").Text() + "-executor-plugin", Namespace: o.namespace(),
				Labels: map[string]string{"workflows.argoproj.io/configmap-type": "ExecutorPlugin"},
			},
			Data: map[string]string{"sidecar.container": string(container), "sidecar.automountServiceAccountToken": fmt.Sprint(sidecar.Get("automountServiceAccountToken").Bool())},
		}
		o.converted = append(o.converted, encode(declaration))
		o.log.Warnf(plugin, "the plugin becomes the ConfigMap %s, which serves every run of the namespace", declaration.Name)
	}
}

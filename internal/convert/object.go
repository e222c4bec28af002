package convert

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// inputObject is one Kubernetes object in the input files, with the state of its conversion.
type inputObject struct {
	*converter
	document *source.Node
	// kind is Argo's kind. It is empty for any other object, which is passed through unchanged.
	kind string
	name string
	// spec is the workflow's spec, merged with that of its workflowTemplateRef.
	spec      *source.Node
	templates []*template
	// children holds the Workflows that the object's resource templates create, by their manifests.
	children map[*source.Node]*inputObject
	// parent is set on such a child.
	parent *inputObject
	// parentTags holds the placeholders for the parent's tags in a child's spec.
	parentTags []string
	// archivesLogs is true if one of the templates asks for its logs to be archived.
	archivesLogs bool

	// Each pass resets the fields below.

	log *source.Log
	// converted holds the resulting objects as JSON. The last is this object, and any others are its plugins.
	converted []json.RawMessage
	workflow  *v1alpha1.WorkflowSpec
	// templateSources maps the name of each converted template to its source, so that findings can point there.
	templateSources map[string]*source.Node
}

func (o *inputObject) isLibrary() bool {
	return o.kind == argoWorkflowTemplate || o.kind == argoClusterTemplate
}

func (o *inputObject) namespace() string { return o.document.Get("metadata", "namespace").Text() }

// convert makes one pass over the object.
func (o *inputObject) convert() {
	o.log = &source.Log{}
	o.converted = nil
	o.templateSources = map[string]*source.Node{}
	switch o.kind {
	case "":
		o.converted = append(o.converted, encode(o.document.Tree(nil)))
		return
	case argoWorkflow, argoWorkflowTemplate, argoClusterTemplate, argoCron:
	default:
		o.log.Errorf(o.document.MarkRead(), "a %s has no counterpart: "+
			"only Workflows, their templates and CronWorkflows have. For events, see webhook triggers", o.kind)
		return
	}
	o.document.Get("status").MarkRead()
	o.loadTemplates()
	if o.spec == nil {
		o.log.Errorf(o.document.MarkRead(), "the %s has no workflow's spec", o.kind)
		return
	}
	if library := o.referencedTemplate(); library != nil && !o.isPlainReference() {
		o.log.Warnf(o.ownSpec().Get("workflowTemplateRef"), "%s is copied in, "+
			"so later changes to it have no effect here: convert this alone to refer to it", library.name)
	}
	var object []byte
	if o.kind == argoWorkflow {
		object = encode(o.convertToRun())
	} else {
		object = encode(o.convertToWorkflow())
	}
	o.converted = append(o.converted, object)
}

// ownSpec returns the workflow's spec as it is written, without that of its workflowTemplateRef.
func (o *inputObject) ownSpec() *source.Node {
	if o.kind == argoCron {
		return o.document.Get("spec", "workflowSpec")
	}
	return o.document.Get("spec")
}

// referencedTemplate returns the library that the workflow's workflowTemplateRef names, if that is among the files.
func (o *inputObject) referencedTemplate() *inputObject {
	ref := o.ownSpec().Get("workflowTemplateRef")
	ref.Get("clusterScope").Bool()
	if library := o.libraries.resolve(o, ref.Get("name").Text()); ref != nil && library != o {
		return library
	}
	return nil
}

// loadTemplates sets spec and templates. Only the first call does anything.
func (o *inputObject) loadTemplates() {
	if o.spec != nil {
		return
	}
	o.spec = o.ownSpec()
	if library := o.referencedTemplate(); library != nil && !o.isPlainReference() {
		o.spec = source.Merge(o.spec, library.ownSpec())
	}
	for _, node := range o.spec.Get("templates").Items() {
		o.addTemplate(node.Get("name").Text(), node)
	}
}

// runFields lists the fields of an Argo spec that a WorkflowRun can have together with a workflowRef.
var runFields = []string{
	"workflowTemplateRef", "arguments", "serviceAccountName", "priority", "suspend", "workflowMetadata",
}

// isPlainReference reports whether the object only runs a WorkflowTemplate with constant params.
// It then becomes a run with a workflowRef. Otherwise the template has to be copied into the run.
func (o *inputObject) isPlainReference() bool {
	spec := o.ownSpec()
	if o.kind != argoWorkflow || !spec.Has("workflowTemplateRef") || spec.Get("arguments").Has("artifacts") {
		return false
	}
	if slices.ContainsFunc(spec.Keys(), func(key string) bool { return !slices.Contains(runFields, key) }) {
		return false
	}
	library := o.referencedTemplate()
	if library != nil {
		// A Workflow has no place for the first two, and its service account would win over the run's.
		librarySpec := library.ownSpec()
		bothHaveAccount := librarySpec.Has("serviceAccountName") && spec.Has("serviceAccountName")
		if librarySpec.Has("workflowMetadata") || librarySpec.Has("priority") || bothHaveAccount {
			return false
		}
	}
	for _, argument := range spec.Get("arguments", "parameters").Items() {
		name := argument.Get("name")
		if library != nil && findByName(library.ownSpec().Get("arguments", "parameters"), name.Text()) == nil {
			return false
		}
		if !argument.Has("value") || strings.Contains(argument.Get("value").TextOrJSON(), "{{") {
			return false
		}
	}
	return true
}

// findByName returns the entry of a list whose field `name` has that value, or nil.
func findByName(list *source.Node, name string) *source.Node {
	for _, entry := range list.Items() {
		if entry.Get("name").Text() == name {
			return entry
		}
	}
	return nil
}

// convertToRun converts an Argo Workflow, which is one execution.
func (o *inputObject) convertToRun() *v1alpha1.WorkflowRun {
	run := &v1alpha1.WorkflowRun{TypeMeta: typeMeta(v1alpha1.KindWorkflowRun), ObjectMeta: o.convertMetadata()}
	if o.isPlainReference() {
		run.Spec.WorkflowRef = &v1alpha1.WorkflowRef{Name: o.spec.Get("workflowTemplateRef", "name").Text()}
		run.Spec.Params = v1alpha1.Values{}
		for _, argument := range o.spec.Get("arguments", "parameters").Items() {
			argument.MarkRead()
			run.Spec.Params[identifier(argument.Get("name").Text())] = *valueOf(argument.Get("value").TextOrJSON())
		}
	} else {
		run.Spec.Workflow = o.convertSpec()
		o.moveParentValues(&run.Spec)
	}
	settings := o.convertRunSettings()
	run.Labels = mergeMaps(run.Labels, settings.Labels)
	run.Annotations = mergeMaps(run.Annotations, settings.Annotations)
	run.Spec.ServiceAccountName = settings.ServiceAccountName
	run.Spec.Priority = settings.Priority
	run.Spec.Suspend = o.spec.Get("suspend").Bool()
	return run
}

// convertToWorkflow converts a WorkflowTemplate, a ClusterWorkflowTemplate or a CronWorkflow.
func (o *inputObject) convertToWorkflow() *v1alpha1.Workflow {
	workflow := &v1alpha1.Workflow{
		TypeMeta:   typeMeta(v1alpha1.KindWorkflow),
		ObjectMeta: o.convertMetadata(),
		Spec:       *o.convertSpec(),
	}
	if o.spec.Get("suspend").Bool() {
		o.log.Warnf(o.spec.Get("suspend"), "only a run can be suspended, so its runs start at once")
	}
	if o.kind == argoCron {
		refersToOwnName := o.name != "" && o.spec.Get("workflowTemplateRef", "name").Text() == o.name
		if o.libraries.resolve(o, o.name) != nil || refersToOwnName {
			workflow.Name += "-cron"
			o.log.Warnf(o.document.Get("metadata", "name"),
				"a template has this name, so the schedule's Workflow is %s", workflow.Name)
		}
		workflow.Spec.Triggers = []v1alpha1.Trigger{o.convertTrigger()}
		return workflow
	}
	if o.kind == argoClusterTemplate {
		o.log.Warnf(o.document.Get("kind"), "a Workflow belongs to a namespace: apply it in each that uses it")
	}
	o.log.Warnf(o.spec.Get("priority"), "priority belongs to a run: give it to each WorkflowRun, or to a trigger")
	o.log.Warnf(o.spec.Get("workflowMetadata").MarkRead(),
		"labels and annotations belong to a run: give them to each WorkflowRun, or to a trigger")
	return workflow
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind}
}

// argoInstance is Argo's counterpart of v1alpha1.LabelInstance.
const argoInstance = "workflows.argoproj.io/controller-instanceid"

// clusterMetadata lists the fields that a cluster adds to an object. They are left out.
var clusterMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "finalizers",
}

func (o *inputObject) convertMetadata() metav1.ObjectMeta {
	node := o.document.Get("metadata")
	meta := metav1.ObjectMeta{
		Name:         o.name,
		GenerateName: node.Get("generateName").Text(),
		Namespace:    o.namespace(),
		Labels:       readStringMap(node.Get("labels")),
		Annotations:  readStringMap(node.Get("annotations")),
	}
	if meta.Name == "" && meta.GenerateName == "" && o.kind == argoWorkflow {
		meta.GenerateName = dnsLabel(o.ownSpec().Get("entrypoint").Text()) + "-"
		o.log.Warnf(o.document, "the workflow has no name, so it is given generateName: %s", meta.GenerateName)
	}
	for _, key := range clusterMetadata {
		node.Get(key).MarkRead()
	}
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	if instance, found := meta.Labels[argoInstance]; found {
		delete(meta.Labels, argoInstance)
		meta.Labels[v1alpha1.LabelInstance] = instance
	}
	// An object with a status was exported from a cluster, and its owners are Argo's objects there.
	if owners := node.Get("ownerReferences"); owners != nil && o.document.Has("status") {
		o.log.Warnf(owners.MarkRead(), "the owners are left out")
	} else {
		decode(o.log, owners, nil, &meta.OwnerReferences)
	}
	return meta
}

// convertRunSettings converts the fields of a spec that in Windlass belong to a run.
func (o *inputObject) convertRunSettings() (run v1alpha1.TriggeredRun) {
	s := o.constantScope()
	node := o.spec.Get("workflowMetadata")
	run.ServiceAccountName = s.constant(o.spec.Get("serviceAccountName"))
	run.Labels = readStringMap(node.Get("labels"))
	run.Annotations = readStringMap(node.Get("annotations"))
	decode(o.log, o.spec.Get("priority"), nil, &run.Priority)
	for key, from := range node.Get("labelsFrom").Fields() {
		text, known := s.read(from.Get("expression"), translate.Expression).Constant()
		if !known {
			o.log.Warnf(from, "the label %s is left out, since a run's labels are not computed", key)
			continue
		}
		o.log.Warnf(from, "the label %s is %q, and does not follow the params that a run is given", key, text)
		run.Labels = mergeMaps(run.Labels, map[string]string{key: text})
	}
	return run
}

// readStringMap reads labels or annotations.
func readStringMap(node *source.Node) (found map[string]string) {
	for key, value := range node.Fields() {
		found = mergeMaps(found, map[string]string{key: value.Text()})
	}
	return found
}

// mergeMaps copies the entries of more into a map that may be nil, and returns the result.
func mergeMaps[M ~map[K]V, K comparable, V any](into, more M) M {
	if into == nil {
		return more
	}
	maps.Copy(into, more)
	return into
}

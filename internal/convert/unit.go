package convert

import (
	"cmp"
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

// inputObject is one object of the input.
type inputObject struct {
	*converter
	document *source.Node
	// kind is empty if the object is not Argo's.
	kind, name string
	// spec is the workflow's, with that of its workflowTemplateRef beneath it.
	spec      *source.Node
	templates []*template
	// children are the Workflows that its resource templates create.
	children map[*source.Node]*inputObject
	// parent is the one whose child this is, and inherited holds the words that stand for its tags.
	parent     *inputObject
	parentTags []string
	// archivesLogs is learnt from a template.
	archivesLogs bool

	// The rest is of the latest pass.
	log *source.Log
	// converted holds JSON, and the last is the unit's own.
	converted []json.RawMessage
	workflow  *v1alpha1.WorkflowSpec
	// templateSources gives the source of each of the workflow's templates, by its name.
	templateSources map[string]*source.Node
}

func (o *inputObject) isLibrary() bool {
	return o.kind == argoWorkflowTemplate || o.kind == argoClusterTemplate
}

func (o *inputObject) namespace() string { return o.document.Get("metadata", "namespace").Text() }

// convert is one pass over the object.
func (o *inputObject) convert() {
	o.log, o.converted, o.templateSources = &source.Log{}, nil, map[string]*source.Node{}
	switch o.kind {
	case "":
		o.converted = append(o.converted, encode(o.document.Tree(nil)))
		return
	case argoWorkflow, argoWorkflowTemplate, argoClusterTemplate, argoCron:
	default:
		o.log.Errorf(o.document.MarkRead(), "a %s has no counterpart: only Workflows, their templates and CronWorkflows have. For events, see webhook triggers", o.kind)
		return
	}
	o.document.Get("status").MarkRead()
	if o.loadTemplates(); o.spec == nil {
		o.log.Errorf(o.document.MarkRead(), "the %s has no workflow's spec", o.kind)
		return
	}
	if base := o.referencedTemplate(); base != nil && !o.isPlainReference() {
		o.log.Warnf(o.ownSpec().Get("workflowTemplateRef"), "%s is copied in, so later changes to it have no effect here: convert this alone to refer to it", base.name)
	}
	var object []byte
	if o.kind == argoWorkflow {
		object = encode(o.convertToRun())
	} else {
		object = encode(o.convertToWorkflow())
	}
	o.converted = append(o.converted, object)
}

// ownSpec returns the workflow's spec as it is written.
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

// loadTemplates reads the templates, once.
func (o *inputObject) loadTemplates() {
	if o.spec != nil {
		return
	}
	o.spec = o.ownSpec()
	if base := o.referencedTemplate(); base != nil && !o.isPlainReference() {
		o.spec = source.Merge(o.spec, base.ownSpec())
	}
	for _, node := range o.spec.Get("templates").Items() {
		o.addTemplate(node.Get("name").Text(), node)
	}
}

// runFields are those of a spec that a WorkflowRun has beside its workflowRef.
var runFields = []string{"workflowTemplateRef", "arguments", "serviceAccountName", "priority", "suspend", "workflowMetadata"}

// isPlainReference reports whether the object is a run of a library, with nothing of its own but plain params.
func (o *inputObject) isPlainReference() bool {
	spec := o.ownSpec()
	if o.kind != argoWorkflow || !spec.Has("workflowTemplateRef") || spec.Get("arguments").Has("artifacts") {
		return false
	}
	if slices.ContainsFunc(spec.Keys(), func(key string) bool { return !slices.Contains(runFields, key) }) {
		return false
	}
	base := o.referencedTemplate()
	if base != nil && (base.ownSpec().Has("workflowMetadata") || base.ownSpec().Has("priority") || base.ownSpec().Has("serviceAccountName") && spec.Has("serviceAccountName")) {
		return false
	}
	return !slices.ContainsFunc(spec.Get("arguments", "parameters").Items(), func(given *source.Node) bool {
		undeclared := base != nil && findByName(base.ownSpec().Get("arguments", "parameters"), given.Get("name").Text()) == nil
		return undeclared || !given.Has("value") || strings.Contains(given.Get("value").TextOrJSON(), "{{")
	})
}

// findByName returns the entry of a list that has a name.
func findByName(list *source.Node, name string) *source.Node {
	for _, entry := range list.Items() {
		if entry.Get("name").Text() == name {
			return entry
		}
	}
	return nil
}

func (o *inputObject) convertToRun() *v1alpha1.WorkflowRun {
	run := &v1alpha1.WorkflowRun{TypeMeta: typeMeta(v1alpha1.KindWorkflowRun), ObjectMeta: o.convertMetadata()}
	if o.isPlainReference() {
		run.Spec.WorkflowRef, run.Spec.Params = &v1alpha1.WorkflowRef{Name: o.spec.Get("workflowTemplateRef", "name").Text()}, v1alpha1.Values{}
		for _, given := range o.spec.Get("arguments", "parameters").Items() {
			run.Spec.Params[identifier(given.Get("name").Text())] = *valueOf(given.MarkRead().Get("value").TextOrJSON())
		}
	} else {
		run.Spec.Workflow = o.convertSpec()
		o.moveParentValues(&run.Spec)
	}
	settings := o.convertRunSettings()
	run.Labels, run.Annotations = mergeMaps(run.Labels, settings.Labels), mergeMaps(run.Annotations, settings.Annotations)
	run.Spec.ServiceAccountName, run.Spec.Priority, run.Spec.Suspend = settings.ServiceAccountName, settings.Priority, o.spec.Get("suspend").Bool()
	return run
}

func (o *inputObject) convertToWorkflow() *v1alpha1.Workflow {
	workflow := &v1alpha1.Workflow{TypeMeta: typeMeta(v1alpha1.KindWorkflow), ObjectMeta: o.convertMetadata(), Spec: *o.convertSpec()}
	if o.spec.Get("suspend").Bool() {
		o.log.Warnf(o.spec.Get("suspend"), "only a run can be suspended, so its runs start at once")
	}
	switch o.kind {
	case argoCron:
		if o.libraries.resolve(o, o.name) != nil || o.spec.Get("workflowTemplateRef", "name").Text() == o.name && o.name != "" {
			workflow.Name += "-cron"
			o.log.Warnf(o.document.Get("metadata", "name"), "a template has this name, so the schedule's Workflow is %s", workflow.Name)
		}
		workflow.Spec.Triggers = []v1alpha1.Trigger{o.convertTrigger()}
	case argoClusterTemplate:
		o.log.Warnf(o.document.Get("kind"), "a Workflow belongs to a namespace: apply it in each that uses it")
		fallthrough
	default:
		o.log.Warnf(o.spec.Get("priority"), "priority belongs to a run: give it to each WorkflowRun, or to a trigger")
		o.log.Warnf(o.spec.Get("workflowMetadata").MarkRead(), "labels and annotations belong to a run: give them to each WorkflowRun, or to a trigger")
	}
	return workflow
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind}
}

const argoInstance = "workflows.argoproj.io/controller-instanceid"

func (o *inputObject) convertMetadata() metav1.ObjectMeta {
	node := o.document.Get("metadata")
	meta := metav1.ObjectMeta{
		Name: o.name, GenerateName: node.Get("generateName").Text(), Namespace: o.namespace(),
		Labels: readStringMap(node.Get("labels")), Annotations: readStringMap(node.Get("annotations")),
	}
	if meta.Name+meta.GenerateName == "" && o.kind == argoWorkflow {
		meta.GenerateName = dnsLabel(o.ownSpec().Get("entrypoint").Text()) + "-"
		o.log.Warnf(o.document, "the workflow has no name, so it is given generateName: %s", meta.GenerateName)
	}
	// These are what a cluster has added.
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "finalizers"} {
		node.Get(key).MarkRead()
	}
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	if instance, found := meta.Labels[argoInstance]; found {
		delete(meta.Labels, argoInstance)
		meta.Labels[v1alpha1.LabelInstance] = instance
	}
	if owners := node.Get("ownerReferences"); owners != nil && o.document.Has("status") {
		o.log.Warnf(owners.MarkRead(), "the owners are left out")
	} else {
		decode(o.log, owners, nil, &meta.OwnerReferences)
	}
	return meta
}

// convertRunSettings returns what the spec says of each run.
func (o *inputObject) convertRunSettings() (run v1alpha1.TriggeredRun) {
	s, node := o.constantScope(), o.spec.Get("workflowMetadata")
	run.ServiceAccountName = s.constant(o.spec.Get("serviceAccountName"))
	run.Labels, run.Annotations = readStringMap(node.Get("labels")), readStringMap(node.Get("annotations"))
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

func (o *inputObject) convertTrigger() v1alpha1.Trigger {
	spec := o.document.Get("spec")
	trigger := v1alpha1.Trigger{Name: "schedule", Suspend: spec.Get("suspend").Bool(), Run: o.convertRunSettings()}
	// Without a deadline, Argo makes up for no slot.
	trigger.Cron = &v1alpha1.Cron{TimeZone: spec.Get("timezone").Text(), StartingDeadline: "30s"}
	for _, schedule := range slices.Concat(source.ListOf(spec.Get("schedule")).Items(), spec.Get("schedules").Items()) {
		trigger.Cron.Schedules = append(trigger.Cron.Schedules, strings.ReplaceAll(schedule.Text(), "?", "*"))
	}
	if trigger.Cron.TimeZone == "" {
		o.log.Warnf(cmp.Or(spec.Get("schedules"), spec.Get("schedule")), "the schedule is in UTC, and not in the zone of the controller's machine: set timezone if that differs")
	}
	if seconds := spec.Get("startingDeadlineSeconds"); seconds != nil && seconds.Text() != "0" {
		trigger.Cron.StartingDeadline = v1alpha1.Duration(seconds.Text() + "s")
		o.log.Warnf(seconds, "every slot that is missed by less than this is made up for, and not only the last")
	}
	trigger.Concurrency = v1alpha1.ConcurrencyPolicy(spec.Get("concurrencyPolicy").Text())
	if trigger.Concurrency == v1alpha1.ConcurrencyReplace {
		o.log.Warnf(spec.Get("concurrencyPolicy"), "a run that is replaced is stopped and not terminated, so its exit handler runs")
	}
	trigger.History.Failed = new(int32(1))
	decode(o.log, spec.Get("successfulJobsHistoryLimit"), nil, &trigger.History.Succeeded)
	decode(o.log, spec.Get("failedJobsHistoryLimit"), nil, &trigger.History.Failed)
	own := spec.Get("workflowMetadata")
	trigger.Run.Labels, trigger.Run.Annotations = mergeMaps(trigger.Run.Labels, readStringMap(own.Get("labels"))), mergeMaps(trigger.Run.Annotations, readStringMap(own.Get("annotations")))
	trigger.When = toCondition(scope{inputObject: o, inSchedule: true}.whenCondition(spec.Get("when")))
	o.log.Errorf(spec.Get("stopStrategy").MarkRead(), "a trigger does not count its runs, so it cannot stop itself: remove this, and suspend it when it has done its work")
	return trigger
}

// readStringMap reads labels or annotations.
func readStringMap(node *source.Node) (found map[string]string) {
	for key, value := range node.Fields() {
		found = mergeMaps(found, map[string]string{key: value.Text()})
	}
	return found
}

func mergeMaps[M ~map[K]V, K comparable, V any](into, more M) M {
	if into == nil {
		return more
	}
	maps.Copy(into, more)
	return into
}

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

// unit is one object of the input.
type unit struct {
	*converter
	document *source.Node
	// kind is empty if the object is not Argo's.
	kind, name string
	// spec is the workflow's, with that of its workflowTemplateRef beneath it.
	spec      *source.Node
	templates []*template
	// children are the Workflows that its resource templates create.
	children map[*source.Node]*unit
	// parent is the one whose child this is, and inherited holds the words that stand for its tags.
	parent    *unit
	inherited []string
	// archivesLogs is learnt from a template.
	archivesLogs bool

	// The rest is of the latest pass.
	log *source.Log
	// objects holds JSON, and the last is the unit's own.
	objects  []json.RawMessage
	workflow *v1alpha1.WorkflowSpec
	// origins gives the source of each of the workflow's templates, by its name.
	origins map[string]*source.Node
}

func (u *unit) isLibrary() bool { return u.kind == argoTemplate || u.kind == argoClusterWide }

func (u *unit) namespace() string { return u.document.Get("metadata", "namespace").Text() }

// convert is one pass over the object.
func (u *unit) convert() {
	u.log, u.objects, u.origins = &source.Log{}, nil, map[string]*source.Node{}
	switch u.kind {
	case "":
		u.objects = append(u.objects, encode(u.document.Tree(nil)))
		return
	case argoWorkflow, argoTemplate, argoClusterWide, argoCron:
	default:
		u.log.Errorf(u.document.Take(), "a %s has no counterpart: only Workflows, their templates and CronWorkflows have. For events, see webhook triggers", u.kind)
		return
	}
	u.document.Get("status").Take()
	if u.load(); u.spec == nil {
		u.log.Errorf(u.document.Take(), "the %s has no workflow's spec", u.kind)
		return
	}
	if base := u.base(); base != nil && !u.onlyRefers() {
		u.log.Warnf(u.ownSpec().Get("workflowTemplateRef"), "%s is copied in, so later changes to it have no effect here: convert this alone to refer to it", base.name)
	}
	var object []byte
	if u.kind == argoWorkflow {
		object = encode(u.run())
	} else {
		object = encode(u.definition())
	}
	u.objects = append(u.objects, object)
}

// ownSpec returns the workflow's spec as it is written.
func (u *unit) ownSpec() *source.Node {
	if u.kind == argoCron {
		return u.document.Get("spec", "workflowSpec")
	}
	return u.document.Get("spec")
}

// base returns the library that the workflow's workflowTemplateRef names, if that is among the files.
func (u *unit) base() *unit {
	ref := u.ownSpec().Get("workflowTemplateRef")
	ref.Get("clusterScope").Bool()
	if library := u.libraries.seenFrom(u, ref.Get("name").Text()); ref != nil && library != u {
		return library
	}
	return nil
}

// load reads the templates, once.
func (u *unit) load() {
	if u.spec != nil {
		return
	}
	u.spec = u.ownSpec()
	if base := u.base(); base != nil && !u.onlyRefers() {
		u.spec = source.Merge(u.spec, base.ownSpec())
	}
	for _, node := range u.spec.Get("templates").Items() {
		u.declare(node.Get("name").Text(), node)
	}
}

// runFields are those of a spec that a WorkflowRun has beside its workflowRef.
var runFields = []string{"workflowTemplateRef", "arguments", "serviceAccountName", "priority", "suspend", "workflowMetadata"}

// onlyRefers reports whether the object is a run of a library, with nothing of its own but plain params.
func (u *unit) onlyRefers() bool {
	spec := u.ownSpec()
	if u.kind != argoWorkflow || !spec.Has("workflowTemplateRef") || spec.Get("arguments").Has("artifacts") {
		return false
	}
	if slices.ContainsFunc(spec.Keys(), func(key string) bool { return !slices.Contains(runFields, key) }) {
		return false
	}
	base := u.base()
	if base != nil && (base.ownSpec().Has("workflowMetadata") || base.ownSpec().Has("priority") || base.ownSpec().Has("serviceAccountName") && spec.Has("serviceAccountName")) {
		return false
	}
	return !slices.ContainsFunc(spec.Get("arguments", "parameters").Items(), func(given *source.Node) bool {
		undeclared := base != nil && named(base.ownSpec().Get("arguments", "parameters"), given.Get("name").Text()) == nil
		return undeclared || !given.Has("value") || strings.Contains(given.Get("value").TextOrJSON(), "{{")
	})
}

// named returns the entry of a list that has a name.
func named(list *source.Node, name string) *source.Node {
	for _, entry := range list.Items() {
		if entry.Get("name").Text() == name {
			return entry
		}
	}
	return nil
}

func (u *unit) run() *v1alpha1.WorkflowRun {
	run := &v1alpha1.WorkflowRun{TypeMeta: typeMeta(v1alpha1.KindWorkflowRun), ObjectMeta: u.metadata()}
	if u.onlyRefers() {
		run.Spec.WorkflowRef, run.Spec.Params = &v1alpha1.WorkflowRef{Name: u.spec.Get("workflowTemplateRef", "name").Text()}, v1alpha1.Values{}
		for _, given := range u.spec.Get("arguments", "parameters").Items() {
			run.Spec.Params[identifier(given.Get("name").Text())] = *valueOf(given.Take().Get("value").TextOrJSON())
		}
	} else {
		run.Spec.Workflow = u.workflowSpec()
		u.handOver(&run.Spec)
	}
	settings := u.runSettings()
	run.Labels, run.Annotations = merged(run.Labels, settings.Labels), merged(run.Annotations, settings.Annotations)
	run.Spec.ServiceAccountName, run.Spec.Priority, run.Spec.Suspend = settings.ServiceAccountName, settings.Priority, u.spec.Get("suspend").Bool()
	return run
}

func (u *unit) definition() *v1alpha1.Workflow {
	workflow := &v1alpha1.Workflow{TypeMeta: typeMeta(v1alpha1.KindWorkflow), ObjectMeta: u.metadata(), Spec: *u.workflowSpec()}
	if u.spec.Get("suspend").Bool() {
		u.log.Warnf(u.spec.Get("suspend"), "only a run can be suspended, so its runs start at once")
	}
	switch u.kind {
	case argoCron:
		if u.libraries.seenFrom(u, u.name) != nil || u.spec.Get("workflowTemplateRef", "name").Text() == u.name && u.name != "" {
			workflow.Name += "-cron"
			u.log.Warnf(u.document.Get("metadata", "name"), "a template has this name, so the schedule's Workflow is %s", workflow.Name)
		}
		workflow.Spec.Triggers = []v1alpha1.Trigger{u.trigger()}
	case argoClusterWide:
		u.log.Warnf(u.document.Get("kind"), "a Workflow belongs to a namespace: apply it in each that uses it")
		fallthrough
	default:
		u.log.Warnf(u.spec.Get("priority"), "priority belongs to a run: give it to each WorkflowRun, or to a trigger")
		u.log.Warnf(u.spec.Get("workflowMetadata").Take(), "labels and annotations belong to a run: give them to each WorkflowRun, or to a trigger")
	}
	return workflow
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind}
}

const argoInstance = "workflows.argoproj.io/controller-instanceid"

func (u *unit) metadata() metav1.ObjectMeta {
	node := u.document.Get("metadata")
	meta := metav1.ObjectMeta{
		Name: u.name, GenerateName: node.Get("generateName").Text(), Namespace: u.namespace(),
		Labels: texts(node.Get("labels")), Annotations: texts(node.Get("annotations")),
	}
	if meta.Name+meta.GenerateName == "" && u.kind == argoWorkflow {
		meta.GenerateName = label(u.ownSpec().Get("entrypoint").Text()) + "-"
		u.log.Warnf(u.document, "the workflow has no name, so it is given generateName: %s", meta.GenerateName)
	}
	// These are what a cluster has added.
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "finalizers"} {
		node.Get(key).Take()
	}
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	if instance, found := meta.Labels[argoInstance]; found {
		delete(meta.Labels, argoInstance)
		meta.Labels[v1alpha1.LabelInstance] = instance
	}
	if owners := node.Get("ownerReferences"); owners != nil && u.document.Has("status") {
		u.log.Warnf(owners.Take(), "the owners are left out")
	} else {
		decode(u.log, owners, nil, &meta.OwnerReferences)
	}
	return meta
}

// runSettings returns what the spec says of each run.
func (u *unit) runSettings() (run v1alpha1.TriggeredRun) {
	s, node := u.settled(), u.spec.Get("workflowMetadata")
	run.ServiceAccountName = s.constant(u.spec.Get("serviceAccountName"))
	run.Labels, run.Annotations = texts(node.Get("labels")), texts(node.Get("annotations"))
	decode(u.log, u.spec.Get("priority"), nil, &run.Priority)
	for key, from := range node.Get("labelsFrom").Fields() {
		text, known := s.read(from.Get("expression"), translate.Expression).Constant()
		if !known {
			u.log.Warnf(from, "the label %s is left out, since a run's labels are not computed", key)
			continue
		}
		u.log.Warnf(from, "the label %s is %q, and does not follow the params that a run is given", key, text)
		run.Labels = merged(run.Labels, map[string]string{key: text})
	}
	return run
}

func (u *unit) trigger() v1alpha1.Trigger {
	spec := u.document.Get("spec")
	trigger := v1alpha1.Trigger{Name: "schedule", Suspend: spec.Get("suspend").Bool(), Run: u.runSettings()}
	// Without a deadline, Argo makes up for no slot.
	trigger.Cron = &v1alpha1.Cron{TimeZone: spec.Get("timezone").Text(), StartingDeadline: "30s"}
	for _, schedule := range slices.Concat(source.ListOf(spec.Get("schedule")).Items(), spec.Get("schedules").Items()) {
		trigger.Cron.Schedules = append(trigger.Cron.Schedules, strings.ReplaceAll(schedule.Text(), "?", "*"))
	}
	if trigger.Cron.TimeZone == "" {
		u.log.Warnf(cmp.Or(spec.Get("schedules"), spec.Get("schedule")), "the schedule is in UTC, and not in the zone of the controller's machine: set timezone if that differs")
	}
	if seconds := spec.Get("startingDeadlineSeconds"); seconds != nil && seconds.Text() != "0" {
		trigger.Cron.StartingDeadline = v1alpha1.Duration(seconds.Text() + "s")
		u.log.Warnf(seconds, "every slot that is missed by less than this is made up for, and not only the last")
	}
	trigger.Concurrency = v1alpha1.ConcurrencyPolicy(spec.Get("concurrencyPolicy").Text())
	if trigger.Concurrency == v1alpha1.ConcurrencyReplace {
		u.log.Warnf(spec.Get("concurrencyPolicy"), "a run that is replaced is stopped and not terminated, so its exit handler runs")
	}
	trigger.History.Failed = new(int32(1))
	decode(u.log, spec.Get("successfulJobsHistoryLimit"), nil, &trigger.History.Succeeded)
	decode(u.log, spec.Get("failedJobsHistoryLimit"), nil, &trigger.History.Failed)
	own := spec.Get("workflowMetadata")
	trigger.Run.Labels, trigger.Run.Annotations = merged(trigger.Run.Labels, texts(own.Get("labels"))), merged(trigger.Run.Annotations, texts(own.Get("annotations")))
	trigger.When = condition(scope{unit: u, scheduling: true}.when(spec.Get("when")))
	u.log.Errorf(spec.Get("stopStrategy").Take(), "a trigger does not count its runs, so it cannot stop itself: remove this, and suspend it when it has done its work")
	return trigger
}

// texts reads labels or annotations.
func texts(node *source.Node) (found map[string]string) {
	for key, value := range node.Fields() {
		found = merged(found, map[string]string{key: value.Text()})
	}
	return found
}

func merged[M ~map[K]V, K comparable, V any](into, more M) M {
	if into == nil {
		return more
	}
	maps.Copy(into, more)
	return into
}

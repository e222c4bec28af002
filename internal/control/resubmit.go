package control

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/inspect"
	"windlass.dev/windlass/internal/names"
)

// Inherited returns those of an object's labels that a run made from it must have too.
func Inherited(from metav1.Object) map[string]string {
	if instance, found := from.GetLabels()[v1alpha1.LabelInstance]; found {
		return map[string]string{v1alpha1.LabelInstance: instance}
	}
	return nil
}

// Resubmission returns a new run like an old one, with some params changed. It has none of the old
// one's orders, and is not its trigger's, so neither `history` nor `concurrency` counts it.
func Resubmission(old *v1alpha1.WorkflowRun, params v1alpha1.Values) (*v1alpha1.WorkflowRun, error) {
	if old.Spec.Nesting != nil {
		return nil, inspect.Mistakef("run %s was made by a Stage: apply that Stage again", old.Name)
	}
	run := &v1alpha1.WorkflowRun{Spec: *old.Spec.DeepCopy()}
	run.Namespace = old.Namespace
	run.GenerateName = cmp.Or(old.GenerateName, names.Label(old.Name)+"-")
	if _, triggered := old.Labels[v1alpha1.LabelWorkflow]; triggered && old.Spec.WorkflowRef != nil {
		run.GenerateName = names.Label(old.Spec.WorkflowRef.Name) + "-"
	}
	run.Labels, run.Annotations = labels.Merge(usersOwn(old.Labels), Inherited(old)), usersOwn(old.Annotations)
	run.Spec.Orders, run.Spec.Rerun = v1alpha1.Orders{}, nil
	if run.Spec.Params == nil {
		run.Spec.Params = v1alpha1.Values{}
	}
	maps.Copy(run.Spec.Params, params)
	return run, nil
}

// usersOwn returns labels or annotations without those that Windlass or kubectl has put there.
func usersOwn(marks map[string]string) map[string]string {
	own := maps.Clone(marks)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || key == corev1.LastAppliedConfigAnnotation
	})
	return own
}

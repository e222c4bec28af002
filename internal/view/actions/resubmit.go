package actions

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runtree"
)

// InheritedLabels returns those of an object's labels that a run made from it must have too.
func InheritedLabels(from metav1.Object) map[string]string {
	if instance, found := from.GetLabels()[v1alpha1.LabelInstance]; found {
		return map[string]string{v1alpha1.LabelInstance: instance}
	}
	return nil
}

// BuildResubmission returns a new run with the `scheduledAt` and the params that an old one had, but for those changed.
// The notes say which other params are not as they were. The run has none of the old one's orders, and is not its
// trigger's, so neither `history` nor `concurrency` counts it.
func BuildResubmission(
	ctx context.Context, cluster client.Reader, seen *runtree.Snapshot, changed v1alpha1.Values,
) (run *v1alpha1.WorkflowRun, notes []string, err error) {
	old, root := seen.Run, seen.Root()
	if old.Spec.Nesting != nil {
		return nil, nil, runtree.UserErrorf("run %s was made by a Stage: apply that Stage again", old.Name)
	}
	run = copyOf(old)
	workflow, err := workflowOf(ctx, cluster, run)
	if err != nil {
		return nil, nil, err
	}
	params := paramHistory{had: runtree.Params(root), given: old.Spec.Params, changed: changed}
	if plan := root.Plan(); plan != nil {
		params.before = plan.Params
	}
	if workflow != nil {
		params.declared = workflow.Params
	} else { // Admission, or else the run, checks the values against the Workflow.
		for name := range params.had {
			params.declared = append(params.declared, v1alpha1.Param{Name: name})
		}
	}
	run.Spec.Params, notes, err = params.carryOver()
	return run, notes, err
}

// copyOf returns a run that has not been created, with the spec and the labels that an old one ran with.
func copyOf(old *v1alpha1.WorkflowRun) *v1alpha1.WorkflowRun {
	run := &v1alpha1.WorkflowRun{Spec: *old.Spec.DeepCopy()}
	run.Namespace = old.Namespace
	run.GenerateName = cmp.Or(old.GenerateName, names.LabelValue(old.Name)+"-")
	if _, triggered := old.Labels[v1alpha1.LabelWorkflow]; triggered && old.Spec.WorkflowRef != nil {
		run.GenerateName = names.LabelValue(old.Spec.WorkflowRef.Name) + "-"
	}
	frozen := ptr.Deref(old.Status.Frozen, v1alpha1.FrozenDefinitions{})
	run.Labels = labels.Merge(usersOwn(labels.Merge(old.Labels, frozen.Labels)), InheritedLabels(old))
	run.Annotations = usersOwn(labels.Merge(old.Annotations, frozen.Annotations))
	run.Spec.RunControls, run.Spec.Rerun = v1alpha1.RunControls{}, nil
	run.Spec.ScheduledAt = cmp.Or(
		run.Spec.ScheduledAt, backup.ReadStartedWith(old).ScheduledAt, old.CreationTimestamp.DeepCopy())
	return run
}

// workflowOf returns the spec that a new run will follow, or nil if that does not exist or may not be read.
func workflowOf(ctx context.Context, cluster client.Reader, run *v1alpha1.WorkflowRun) (*v1alpha1.WorkflowSpec, error) {
	if run.Spec.WorkflowRef == nil {
		return run.Spec.Workflow, nil
	}
	name := run.Spec.WorkflowRef.Name
	workflow, err := definitions.NewFinder(cluster, run.Namespace).WithAll(run.Spec.Definitions)(ctx, name)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("reading Workflow %s: %w", name, err)
	}
	return workflow, nil
}

// usersOwn returns labels or annotations without those that Windlass or kubectl has put there.
func usersOwn(marks map[string]string) map[string]string {
	own := maps.Clone(marks)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || key == corev1.LastAppliedConfigAnnotation
	})
	return own
}

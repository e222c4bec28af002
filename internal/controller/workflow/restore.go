package workflow

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/restore"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/ownerindex"
)

// adopterIndex finds the runs of triggers that lost their owner in a restore, by the name of their Workflow.
const adopterIndex = "adopter"

func adopterKeys(run client.Object) []string {
	if name := trigger.AdoptingWorkflow(run.(*v1alpha1.WorkflowRun)); name != "" {
		return []string{name}
	}
	return nil
}

func adopter(_ context.Context, run client.Object) (requests []reconcile.Request) {
	for _, name := range adopterKeys(run) {
		key := client.ObjectKey{Namespace: run.GetNamespace(), Name: name}
		requests = append(requests, reconcile.Request{NamespacedName: key})
	}
	return requests
}

// recoverRuns takes back a Workflow's restored runs, and mends the statuses of its triggers.
// It reports whether it has written anything. A watch event then follows.
func (r *reconciler) recoverRuns(ctx context.Context, workflow *v1alpha1.Workflow) (bool, error) {
	if workflow.DeletionTimestamp != nil {
		return false, nil
	}
	// The queue is mended only once the cache shows all runs as adopted, so that they keep their order.
	if adopted, err := r.adopt(ctx, workflow); adopted || err != nil {
		return adopted, err
	}
	var runs v1alpha1.WorkflowRunList
	if err := ownerindex.ListChildren(ctx, r.client, workflow, &runs); err != nil {
		return false, fmt.Errorf("listing the runs of Workflow %s: %w", workflow.Name, err)
	}
	statuses := trigger.RecoverStatuses(workflow, runs.Items)
	if equality.Semantic.DeepEqual(statuses, workflow.Status.Triggers) {
		return false, nil
	}
	workflow.Status.Triggers = statuses
	_, err := r.guard.WriteStatus(ctx, workflow)
	return true, err
}

func (r *reconciler) adopt(ctx context.Context, workflow *v1alpha1.Workflow) (adopted bool, err error) {
	var runs v1alpha1.WorkflowRunList
	ownerless := client.MatchingFields{adopterIndex: workflow.Name}
	err = r.client.List(ctx, &runs, client.InNamespace(workflow.Namespace), ownerless)
	if err != nil {
		return false, fmt.Errorf("listing the restored runs of Workflow %s: %w", workflow.Name, err)
	}
	owner := metav1.NewControllerRef(workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))
	for i := range runs.Items {
		run := &runs.Items[i]
		changes := metav1.ObjectMeta{OwnerReferences: append(run.OwnerReferences, *owner)}
		if trigger.IsQueued(run) {
			changes.Annotations = map[string]string{v1alpha1.AnnotationQueued: string(v1alpha1.UnknownUID)}
		}
		// A run that cannot be adopted must not stop the Workflow's schedules. Its next event brings another try.
		if _, err := restore.PatchMetadata(ctx, r.client, run, changes); err != nil {
			log.FromContext(ctx).Error(err, "Could not adopt a restored run", "run", run.Name)
			continue
		}
		adopted = true
	}
	return adopted, nil
}

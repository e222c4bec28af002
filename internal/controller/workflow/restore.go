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
	"windlass.dev/windlass/internal/kube/requeue"
)

// A restore from a backup gives every object a new UID, so the runs that triggers created lose their owner, and the
// Workflow's status no longer fits them. This file repairs both.

// adopterIndex is a cache index of the runs that have lost their owner, by the name of the Workflow to adopt them.
const adopterIndex = "adopter"

func indexAdopter(run client.Object) []string {
	if name := trigger.AdoptingWorkflow(run.(*v1alpha1.WorkflowRun)); name != "" {
		return []string{name}
	}
	return nil
}

// findAdopter returns the Workflow that should adopt a run, if the run has lost its owner.
func findAdopter(_ context.Context, run client.Object) []reconcile.Request {
	name := trigger.AdoptingWorkflow(run.(*v1alpha1.WorkflowRun))
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: run.GetNamespace(), Name: name}}}
}

// repairRestoredStatus makes the statuses of the triggers fit the adopted runs. If it writes anything, it returns a
// wait, and the watch event for that write triggers the next reconcile.
func (s *reconcileState) repairRestoredStatus(ctx context.Context) error {
	if s.workflow.DeletionTimestamp != nil {
		return nil
	}
	statuses := trigger.RecoverStatuses(s.workflow, s.cachedRuns)
	if equality.Semantic.DeepEqual(statuses, s.workflow.Status.Triggers) {
		return nil
	}
	s.workflow.Status.Triggers = statuses
	if err := s.writeStatus(ctx); err != nil {
		return err
	}
	return requeue.OnEvent("the cache to show the repaired status")
}

// adoptRestoredRuns makes the Workflow the owner of its restored runs. If it adopts any, it returns a wait. The queues
// are repaired only once the cache shows all runs as adopted, so that the runs keep their order.
func (s *reconcileState) adoptRestoredRuns(ctx context.Context) error {
	if s.workflow.DeletionTimestamp != nil {
		return nil
	}
	var runs v1alpha1.WorkflowRunList
	ownerless := client.MatchingFields{adopterIndex: s.workflow.Name}
	if err := s.client.List(ctx, &runs, client.InNamespace(s.workflow.Namespace), ownerless); err != nil {
		return fmt.Errorf("listing the Workflow's restored runs: %w", err)
	}

	adoptedAny := false
	owner := metav1.NewControllerRef(s.workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))
	for i := range runs.Items {
		run := &runs.Items[i]
		changes := metav1.ObjectMeta{OwnerReferences: append(run.OwnerReferences, *owner)}
		if trigger.IsQueued(run) {
			changes.Annotations = map[string]string{v1alpha1.AnnotationQueued: string(v1alpha1.UnknownUID)}
		}
		// A run that cannot be adopted must not stop the Workflow's schedules. Its next event brings another try.
		if _, err := restore.PatchMetadata(ctx, s.client, run, changes); err != nil {
			log.FromContext(ctx).Error(err, "Could not adopt a restored run", "run", run.Name)
			continue
		}
		log.FromContext(ctx).V(2).Info("Adopted a restored run", "run", run.Name)
		adoptedAny = true
	}
	if adoptedAny {
		return requeue.OnEvent("the cache to show the adopted runs")
	}
	return nil
}

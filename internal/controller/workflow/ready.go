package workflow

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

const usesIndex = "uses"

func used(object client.Object) (workflows []string) {
	for name := range compile.UsedWorkflows(&object.(*v1alpha1.Workflow).Spec, nil) {
		workflows = append(workflows, name)
	}
	return workflows
}

// users returns the Workflows that use one, directly or not.
func (r *reconciler) users(ctx context.Context, changed client.Object) (requests []reconcile.Request) {
	for reached, i := []string{changed.GetName()}, 0; i < len(reached); i++ {
		var users v1alpha1.WorkflowList
		// It fails only before the start, which visits every Workflow.
		_ = r.client.List(ctx, &users, client.InNamespace(changed.GetNamespace()), client.MatchingFields{usesIndex: reached[i]}, client.UnsafeDisableDeepCopy)
		for j := range users.Items {
			if user := &users.Items[j]; !slices.Contains(reached, user.Name) {
				reached, requests = append(reached, user.Name), append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(user)})
			}
		}
	}
	return requests
}

func (r *reconciler) readiness(ctx context.Context, workflow *v1alpha1.Workflow) (metav1.Condition, error) {
	path := field.NewPath("spec")
	definitions, missing, err := compile.GatherDefinitions(ctx, &workflow.Spec, path, definitions.NewFinder(r.client, workflow.Namespace))
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: workflow.Generation}
	switch _, errs := r.plans.Workflow(definitions, path); {
	case errs != nil:
		ready.Reason, ready.Message = v1alpha1.ReasonInvalidSpec, names.Truncate(errs.ToAggregate().Error(), names.MaxMessageBytes)
	case missing != nil:
		ready.Reason, ready.Message = v1alpha1.ReasonWorkflowNotFound, fmt.Sprintf("%s: there is no Workflow %s", missing[0].Path, missing[0].Name)
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, v1alpha1.ReasonCompiled, "the workflow can be run"
	}
	return ready, err
}

package workflow

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

// usesIndex is a cache index of Workflows by the names of the Workflows that they use.
const usesIndex = "uses"

// readyCondition compiles the Workflow together with the Workflows that it uses, and returns the condition Ready.
func (s *reconcileState) readyCondition(ctx context.Context) (metav1.Condition, error) {
	path := field.NewPath("spec")
	find := definitions.NewFinder(s.client, s.workflow.Namespace)
	source, missing, err := compile.GatherDefinitions(ctx, &s.workflow.Spec, path, find)
	if err != nil {
		return metav1.Condition{}, fmt.Errorf("reading the Workflows that it uses: %w", err)
	}
	_, errs := s.Programs.Workflow(source, path)

	ready := metav1.Condition{
		Type:               v1alpha1.ConditionReady,
		Status:             metav1.ConditionFalse,
		ObservedGeneration: s.workflow.Generation,
	}
	switch {
	case errs != nil:
		ready.Reason = v1alpha1.ReasonInvalidSpec
		ready.Message = names.Truncate(errs.ToAggregate().Error(), names.MaxMessageBytes)
	case len(missing) > 0:
		ready.Reason = v1alpha1.ReasonWorkflowNotFound
		ready.Message = fmt.Sprintf("%s: there is no Workflow %s", missing[0].Path, missing[0].Name)
	default:
		ready.Status = metav1.ConditionTrue
		ready.Reason = v1alpha1.ReasonCompiled
		ready.Message = "the workflow can be run"
	}
	return ready, nil
}

// compilesAlone reports whether the Workflow's own spec is valid, whatever the state of the Workflows that it uses.
// That is enough for its triggers to fire. If a used Workflow is missing or broken, the run then reports that.
func (s *reconcileState) compilesAlone() bool {
	program, _ := s.Programs.Workflow(compile.Definitions{Workflow: &s.workflow.Spec}, field.NewPath("spec"))
	return program != nil
}

func (s *reconcileState) emitReadyEvent(ctx context.Context, ready metav1.Condition) {
	eventType := corev1.EventTypeNormal
	if ready.Status != metav1.ConditionTrue {
		eventType = corev1.EventTypeWarning
	}
	s.recorder.Eventf(s.workflow, nil, eventType, ready.Reason, "Compile", "%s", ready.Message)
	log.FromContext(ctx).V(2).Info("Compiled the Workflow",
		"ready", ready.Status, "reason", ready.Reason, "message", ready.Message)
}

func indexUsedWorkflows(object client.Object) []string {
	var used []string
	for name := range compile.UsedWorkflows(&object.(*v1alpha1.Workflow).Spec, nil) {
		used = append(used, name)
	}
	return used
}

// findUsers returns the Workflows that use a changed one, directly or through others, because their readiness may have
// changed too. It is a breadth-first search.
func (r *reconciler) findUsers(ctx context.Context, changed client.Object) []reconcile.Request {
	var requests []reconcile.Request
	found := []string{changed.GetName()}
	for next := 0; next < len(found); next++ {
		var users v1alpha1.WorkflowList
		// The list fails only if the cache has not started, and every Workflow is reconciled when it does.
		_ = r.client.List(ctx, &users,
			client.InNamespace(changed.GetNamespace()),
			client.MatchingFields{usesIndex: found[next]},
			client.UnsafeDisableDeepCopy)
		for i := range users.Items {
			user := &users.Items[i]
			if !slices.Contains(found, user.Name) {
				found = append(found, user.Name)
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(user)})
			}
		}
	}
	return requests
}

package v1alpha1

import (
	"context"
	"errors"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/scope"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// access is an admit.Access. It lists from the cache what is there, since every write of a Workflow asks.
type access struct {
	client client.Client
	live   client.Reader
	ours   scope.Scope
}

func (a access) MayCreatePods(ctx context.Context, user authenticationv1.UserInfo, namespace string) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Version: "v1", Resource: "pods"},
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	err := a.client.Create(ctx, review)
	return err == nil && review.Status.Allowed, err
}

func (a access) List(ctx context.Context, namespace string) ([]api.Workflow, []api.WorkflowRun, error) {
	var (
		workflows    api.WorkflowList
		runs, others api.WorkflowRunList
	)
	err := errors.Join(
		a.client.List(ctx, &workflows, client.InNamespace(namespace), client.UnsafeDisableDeepCopy),
		a.client.List(ctx, &runs, client.InNamespace(namespace), client.UnsafeDisableDeepCopy),
		a.live.List(ctx, &others, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: a.ours.OtherInstances()}))
	return workflows.Items, append(runs.Items, others.Items...), err
}

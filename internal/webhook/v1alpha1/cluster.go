package v1alpha1

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/scope"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// cluster implements admission.Cluster.
type cluster struct {
	client    client.Client
	apiReader client.Reader
	scope     scope.Scope
}

func (c cluster) MayCreatePods(ctx context.Context, user authenticationv1.UserInfo, namespace string) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   user.Username,
		UID:    user.UID,
		Groups: user.Groups,
		Extra:  map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: "create", Version: "v1", Resource: "pods",
		},
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := c.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("creating a SubjectAccessReview: %w", err)
	}
	return review.Status.Allowed, nil
}

// List reads from the cache where it can, because every write of a Workflow calls it. Only the runs of other instances
// are not in the cache.
func (c cluster) List(ctx context.Context, namespace string) ([]api.Workflow, []api.WorkflowRun, error) {
	var (
		workflows          api.WorkflowList
		ownRuns, otherRuns api.WorkflowRunList
	)
	inNamespace := client.InNamespace(namespace)
	ofOtherInstances := client.MatchingLabelsSelector{Selector: c.scope.OtherInstances()}
	err := errors.Join(
		c.client.List(ctx, &workflows, inNamespace, client.UnsafeDisableDeepCopy),
		c.client.List(ctx, &ownRuns, inNamespace, client.UnsafeDisableDeepCopy),
		c.apiReader.List(ctx, &otherRuns, inNamespace, ofOtherInstances))
	return workflows.Items, append(ownRuns.Items, otherRuns.Items...), err
}

package server

import (
	"context"
	"fmt"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// managerOnly rejects every caller but the manager.
func managerOnly(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request, from caller) error {
		if !from.isManager {
			return protocol.Errorf(http.StatusForbidden,
				"only the manager may ask for this, and %s is not the manager", from.user.Username)
		}
		return next(w, r, from)
	}
}

// authorizeNamespace returns an error unless the caller may use a namespace's blobs. The manager may, and so may the
// namespace's own service accounts, and a remote pod whose grant covers the request.
func (c caller) authorizeNamespace(namespace string) error {
	isGranted := c.grant != nil && c.grant.Scope.Namespace == namespace
	if c.isManager || isGranted || (!c.isReader && c.namespace == namespace) {
		return nil
	}
	return protocol.Errorf(http.StatusForbidden,
		"what namespace %s keeps is only for its own service accounts, and %s is not one", namespace, c.user.Username)
}

// resolveNamespace returns the namespace that has a name now. It rejects a token that was issued for an earlier
// namespace of that name. Such a token can still pass authentication, because a reader's token outlives the namespace
// in its audience, and because the review of any token is cached.
func (g *Gateway) resolveNamespace(ctx context.Context, from caller, name string) (namespaces.Identity, error) {
	namespace, err := g.namespaces.Current(ctx, name)
	if err != nil {
		return namespaces.Identity{}, err
	}
	isTokenForNamespace := from.isReader || (!from.isManager && from.namespace == name)
	if isTokenForNamespace && from.issuedAt.Before(namespace.Created) {
		return namespaces.Identity{}, protocol.Errorf(http.StatusUnauthorized,
			"the token is older than namespace %s, so it was issued for an earlier one: get a new token", name)
	}
	return namespace, nil
}

// authorizeUpload returns an error unless the caller is the manager, a remote pod whose grant covers the request, or a
// pod of the namespace that has not ended. It returns the WRITER part of the new blob's key, which for the last of
// these is the pod's UID.
func (g *Gateway) authorizeUpload(ctx context.Context, from caller, namespace string) (writer string, err error) {
	if err := from.authorizeNamespace(namespace); err != nil {
		return "", err
	}
	if from.isManager {
		return keys.ManagerWriter, nil
	}
	if from.grant != nil {
		return from.grant.Writer(), nil
	}
	podName, podUID := from.boundPod()
	if podName == "" {
		return "", protocol.Errorf(http.StatusForbidden, "only a pod may write, and this token is bound to none")
	}
	hasEnded, err := g.hasPodEnded(ctx, from)
	if err != nil {
		return "", err
	}
	if hasEnded {
		return "", protocol.Errorf(http.StatusForbidden, "pod %s has ended, so its token may no longer write", podName)
	}
	return podUID, nil
}

// boundPod returns the pod that the caller's token is bound to, or empty strings.
func (c caller) boundPod() (name, uid string) { return protocol.BoundPod(c.user.Extra) }

// hasPodEnded reports whether the pod that a caller's token is bound to has ended or is gone.
func (g *Gateway) hasPodEnded(ctx context.Context, from caller) (bool, error) {
	pod, err := g.findRunningPod(ctx, from)
	return pod == nil, err
}

// findRunningPod returns the pod that a caller's token is bound to, or nil if that has ended or is gone.
func (g *Gateway) findRunningPod(ctx context.Context, from caller) (*corev1.Pod, error) {
	name, uid := from.boundPod()
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	pod, err := g.api.core.Pods(from.namespace).Get(ctx, name, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("the API server cannot say whether pod %s runs: %w", name, err)
	}
	isGone := err != nil || string(pod.UID) != uid
	if isGone || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil, nil
	}
	return pod, nil
}

// authorizeDelete returns an error unless the caller may delete a namespace's retained artifacts. That takes the right
// to delete its runs.
func (g *Gateway) authorizeDelete(ctx context.Context, from caller, namespace string) error {
	runs := ownerResources[protocol.OwnerKindRun]
	isAllowed, err := g.reviewAccess(ctx, from, authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "delete", Group: runs.Group, Resource: runs.Resource,
	})
	if err != nil || isAllowed {
		return err
	}
	return protocol.Errorf(http.StatusForbidden,
		"%s may not delete workflowruns in namespace %s, so it may not delete the artifacts that they have retained",
		from.user.Username, namespace)
}

// mayReadLogs reports whether a caller may read a namespace's archived logs. That takes the same right as live logs do.
func (g *Gateway) mayReadLogs(ctx context.Context, from caller, namespace string) (bool, error) {
	switch {
	case from.isReader:
		// The admission policy checked the user's right when the token was issued.
		return true, nil
	case from.isManager:
		// The manager loads any key that a user's value refers to, so a user could make it read a log for them.
		return false, nil
	}
	return g.reviewAccess(ctx, from, authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "get", Resource: "pods", Subresource: "log",
	})
}

// reviewAccess asks the API server whether a caller is allowed an action.
func (g *Gateway) reviewAccess(
	ctx context.Context, from caller, action authorizationv1.ResourceAttributes,
) (bool, error) {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range from.user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               from.user.Username,
		UID:                from.user.UID,
		Groups:             from.user.Groups,
		Extra:              extra,
		ResourceAttributes: &action,
	}}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	review, err := g.api.accessReviews.Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("the API server cannot check the permission: %w", err)
	}
	return review.Status.Allowed, nil
}

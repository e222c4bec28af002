package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
)

// Clients is how a workload reaches the API server.
type Clients struct {
	// Client reads from the cache.
	client.Client
	APIReader client.Reader
}

// CreateChild creates a launch's object. If an earlier try did, it reads that one into existing. It
// returns the object, or else nil with the observation that says why there is none.
func (c Clients) CreateChild(ctx context.Context, launch attempt.Launch, object, existing client.Object) (client.Object, attempt.Observation, error) {
	// Admission recognises a restored pod by its labels.
	if _, isPod := object.(*corev1.Pod); !isPod {
		v1alpha1.MarkChildAsStarted(object)
	}
	err := c.Client.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) {
		if err := c.APIReader.Get(ctx, client.ObjectKeyFromObject(object), existing); err != nil {
			return nil, attempt.Observation{}, err
		}
		if !metav1.IsControlledBy(existing, launch.Stage) {
			return nil, attempt.EndedInError(v1alpha1.ReasonRefused, fmt.Sprintf("the name %s is taken by an object of another owner", object.GetName())), nil
		}
		return existing, attempt.Observation{}, nil
	}
	if err == nil {
		return object, attempt.Observation{}, nil
	}
	wait, final := ClassifyCreateError(err)
	if final {
		return nil, attempt.EndedInError(wait.Reason, wait.Message), nil
	}
	return nil, attempt.Observation{Progress: attempt.Blocked, Wait: wait}, nil
}

// FindChild reads a launch's object, and reports whether there is one. The cache's word is not taken
// for the absence of an object that is known to have been made.
func (c Clients) FindChild(ctx context.Context, launch attempt.Launch, object client.Object) (bool, error) {
	key := client.ObjectKey{Namespace: launch.Stage.Namespace, Name: launch.ObjectMeta().Name}
	err := c.Get(ctx, key, object)
	if apierrors.IsNotFound(err) && launch.Status.Name != "" {
		err = c.APIReader.Get(ctx, key, object)
	}
	return err == nil && metav1.IsControlledBy(object, launch.Stage), client.IgnoreNotFound(err)
}

// ClassifyCreateError is ClassifyRemoteCreateError for a request under the manager's own roles. That they do not allow it is no
// mistake of a run's, and an API server that has just started says so until it has read them.
func ClassifyCreateError(err error) (wait attempt.Wait, final bool) {
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource") {
		return attempt.Wait{Reason: v1alpha1.ReasonCreateBlocked, Message: "waiting for the manager to be allowed it: " + err.Error(), Stuck: true}, false
	}
	return ClassifyRemoteCreateError(err)
}

// ClassifyRemoteCreateError explains why an object could not be created, and whether trying again is pointless.
// Only a definite refusal is final: after a timeout, the object may yet appear.
func ClassifyRemoteCreateError(err error) (wait attempt.Wait, final bool) {
	message := err.Error()
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		message = status.ErrStatus.Message
	}
	// The API server gives these causes in words only.
	switch {
	case apierrors.IsForbidden(err) && (strings.Contains(message, "exceeded quota") || strings.Contains(message, "status unknown for quota")):
		return attempt.Wait{Reason: v1alpha1.ReasonQuota, Message: "waiting for quota: " + message}, false
	case apierrors.IsForbidden(err) && strings.Contains(message, "error looking up service account"):
		return attempt.Wait{Reason: v1alpha1.ReasonCreateBlocked, Message: "waiting for the service account: " + message, Stuck: true}, false
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), strings.Contains(message, "not yet ready to handle request"):
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return attempt.Wait{Reason: v1alpha1.ReasonRefused, Message: "the API server refused it: " + message}, true
	}
	return attempt.Wait{Reason: v1alpha1.ReasonCreateBlocked, Message: "waiting for the API server to accept it: " + message}, false
}

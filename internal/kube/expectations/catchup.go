package expectations

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/kube/summarycache"
)

const cachePollInterval = 50 * time.Millisecond

// WaitForCache returns once the cache has caught up with the current version of every Stage, run and step pod in a
// scope. A standby manager can become the leader before its watches have delivered the last leader's final writes.
func (t *Tracker) WaitForCache(ctx context.Context, managed scope.Scope) error {
	stepPods := labels.SelectorFromSet(labels.Set{v1alpha1.LabelComponent: v1alpha1.ComponentStep})
	selectors := map[client.Object]labels.Selector{
		&v1alpha1.Stage{}:       labels.Everything(),
		&v1alpha1.WorkflowRun{}: labels.Everything(),
		&corev1.Pod{}:           stepPods,
	}
	for prototype, selector := range selectors {
		if err := t.waitForKind(ctx, prototype, managed.Namespace, managed.Restrict(selector)); err != nil {
			return err
		}
	}
	return nil
}

// waitForKind lists the objects of one kind from the API server, and waits for each in turn to reach the cache.
func (t *Tracker) waitForKind(
	ctx context.Context, prototype client.Object, namespace string, selector labels.Selector,
) error {
	kind, err := t.client.GroupVersionKindFor(prototype)
	if err != nil {
		return err
	}
	waitForObject := func(listed *metav1.PartialObjectMetadata) error {
		return wait.PollUntilContextCancel(ctx, cachePollInterval, true, func(ctx context.Context) (bool, error) {
			return t.hasCaughtUp(ctx, prototype, listed, selector)
		})
	}
	options := &client.ListOptions{Namespace: namespace, LabelSelector: selector}
	if err := listwatch.ForEachMetadata(ctx, t.apiReader, kind, waitForObject, options); err != nil {
		return fmt.Errorf("waiting for the cache of %ss: %w", kind.Kind, err)
	}
	return nil
}

// hasCaughtUp reports whether the cache has the listed version of an object or a later one. It also returns true if
// the object will never be cached, because it has been deleted or its labels have changed. It overwrites cached.
func (t *Tracker) hasCaughtUp(
	ctx context.Context, cached client.Object, listed *metav1.PartialObjectMetadata, selector labels.Selector,
) (bool, error) {
	key := client.ObjectKeyFromObject(listed)
	err := t.client.Get(ctx, key, cached, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if err == nil {
		order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), listed.ResourceVersion)
		return order >= 0, err
	}
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	latest := &metav1.PartialObjectMetadata{TypeMeta: listed.TypeMeta}
	if err := t.apiReader.Get(ctx, key, latest); err != nil {
		return true, client.IgnoreNotFound(err)
	}
	return !selector.Matches(labels.Set(latest.Labels)), nil
}

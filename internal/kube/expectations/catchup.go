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

const catchUpPoll = 50 * time.Millisecond

// WaitForCache returns once the cache has every Stage, run and pod of a remit at least as new as it is now. A manager that
// has stood by may take the lead before its watches have brought the last leader's last writes.
func (g *Tracker) WaitForCache(ctx context.Context, ours scope.Scope) error {
	for blank, selector := range map[client.Object]labels.Selector{
		&v1alpha1.Stage{}: labels.Everything(), &v1alpha1.WorkflowRun{}: labels.Everything(),
		&corev1.Pod{}: labels.SelectorFromSet(labels.Set{v1alpha1.LabelComponent: v1alpha1.ComponentStep}),
	} {
		kind, err := g.client.GroupVersionKindFor(blank)
		if err != nil {
			return err
		}
		if err := listwatch.ForEachMetadata(ctx, g.live, kind, func(listed *metav1.PartialObjectMetadata) error {
			return wait.PollUntilContextCancel(ctx, catchUpPoll, true, func(ctx context.Context) (bool, error) {
				return g.reached(ctx, blank, listed, ours.Restrict(selector))
			})
		}, ours.List(selector)); err != nil {
			return fmt.Errorf("waiting for the cache of %ss: %w", kind.Kind, err)
		}
	}
	return nil
}

// reached reports whether the cache has come to a version of an object, or has no reason to any more.
func (g *Tracker) reached(ctx context.Context, cached client.Object, listed *metav1.PartialObjectMetadata, selector labels.Selector) (bool, error) {
	key := client.ObjectKeyFromObject(listed)
	err := g.client.Get(ctx, key, cached, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if err == nil {
		order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), listed.ResourceVersion)
		return order >= 0, err
	}
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	latest := &metav1.PartialObjectMetadata{TypeMeta: listed.TypeMeta}
	err = g.live.Get(ctx, key, latest)
	return err != nil || !selector.Matches(labels.Set(latest.Labels)), client.IgnoreNotFound(err)
}

// Package cli decides in what order Windlass leaves a cluster. The work goes first, since only the
// manager takes its finalizers off.
package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/manifests"
	"windlass.dev/windlass/internal/workload"
)

const poll = 500 * time.Millisecond

// group is the objects of a kind, in all namespaces, that have a component's label. Windlass's own kinds need none.
type group struct {
	kind      schema.GroupVersionKind
	component string
}

var (
	// work begins with the Workflows, so that no trigger starts more.
	work = []group{
		{kind: v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow)}, {kind: v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun)},
		{kind: v1alpha1.GroupVersion.WithKind(v1alpha1.KindStage)}, {kind: v1alpha1.GroupVersion.WithKind(v1alpha1.KindTaskSet)},
		{corev1.SchemeGroupVersion.WithKind("Pod"), v1alpha1.ComponentStep},
	}
	strays = []group{
		{corev1.SchemeGroupVersion.WithKind("Pod"), v1alpha1.ComponentAgent},
		{rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), v1alpha1.ComponentAgent},
		{corev1.SchemeGroupVersion.WithKind("ServiceAccount"), v1alpha1.ComponentAgent},
		// The component single-namespace leaves these outside Windlass's namespace.
		{rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), "installation"},
		{rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "installation"},
	}
)

// Tally lists counts of objects, as in "2 Stages".
type Tally []string

func (t Tally) String() string { return strings.Join(t, ", ") }

// Survey counts the work that Drain would delete.
func Survey(ctx context.Context, cluster client.Client) (Tally, error) {
	return visit(ctx, cluster, work, func(*metav1.PartialObjectMetadata) error { return nil })
}

// Drain deletes all work, and returns once it is gone. If it fails, it says what was left.
func Drain(ctx context.Context, cluster client.Client) (left Tally, err error) {
	err = wait.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (bool, error) {
		found, err := visit(ctx, cluster, work, deleter(ctx, cluster))
		if err == nil {
			left = found
		}
		return len(found) == 0, err
	})
	return left, err
}

// Remove deletes the agents and the installation. The CRDs go last: while they exist, it can be tried again.
func Remove(ctx context.Context, cluster client.Client) error {
	installed, err := manifests.BuildDefault()
	if err != nil {
		return err
	}
	if _, err := visit(ctx, cluster, strays, deleter(ctx, cluster)); err != nil {
		return err
	}
	for _, definitions := range []bool{false, true} {
		for _, object := range slices.Backward(installed) {
			if (object.GetKind() == "CustomResourceDefinition") != definitions {
				continue
			}
			if err := cluster.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting %s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
	}
	return nil
}

func deleter(ctx context.Context, cluster client.Client) func(*metav1.PartialObjectMetadata) error {
	return func(object *metav1.PartialObjectMetadata) error {
		if object.DeletionTimestamp != nil {
			return skipHistory(ctx, cluster, object)
		}
		// A run then stays until its claims and revisions have gone, which need its CRD to be collected.
		policy := metav1.DeletePropagationBackground
		if object.Kind == v1alpha1.KindWorkflowRun {
			policy = metav1.DeletePropagationForeground
		}
		return client.IgnoreNotFound(cluster.Delete(ctx, object, client.PropagationPolicy(policy)))
	}
}

// skipHistory lets a deleted run go without being recorded, so that uninstalling does not wait for the gateway.
func skipHistory(ctx context.Context, cluster client.Client, object *metav1.PartialObjectMetadata) error {
	released := object.DeepCopy()
	if !controllerutil.RemoveFinalizer(released, v1alpha1.FinalizerRecord) {
		return nil
	}
	err := cluster.Patch(ctx, released, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) { // The next poll tries again.
		return nil
	}
	return client.IgnoreNotFound(err)
}

func visit(ctx context.Context, cluster client.Client, groups []group, do func(*metav1.PartialObjectMetadata) error) (tally Tally, err error) {
	for _, g := range groups {
		var (
			list    metav1.PartialObjectMetadataList
			objects []*metav1.PartialObjectMetadata
			labels  client.MatchingLabels
		)
		if g.component != "" {
			labels = client.MatchingLabels{v1alpha1.LabelComponent: g.component}
		}
		list.SetGroupVersionKind(g.kind.GroupVersion().WithKind(g.kind.Kind + "List"))
		if err := cluster.List(ctx, &list, labels); err != nil {
			return nil, err
		}
		for i := range list.Items {
			// A step's pod with a home elsewhere is another installation's, or goes with its Stage.
			if object := &list.Items[i]; object.Labels[v1alpha1.LabelStageNamespace] == "" {
				object.SetGroupVersionKind(g.kind)
				objects = append(objects, object)
			}
		}
		if err := workload.ForEachInParallel(objects, do); err != nil {
			return nil, err
		}
		if len(objects) == 1 {
			tally = append(tally, "1 "+g.kind.Kind)
		} else if len(objects) > 1 {
			tally = append(tally, fmt.Sprintf("%d %ss", len(objects), g.kind.Kind))
		}
	}
	return tally, nil
}

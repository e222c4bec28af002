// Package finalizer decides when a child's finalizer comes off: once its owner has recorded its
// outcome, or is gone. It is keyed by the child, since a deleted namespace loses them in any order.
package finalizer

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
)

// remembered is how many discarded children are known. Forgetting one costs a needless request at most.
const remembered = 4096

// Rule says how one kind of owner holds one kind of child.
type Rule[Owner, Child client.Object] struct {
	// Name names the controller.
	Name string
	// Owner, Child and Children are empty objects of the kinds.
	Owner     Owner
	Child     Child
	ChildList client.ObjectList
	// IsNeeded reports whether the owner has yet to record the child's outcome.
	IsNeeded func(Owner, Child) bool
	// Halt, if set, stops whatever a child that nobody needs is still doing.
	Stop func(context.Context, client.Writer, Child) error
	// Lingers, if set, reports whether such a child is to be held a while yet. An event of the child's,
	// or of Wakes, must follow.
	MustWait func(context.Context, Child) bool
	Source   source.Source
	// Discards, if set, reports whether the child is to be deleted as well. To do that before the finalizer
	// comes off saves the API server one write in three.
	ShouldDelete func(context.Context, Child) bool
}

type releaser[Owner, Child client.Object] struct {
	Rule[Owner, Child]
	ownerKind string
	childKind schema.GroupVersionKind
	client    client.Client
	live      client.Reader
	backlog   *throttle.Gate
	// discarded maps the keys of the latest children to go to their UIDs, since the cache shows them a while yet.
	discarded *lru.Cache
}

// Setup adds the controller that applies a rule.
func Setup[Owner, Child client.Object](mgr manager.Manager, lanes *throttle.Scheduler, rule Rule[Owner, Child]) error {
	kind, err := mgr.GetClient().GroupVersionKindFor(rule.Owner)
	if err != nil {
		return err
	}
	childKind, err := mgr.GetClient().GroupVersionKindFor(rule.Child)
	if err != nil {
		return err
	}
	r := &releaser[Owner, Child]{
		Rule: rule, ownerKind: kind.Kind, childKind: childKind, client: mgr.GetClient(), live: mgr.GetAPIReader(),
		backlog: lanes.NewGate(), discarded: lru.New(remembered),
	}
	releases := builder.ControllerManagedBy(mgr).Named(rule.Name).WatchesRawSource(r.backlog)
	if rule.Source != nil {
		releases = releases.WatchesRawSource(rule.Source)
	}
	return releases.For(rule.Child, builder.WithPredicates(predicate.NewPredicateFuncs(held))).
		Watches(rule.Owner, handler.EnqueueRequestsFromMapFunc(r.heldBy)).
		Complete(r)
}

func held(child client.Object) bool {
	return controllerutil.ContainsFinalizer(child, v1alpha1.FinalizerOutcome)
}

// heldBy returns the children that an owner holds and no longer needs.
func (r *releaser[Owner, Child]) heldBy(ctx context.Context, owner client.Object) (requests []reconcile.Request) {
	current, children := empty(r.Owner), empty(r.ChildList)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(owner), current, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	gone := err != nil || current.GetUID() != owner.GetUID()
	_ = ownerindex.ListChildren(ctx, r.client, owner, children) // it fails only before the start, which visits every child
	_ = meta.EachListItem(children, func(item runtime.Object) error {
		if child := item.(Child); held(child) && (gone || !r.IsNeeded(current, child)) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(child)})
		}
		return nil
	})
	return requests
}

func (r *releaser[Owner, Child]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	child := empty(r.Child)
	err := r.client.Get(ctx, request.NamespacedName, child, summarycache.AllowSummary)
	if uid, found := r.discarded.Get(request.NamespacedName); found && (err != nil || uid == child.GetUID()) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if apierrors.IsNotFound(err) { // a pod also leaves the cache when someone changes its label
		err = r.live.Get(ctx, request.NamespacedName, child)
	}
	if err != nil || !held(child) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// A child without an owner was orphaned on purpose, and is left to run.
	if reference := metav1.GetControllerOf(child); reference != nil {
		if reference.Kind != r.ownerKind { // another rule has it
			return reconcile.Result{}, nil
		}
		if needed, err := r.needed(ctx, child, reference); needed || err != nil {
			return reconcile.Result{}, err
		}
		if r.Stop != nil {
			if err := r.Stop(ctx, r.client, child); err != nil {
				return reconcile.Result{}, err
			}
		}
		if !r.backlog.AdmitCleanup(ctx, child) || r.MustWait != nil && r.MustWait(ctx, child) {
			return reconcile.Result{}, nil
		}
	}
	return reconcile.Result{}, r.release(ctx, child)
}

func (r *releaser[Owner, Child]) release(ctx context.Context, child Child) error {
	if r.ShouldDelete == nil || child.GetDeletionTimestamp() != nil || !r.ShouldDelete(ctx, child) {
		return r.unhold(ctx, child)
	}
	err := DeleteAsCleanup(ctx, r.client, child)
	if err == nil {
		err = r.unhold(ctx, child)
	}
	if err == nil {
		r.discarded.Add(client.ObjectKeyFromObject(child), child.GetUID())
	}
	return err
}

// DeleteAsCleanup deletes an object as a chore, unless another has its name by now.
func DeleteAsCleanup(ctx context.Context, writer client.Writer, object client.Object) error {
	err := writer.Delete(throttle.WithCleanupPriority(ctx), object, client.Preconditions{UID: new(object.GetUID())})
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// needed does not take the cache's word for the owner's absence.
func (r *releaser[Owner, Child]) needed(ctx context.Context, child Child, reference *metav1.OwnerReference) (bool, error) {
	key := client.ObjectKey{Namespace: child.GetNamespace(), Name: reference.Name}
	for _, reader := range []client.Reader{r.client, r.live} {
		owner := empty(r.Owner)
		if err := reader.Get(ctx, key, owner, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if owner.GetUID() == reference.UID {
			return r.IsNeeded(owner, child), nil
		}
	}
	return false, nil
}

// unhold uses a JSON patch, which neither conflicts with the kubelet's writes nor re-encodes the spec.
// It also clears the record of who wrote which field. The work is over, and keeping that record up would
// be a third of what the patch costs the API server.
func (r *releaser[Owner, Child]) unhold(ctx context.Context, child Child) error {
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},`+
		`{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[2]d"},`+
		`{"op":"add","path":"/metadata/managedFields","value":[{}]}]`,
		child.GetUID(), slices.Index(child.GetFinalizers(), v1alpha1.FinalizerOutcome), v1alpha1.FinalizerOutcome)
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: child.GetNamespace(), Name: child.GetName()}}
	target.SetGroupVersionKind(r.childKind)
	err := r.client.Patch(throttle.WithCleanupPriority(ctx), target, client.RawPatch(types.JSONPatchType, patch))
	if apierrors.IsInvalid(err) { // a test fails if the cache is behind
		latest := empty(r.Child)
		if r.live.Get(ctx, client.ObjectKeyFromObject(child), latest) == nil && !held(latest) {
			return nil
		}
	}
	return client.IgnoreNotFound(err)
}

func empty[T runtime.Object](prototype T) T { return prototype.DeepCopyObject().(T) }

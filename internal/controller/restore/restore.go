// Package restore reconciles the runs, Stages, TaskSets and step pods that were created again from a backup. Their work
// must not run a second time, so the other reconcilers leave them alone. Package manager calls Setup.
//
// A restored object gets the outcome that history has recorded for it, or else ends with the reason Restored
// (outcome.go). A restored child is also given back an owner (parents.go).
//
// Package engine/backup recognises a restored object by an annotation. These reconcilers add that annotation to the
// objects that do not get it when they start.
package restore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/finalizer"
	"windlass.dev/windlass/internal/engine/backup"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/telemetry"
)

// Some clusters let only those who may delete an object change its owner references.
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns;stages;tasksets,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns/status;stages/status;tasksets/status,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;delete

// historyReader reads how a run and its children ended. It is implemented by values.AsyncStore.
type historyReader interface {
	// RecordedOutcomes does not block. While ready is false, and after an outage, it requeues the waiter later.
	RecordedOutcomes(waiter client.Object, run *v1alpha1.WorkflowRun) (_ *history.Outcomes, ready bool, _ error)
}

// reconciler handles the objects of one kind.
type reconciler struct {
	kind     kind
	client   client.Client
	tracker  *expectations.Tracker
	recorder events.EventRecorder
	clock    clock.PassiveClock
	history  historyReader
}

// kind has the name of a kind, and an empty object and list of it.
type kind struct {
	name   string
	object client.Object
	list   client.ObjectList
}

var kinds = []kind{
	{v1alpha1.KindWorkflowRun, &v1alpha1.WorkflowRun{}, &v1alpha1.WorkflowRunList{}},
	{v1alpha1.KindStage, &v1alpha1.Stage{}, &v1alpha1.StageList{}},
	{v1alpha1.KindTaskSet, &v1alpha1.TaskSet{}, &v1alpha1.TaskSetList{}},
}

// Setup adds one controller for each kind, and one for pods.
func Setup(ctx context.Context, mgr manager.Manager, gateway gatewayclient.Endpoint, clk clock.PassiveClock) error {
	errs := []error{addIndexes(ctx, mgr.GetFieldIndexer()), setupPods(mgr)}
	for _, kind := range kinds {
		store := values.NewAsyncStore(gateway)
		r := &reconciler{
			kind:     kind,
			client:   mgr.GetClient(),
			tracker:  expectations.New(mgr.GetClient(), mgr.GetAPIReader()).WithClock(clk),
			recorder: mgr.GetEventRecorder("windlass.dev/restore"),
			clock:    clk,
			history:  store,
		}
		errs = append(errs, r.setup(mgr, store))
	}
	return errors.Join(errs...)
}

func (r *reconciler) setup(mgr manager.Manager, historyEvents source.Source) error {
	isRestoredOrUnmarked := func(object client.Object) bool { return !backup.MayStartWork(object) }
	isRestored := func(object client.Object) bool { return v1alpha1.IsRestored(object) }
	onlyRestored := builder.WithPredicates(predicate.NewPredicateFuncs(isRestored))
	return builder.ControllerManagedBy(mgr).
		Named("restore-"+strings.ToLower(r.kind.name)).
		For(r.kind.object, builder.WithPredicates(predicate.NewPredicateFuncs(isRestoredOrUnmarked))).
		Watches(&v1alpha1.WorkflowRun{}, r.enqueueChildren(), onlyRestored).
		Watches(&v1alpha1.Stage{}, r.enqueueChildren(), onlyRestored).
		WatchesRawSource(historyEvents).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := r.kind.object.DeepCopyObject().(client.Object)
	isCurrent, err := r.tracker.GetCurrent(ctx, request.NamespacedName, object)
	if !isCurrent {
		return reconcile.Result{}, err
	}
	ctx = telemetry.WithRunLogger(ctx, object)
	return requeue.Result(ctx, r.clock, r.reconcileObject(ctx, object))
}

// reconcileObject makes at most one write. The event of that write brings the object back for the next step.
func (r *reconciler) reconcileObject(ctx context.Context, object client.Object) error {
	if annotations := backup.MissingAnnotations(object); annotations != nil {
		log.FromContext(ctx).V(2).Info("Marking the object as started, so that a restored copy is recognised")
		_, err := PatchMetadata(ctx, r.client, object, metav1.ObjectMeta{Annotations: annotations})
		if err != nil {
			r.recorder.Eventf(object, nil, corev1.EventTypeWarning, v1alpha1.ReasonRefused, "Mark", "%.900v", err)
		}
		return err
	}
	if !v1alpha1.IsRestored(object) {
		return nil
	}
	parent, err := r.findParent(ctx, object)
	if err != nil {
		return err
	}
	if parent != nil && len(object.GetOwnerReferences()) == 0 {
		log.FromContext(ctx).V(2).Info("Giving the restored object its owner back", "owner", parent.GetName())
		return r.setOwner(ctx, object, parent)
	}
	switch typed := object.(type) {
	case *v1alpha1.WorkflowRun:
		return r.endRun(ctx, typed, parent)
	case *v1alpha1.Stage:
		return r.endStage(ctx, typed, parent)
	case *v1alpha1.TaskSet:
		return r.endTaskSet(ctx, typed)
	}
	return nil
}

// podReconciler deletes restored step pods. The pod webhook has labelled them, and kept them from being scheduled.
type podReconciler struct {
	client client.Client
}

func setupPods(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("restore-pod").
		For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(isRestoredPod))).
		Complete(podReconciler{client: mgr.GetClient()})
}

func isRestoredPod(pod client.Object) bool { return pod.GetLabels()[v1alpha1.LabelRestored] != "" }

func (r podReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	err := r.client.Get(ctx, request.NamespacedName, &pod)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("reading pod %s: %w", request.Name, err)
	}
	if !isRestoredPod(&pod) || pod.Spec.NodeName != "" {
		return reconcile.Result{}, nil
	}
	log.FromContext(ctx).V(2).Info("Deleting a restored pod")
	return reconcile.Result{}, finalizer.DeleteAsCleanup(ctx, r.client, &pod)
}

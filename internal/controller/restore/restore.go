// Package restore reconciles runs, Stages, TaskSets and step pods that were created again from a backup. The other
// reconcilers leave them alone. It also stores the annotations by which such an object is recognised, on objects
// that do not get them when they start.
package restore

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/finalizer"
	"windlass.dev/windlass/internal/engine/backup"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/expectations"
)

// Some clusters let only those who may delete an object change its owner references.
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns;stages;tasksets,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns/status;stages/status;tasksets/status,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;delete

// reconciler handles one of the three kinds.
type reconciler struct {
	client   client.Client
	guard    *expectations.Tracker
	recorder events.EventRecorder
	history  *values.AsyncStore
	kind     kind
}

type kind struct {
	name   string
	object client.Object
	list   client.ObjectList
}

// Setup adds the controllers.
func Setup(ctx context.Context, mgr manager.Manager, gateway gatewayclient.Endpoint) error {
	errs := []error{setupPods(mgr)}
	for _, each := range []kind{
		{v1alpha1.KindWorkflowRun, &v1alpha1.WorkflowRun{}, &v1alpha1.WorkflowRunList{}},
		{v1alpha1.KindStage, &v1alpha1.Stage{}, &v1alpha1.StageList{}},
		{v1alpha1.KindTaskSet, &v1alpha1.TaskSet{}, &v1alpha1.TaskSetList{}},
	} {
		r := &reconciler{
			client:   mgr.GetClient(),
			guard:    expectations.New(mgr.GetClient(), mgr.GetAPIReader()),
			recorder: mgr.GetEventRecorder("windlass.dev/restore"),
			history:  values.NewAsyncStore(gateway),
			kind:     each,
		}
		errs = append(errs, mgr.GetFieldIndexer().IndexField(ctx, each.object, familyIndex, familyKeys), r.setup(mgr))
	}
	return errors.Join(errs...)
}

func (r *reconciler) setup(mgr manager.Manager) error {
	needsAttention := predicate.NewPredicateFuncs(func(object client.Object) bool { return !backup.MayStartWork(object) })
	restored := builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
		return v1alpha1.IsRestored(object)
	}))
	return builder.ControllerManagedBy(mgr).Named("restore-"+strings.ToLower(r.kind.name)).
		For(r.kind.object, builder.WithPredicates(needsAttention)).
		Watches(&v1alpha1.WorkflowRun{}, r.wakesParts(), restored).
		Watches(&v1alpha1.Stage{}, r.wakesParts(), restored).
		WatchesRawSource(r.history).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := r.kind.object.DeepCopyObject().(client.Object)
	current, err := r.guard.GetCurrent(ctx, request.NamespacedName, object)
	if !current {
		return reconcile.Result{}, err
	}
	if marks := backup.MissingAnnotations(object); marks != nil {
		_, err := PatchMetadata(ctx, r.client, object, metav1.ObjectMeta{Annotations: marks})
		if err != nil {
			r.recorder.Eventf(object, nil, corev1.EventTypeWarning, v1alpha1.ReasonRefused, "Mark", "%.900v", err)
		}
		return reconcile.Result{}, err
	}
	if !v1alpha1.IsRestored(object) {
		return reconcile.Result{}, nil
	}
	parent, err := r.parentOf(ctx, object)
	if err != nil {
		return reconcile.Result{}, err
	}
	if parent != nil && len(object.GetOwnerReferences()) == 0 {
		return reconcile.Result{}, r.attach(ctx, object, parent)
	}
	switch typed := object.(type) {
	case *v1alpha1.WorkflowRun:
		return r.endRun(ctx, typed, parent)
	case *v1alpha1.Stage:
		return reconcile.Result{}, r.endStage(ctx, typed, parent)
	case *v1alpha1.TaskSet:
		return reconcile.Result{}, r.endTaskSet(ctx, typed)
	}
	return reconcile.Result{}, nil
}

// setupPods adds the controller that deletes restored step pods. Admission has kept them from being scheduled.
func setupPods(mgr manager.Manager) error {
	restored := func(pod client.Object) bool { return pod.GetLabels()[v1alpha1.LabelRestored] != "" }
	discard := func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var pod corev1.Pod
		err := mgr.GetClient().Get(ctx, request.NamespacedName, &pod)
		if err != nil || !restored(&pod) || pod.Spec.NodeName != "" {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		return reconcile.Result{}, finalizer.DeleteAsCleanup(ctx, mgr.GetClient(), &pod)
	}
	return builder.ControllerManagedBy(mgr).Named("restore-pod").
		For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(restored))).
		Complete(reconcile.Func(discard))
}

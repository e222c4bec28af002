package gc

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/ownerindex"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;delete

// spent reports whether a run has no more use for one of its claims: a rerun has replaced it, or the
// run has ended and it is not to stay.
func spent(claim *corev1.PersistentVolumeClaim, run *v1alpha1.WorkflowRun) bool {
	if run.Status.Round.Number > 0 && dag.ClaimName(run, claim.Labels[v1alpha1.LabelClaim]) != claim.Name {
		return true
	}
	retain := v1alpha1.RetainPolicy(claim.Annotations[v1alpha1.AnnotationRetain])
	return run.Status.Phase.Ended() && (claim.DeletionTimestamp != nil || !retain.Keeps(run.Status.Phase))
}

// reclaimer is keyed by the claim.
type reclaimer struct{ collector }

func setupClaims(mgr manager.Manager) error {
	r := reclaimer{collector{client: mgr.GetClient()}}
	turned := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := &e.ObjectOld.(*v1alpha1.WorkflowRun).Status, &e.ObjectNew.(*v1alpha1.WorkflowRun).Status
		return before.Phase != after.Phase || before.Round.Number != after.Round.Number
	}}
	return builder.ControllerManagedBy(mgr).Named("claim-gc").For(&corev1.PersistentVolumeClaim{}).
		Watches(&v1alpha1.WorkflowRun{}, handler.EnqueueRequestsFromMapFunc(r.claimsOf), builder.WithPredicates(turned)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(mountedBy), becomes(logsKept)).
		Complete(r)
}

// logsAwaited reports whether a pod's logs have yet to be archived. Deleting it would lose them.
func logsAwaited(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationLogs] != "" && !released(pod)
}

func logsKept(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationLogs] != "" && released(pod)
}

func mountedBy(_ context.Context, pod client.Object) (requests []reconcile.Request) {
	for _, volume := range pod.(*corev1.Pod).Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: claim.ClaimName}})
		}
	}
	return requests
}

func (r reclaimer) claimsOf(ctx context.Context, run client.Object) (requests []reconcile.Request) {
	var claims corev1.PersistentVolumeClaimList
	_ = ownerindex.ListChildren(ctx, r.client, run, &claims) // it fails only before the start, which visits every claim
	for i := range claims.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&claims.Items[i])})
	}
	return requests
}

// Reconcile leaves alone a claim whose run is gone: it goes with the run, or was orphaned on purpose.
func (r reclaimer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var (
		claim corev1.PersistentVolumeClaim
		run   v1alpha1.WorkflowRun
	)
	err := r.client.Get(ctx, request.NamespacedName, &claim)
	owner := metav1.GetControllerOfNoCopy(&claim)
	if err != nil || owner == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	err = r.client.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: owner.Name}, &run, client.UnsafeDisableDeepCopy)
	if err != nil || run.UID != owner.UID || !spent(&claim, &run) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.deletePods(ctx, &claim); err != nil || claim.DeletionTimestamp != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, &claim))
}

// deletePods deletes the run's pods that mount a claim. Even a finished one would keep it from going.
func (r reclaimer) deletePods(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	var pods corev1.PodList
	if err := r.byRun(ctx, claim.Namespace, claim.Labels[v1alpha1.LabelRun], &pods); err != nil {
		return err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		mounts := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name
		})
		if !mounts || pod.DeletionTimestamp != nil || logsAwaited(pod) {
			continue
		}
		if err := r.client.Delete(ctx, pod.DeepCopy()); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

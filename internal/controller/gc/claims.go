package gc

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/telemetry"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;delete

// claimReconciler deletes the volume claims that a run has created, once the run does not need them.
type claimReconciler struct {
	client client.Client
}

func setupClaims(mgr manager.Manager) error {
	r := claimReconciler{client: mgr.GetClient()}
	phaseOrRoundChanged := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := &e.ObjectOld.(*v1alpha1.WorkflowRun).Status, &e.ObjectNew.(*v1alpha1.WorkflowRun).Status
		return before.Phase != after.Phase || before.Round.Number != after.Round.Number
	}})
	return builder.ControllerManagedBy(mgr).
		Named("claim-gc").
		For(&corev1.PersistentVolumeClaim{}).
		Watches(&v1alpha1.WorkflowRun{}, handler.EnqueueRequestsFromMapFunc(r.claimsOfRun), phaseOrRoundChanged).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(claimsOfPod), whenBecomes(hasArchivedLogs)).
		Complete(r)
}

func (r claimReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var claim corev1.PersistentVolumeClaim
	found, err := getObject(ctx, r.client, request.NamespacedName, &claim)
	owner := metav1.GetControllerOfNoCopy(&claim)
	if !found || owner == nil {
		return reconcile.Result{}, err
	}
	ctx = telemetry.WithRunLogger(ctx, &claim)

	var run v1alpha1.WorkflowRun
	runKey := client.ObjectKey{Namespace: claim.Namespace, Name: owner.Name}
	found, err = getObject(ctx, r.client, runKey, &run, client.UnsafeDisableDeepCopy)
	if !found || run.UID != owner.UID {
		return reconcile.Result{}, err // Kubernetes deletes the claim along with its run.
	}
	if isClaimNeeded(&claim, &run) {
		log.FromContext(ctx).V(2).Info("Keeping the claim", "runPhase", run.Status.Phase)
		return reconcile.Result{}, nil
	}

	log.FromContext(ctx).V(2).Info("Deleting the claim and the pods that mount it", "runPhase", run.Status.Phase)
	if err := r.deletePods(ctx, &claim); err != nil {
		return reconcile.Result{}, err
	}
	if claim.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	if err := r.client.Delete(ctx, &claim); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("deleting claim %s: %w", claim.Name, err)
	}
	return reconcile.Result{}, nil
}

// isClaimNeeded reports whether a run's claim should stay. It should not if a rerun has replaced it, or if the run has
// ended and the claim is not retained.
func isClaimNeeded(claim *corev1.PersistentVolumeClaim, run *v1alpha1.WorkflowRun) bool {
	if run.Status.Round.Number > 0 && dag.ClaimName(run, claim.Labels[v1alpha1.LabelClaim]) != claim.Name {
		return false
	}
	if !run.Status.Phase.Ended() {
		return true
	}
	retain := v1alpha1.RetainPolicy(claim.Annotations[v1alpha1.AnnotationRetain])
	return claim.DeletionTimestamp == nil && retain.Keeps(run.Status.Phase)
}

// deletePods deletes the run's pods that mount a claim. Kubernetes keeps a claim while even a finished pod mounts it.
func (r claimReconciler) deletePods(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	var pods corev1.PodList
	if err := listByRun(ctx, r.client, claim.Namespace, claim.Labels[v1alpha1.LabelRun], &pods); err != nil {
		return err
	}
	isClaim := func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !slices.ContainsFunc(pod.Spec.Volumes, isClaim) || pod.DeletionTimestamp != nil || hasUnarchivedLogs(pod) {
			continue
		}
		if err := r.client.Delete(ctx, pod.DeepCopy()); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

// hasUnarchivedLogs reports whether deleting a pod would lose its logs. A pod whose logs are to be archived keeps its
// finalizer until they have been.
func hasUnarchivedLogs(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationLogs] != "" && !isReleased(pod)
}

func hasArchivedLogs(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationLogs] != "" && isReleased(pod)
}

func claimsOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	var requests []reconcile.Request
	for _, volume := range pod.(*corev1.Pod).Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			key := client.ObjectKey{Namespace: pod.GetNamespace(), Name: claim.ClaimName}
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}

func (r claimReconciler) claimsOfRun(ctx context.Context, run client.Object) []reconcile.Request {
	var claims corev1.PersistentVolumeClaimList
	// Listing fails only before the controller starts, and it then reconciles every claim.
	_ = ownerindex.ListChildren(ctx, r.client, run, &claims)
	requests := make([]reconcile.Request, len(claims.Items))
	for i := range claims.Items {
		requests[i] = requestFor(&claims.Items[i])
	}
	return requests
}

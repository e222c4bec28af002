package workflowrun

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/spec/expr"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;create;patch;delete

// provide reports whether a round has its volumes, and makes its claims. A run that waits for one
// gives up its locks meanwhile, or it could hold up the run whose end would make room.
func (p *reconcileState) provide(ctx context.Context, in *dag.Input, vars expr.Vars) (bool, error) {
	claims, invalid := p.claims(in, vars)
	if invalid != nil {
		p.abort(v1alpha1.ReasonExpression, invalid)
		return false, nil // the status reports it
	}
	if len(claims) == 0 {
		return true, nil
	}
	fresh, err := p.guard.IsLatest(ctx, p.run)
	if p.stale = !fresh; p.stale {
		return false, err
	}
	for _, claim := range claims {
		err := p.makeClaim(ctx, claim)
		if err == nil {
			continue
		}
		p.refused("volume claim "+claim.Labels[v1alpha1.LabelClaim], err)
		p.run.Status.Round.Holds = nil
		return false, p.desk.Release(ctx, v1alpha1.KindWorkflowRun, client.ObjectKeyFromObject(p.run))
	}
	return true, nil
}

// claims returns those that the round does not keep from an earlier one, if all of its volumes can be rendered.
func (p *reconcileState) claims(in *dag.Input, vars expr.Vars) (claims []*corev1.PersistentVolumeClaim, err error) {
	for i, declared := range in.Plan.Claims {
		if p.run.Status.Round.Claims[declared.Name] != "" {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: p.childMeta(dag.ClaimName(p.run, declared.Name))}
		if claim.Spec, err = in.ClaimSpec(i, vars); err != nil {
			return nil, err
		}
		claim.Labels[v1alpha1.LabelClaim] = declared.Name
		claim.Annotations = map[string]string{v1alpha1.AnnotationRetain: string(cmp.Or(declared.Retain, v1alpha1.RetainNever))}
		claims = append(claims, claim)
	}
	_, err = in.Volumes(p.run)
	return claims, err
}

// makeClaim looks first, because a full quota refuses even a claim that exists.
func (p *reconcileState) makeClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	var existing corev1.PersistentVolumeClaim
	if err := p.clients.APIReader.Get(ctx, client.ObjectKeyFromObject(claim), &existing); client.IgnoreNotFound(err) != nil {
		return err
	}
	if metav1.IsControlledBy(&existing, p.run) {
		return nil
	}
	return p.clients.Client.Create(ctx, claim)
}

// claimsLeft returns the claims of a finished run that another round can go on with. One that is not
// retained counts as gone even if it is still there, so that a rerun does not race its deletion.
func (p *reconcileState) claimsLeft(ctx context.Context, finished *v1alpha1.WorkflowRun, in *dag.Input) (map[string]string, error) {
	left := map[string]string{}
	for _, declared := range in.Plan.Claims {
		if !declared.Retain.Keeps(finished.Status.Phase) {
			continue
		}
		var claim corev1.PersistentVolumeClaim
		err := p.clients.APIReader.Get(ctx, client.ObjectKey{Namespace: finished.Namespace, Name: dag.ClaimName(finished, declared.Name)}, &claim)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && claim.DeletionTimestamp == nil {
			left[declared.Name] = claim.Name
		}
	}
	return left, nil
}

// adoptClaims makes a nested run the owner of the claims that it keeps from the run that it reruns,
// so that its own outcome decides whether they stay.
func (p *reconcileState) adoptClaims(ctx context.Context) error {
	if p.run.Spec.Nesting == nil {
		return nil
	}
	owners, _ := json.Marshal(p.childMeta("").OwnerReferences) // strings always encode
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"ownerReferences":%s}}`, owners))
	for _, name := range p.run.Status.Round.Claims {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.run.Namespace, Name: name}}
		if err := p.clients.Patch(ctx, claim, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

package workflowrun

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/spec/expr"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;create;patch;delete

// createClaims creates the PersistentVolumeClaims for the workflow's `volumeClaims`.
func (s *reconcileState) createClaims(ctx context.Context, input *dag.Input, vars expr.Vars) error {
	claims, err := s.renderNewClaims(input, vars)
	if err != nil {
		return permanent(v1alpha1.ReasonExpression, err)
	}
	// The volumes are rendered here only to find a mistake in them before the round begins.
	if _, err := input.Volumes(s.run); err != nil {
		return permanent(v1alpha1.ReasonExpression, err)
	}
	if len(claims) == 0 {
		return nil
	}

	if err := s.ensureLatest(ctx); err != nil {
		return err
	}
	for _, claim := range claims {
		if err := s.createClaim(ctx, claim); err != nil {
			// If this run kept its locks while it waits for quota, it could block the run whose end would free some.
			s.run.Status.Round.Holds = nil
			what := "volume claim " + claim.Labels[v1alpha1.LabelClaim]
			return s.releaseLocksAndReturn(ctx, s.explainFailedCreate(what, err))
		}
	}
	return nil
}

// renderNewClaims returns the claims that the round needs and does not keep from an earlier round.
func (s *reconcileState) renderNewClaims(input *dag.Input, vars expr.Vars) ([]*corev1.PersistentVolumeClaim, error) {
	var claims []*corev1.PersistentVolumeClaim
	for i, declared := range input.Plan.Claims {
		if s.run.Status.Round.Claims[declared.Name] != "" {
			continue
		}
		spec, err := input.ClaimSpec(i, vars)
		if err != nil {
			return nil, err
		}
		meta := s.childMeta(dag.ClaimName(s.run, declared.Name))
		meta.Labels[v1alpha1.LabelClaim] = declared.Name
		meta.Annotations = map[string]string{
			v1alpha1.AnnotationRetain: string(cmp.Or(declared.Retain, v1alpha1.RetainNever)),
		}
		claims = append(claims, &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: spec})
	}
	return claims, nil
}

// createClaim creates a claim unless the run has it already. It looks first, because a full quota refuses a create
// even if the claim exists. Its error is not wrapped, because it goes into the run's message.
func (s *reconcileState) createClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	var existing corev1.PersistentVolumeClaim
	if err := s.clients.APIReader.Get(ctx, s.keyOf(claim.Name), &existing); client.IgnoreNotFound(err) != nil {
		return err
	}
	if metav1.IsControlledBy(&existing, s.run) {
		return nil
	}
	if err := s.clients.Create(ctx, claim); err != nil {
		return err
	}
	log.FromContext(ctx).V(2).Info("Created a volume claim", "claim", claim.Name)
	return nil
}

// findKeptClaims returns the claims of a finished run that the next round can go on using, by their declared names.
// A claim that `retain` does not keep counts as gone even if it still exists, so that a rerun does not race with its
// deletion.
func (s *reconcileState) findKeptClaims(
	ctx context.Context, finished *v1alpha1.WorkflowRun, input *dag.Input,
) (map[string]string, error) {
	kept := map[string]string{}
	for _, declared := range input.Plan.Claims {
		if !declared.Retain.Keeps(finished.Status.Phase) {
			continue
		}
		var claim corev1.PersistentVolumeClaim
		err := s.clients.APIReader.Get(ctx, s.keyOf(dag.ClaimName(finished, declared.Name)), &claim)
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading volume claim %s of the previous round: %w", declared.Name, err)
		}
		if err == nil && claim.DeletionTimestamp == nil {
			kept[declared.Name] = claim.Name
		}
	}
	return kept, nil
}

// adoptKeptClaims makes a nested run the owner of the claims that it keeps from the run that it reruns. Whether they
// are retained then depends on this run's outcome.
func (s *reconcileState) adoptKeptClaims(ctx context.Context) error {
	if s.run.Spec.Nesting == nil {
		return nil
	}
	for _, name := range s.run.Status.Round.Claims {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: s.run.Namespace, Name: name}}
		patch := client.MergeFrom(claim.DeepCopy())
		claim.OwnerReferences = ownedBy(s.run)
		if err := s.clients.Patch(ctx, claim, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("adopting volume claim %s: %w", name, err)
		}
	}
	return nil
}

package submit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
)

// An object is written as kubectl would write it, so that a later `kubectl apply` can remove any of its fields.
// A client-side apply goes by the annotation with the last applied configuration, and a server-side apply by who owns
// each field.
const (
	serverSide = client.FieldOwner("kubectl")
	clientSide = client.FieldOwner("kubectl-client-side-apply")
)

// apply creates an object, or makes the stored one like it.
func (s Submitter) apply(ctx context.Context, object manifest.Object) error {
	wanted := withLastApplied(object.Unstructured)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := s.stored(ctx, object)
		switch isWorkflow := object.Is(v1alpha1.KindWorkflow); {
		case err != nil:
			return err
		case isWorkflow && stored == nil:
			stored = wanted.DeepCopy()
			err = s.Client.Create(ctx, stored, clientSide)
		case isWorkflow:
			err = s.replace(ctx, stored, wanted)
		default:
			return s.applyServerSide(ctx, stored, wanted)
		}
		if err != nil {
			return err
		}
		return s.handToKubectl(ctx, stored)
	})
}

// replace makes a Workflow's spec exactly the file's. Applying it would keep the fields that
// another client had set, and the run would not be of what was linted.
func (s Submitter) replace(ctx context.Context, stored, wanted *unstructured.Unstructured) error {
	stored.Object["spec"] = wanted.DeepCopy().Object["spec"]
	stored.SetLabels(labels.Merge(stored.GetLabels(), wanted.GetLabels()))
	stored.SetAnnotations(labels.Merge(withoutLastApplied(stored), wanted.GetAnnotations()))
	return s.Client.Update(ctx, stored, clientSide)
}

// applyServerSide takes a nil stored object if there is none.
func (s Submitter) applyServerSide(ctx context.Context, stored, wanted *unstructured.Unstructured) error {
	if stored != nil {
		if err := s.handToKubectl(ctx, stored); err != nil {
			return err
		}
	}
	configuration := client.ApplyConfigurationFromUnstructured(wanted.DeepCopy())
	return s.Client.Apply(ctx, configuration, serverSide, client.ForceOwnership)
}

// handToKubectl makes kubectl's server-side apply the owner of the fields that a client-side apply has set, and of
// those that are stored as this program's.
func (s Submitter) handToKubectl(ctx context.Context, stored *unstructured.Unstructured) error {
	owners := slices.Clone(stored.GetManagedFields())
	for i := range owners {
		if owners[i].Manager == string(fieldOwner) { // Only the fields of an update can be handed over.
			owners[i].Operation = metav1.ManagedFieldsOperationUpdate
		}
	}
	stored.SetManagedFields(owners)
	earlier := sets.New(string(clientSide), string(fieldOwner))
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(stored, earlier, string(serverSide))
	if err != nil {
		return fmt.Errorf("reading who owns the fields: %w", err)
	}
	if patch == nil {
		return nil
	}
	return s.Client.Patch(ctx, stored, client.RawPatch(types.JSONPatchType, patch))
}

// withLastApplied returns a copy of an object that holds itself in kubectl's annotation, if that has room for it.
// A larger object cannot be applied client-side by kubectl either.
func withLastApplied(object *unstructured.Unstructured) *unstructured.Unstructured {
	annotated := object.DeepCopy()
	own := withoutLastApplied(object)
	annotated.SetAnnotations(own)
	configuration, _ := annotated.MarshalJSON() // It was read from JSON.
	all := labels.Merge(own, labels.Set{corev1.LastAppliedConfigAnnotation: string(configuration)})
	if apivalidation.ValidateAnnotationsSize(all) == nil {
		annotated.SetAnnotations(all)
	}
	return annotated
}

// withoutLastApplied returns an object's other annotations, or nil if it has none.
func withoutLastApplied(object *unstructured.Unstructured) map[string]string {
	annotations := object.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	if len(annotations) == 0 {
		return nil
	}
	return annotations
}

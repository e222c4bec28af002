package submit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// Objects are written as kubectl would write them, so that a later `kubectl apply` can remove any of their fields. A
// client-side apply finds the fields to remove in the last-applied annotation. A server-side apply removes the fields
// that it owns. So both the annotation and the owner have to be right.
const (
	kubectlServerSide = client.FieldOwner("kubectl")
	kubectlClientSide = client.FieldOwner("kubectl-client-side-apply")
)

// apply creates an object, or updates the stored one to match it.
func (s Submitter) apply(ctx context.Context, object manifest.Object) error {
	desired := withLastApplied(object.Unstructured)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := s.getStored(ctx, object)
		if err != nil {
			return err
		}
		if object.Is(v1alpha1.KindWorkflow) {
			return s.createOrReplaceWorkflow(ctx, stored, desired)
		}
		return s.applyServerSide(ctx, stored, desired)
	})
}

// getStored returns the object that the cluster has under an object's name, or nil.
func (s Submitter) getStored(ctx context.Context, object manifest.Object) (*unstructured.Unstructured, error) {
	if object.GetName() == "" {
		return nil, nil
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(object.GroupVersionKind())
	err := s.Client.Get(ctx, client.ObjectKeyFromObject(object), stored)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return stored, err
}

// createOrReplaceWorkflow makes a Workflow's spec exactly that of the file. Applying it would keep the fields that
// another client has set, and then the run would not follow the workflow that was linted. stored may be nil.
func (s Submitter) createOrReplaceWorkflow(ctx context.Context, stored, desired *unstructured.Unstructured) error {
	if stored == nil {
		created := desired.DeepCopy()
		if err := s.Client.Create(ctx, created, kubectlClientSide); err != nil {
			return err
		}
		return s.transferFieldsToKubectl(ctx, created)
	}
	stored.Object["spec"] = desired.DeepCopy().Object["spec"]
	stored.SetLabels(labels.Merge(stored.GetLabels(), desired.GetLabels()))
	stored.SetAnnotations(labels.Merge(annotationsWithoutLastApplied(stored), desired.GetAnnotations()))
	if err := s.Client.Update(ctx, stored, kubectlClientSide); err != nil {
		return err
	}
	return s.transferFieldsToKubectl(ctx, stored)
}

// applyServerSide does what `kubectl apply --server-side --force-conflicts` does. stored may be nil.
func (s Submitter) applyServerSide(ctx context.Context, stored, desired *unstructured.Unstructured) error {
	if stored != nil {
		if err := s.transferFieldsToKubectl(ctx, stored); err != nil {
			return err
		}
	}
	configuration := client.ApplyConfigurationFromUnstructured(desired.DeepCopy())
	return s.Client.Apply(ctx, configuration, kubectlServerSide, client.ForceOwnership)
}

// transferFieldsToKubectl makes kubectl's server-side apply the owner of the fields that are owned by a client-side
// apply or by this program.
func (s Submitter) transferFieldsToKubectl(ctx context.Context, stored *unstructured.Unstructured) error {
	managedFields := slices.Clone(stored.GetManagedFields())
	for i := range managedFields {
		if managedFields[i].Manager == string(windlassFieldOwner) {
			// csaupgrade only transfers the fields of an update.
			managedFields[i].Operation = metav1.ManagedFieldsOperationUpdate
		}
	}
	stored.SetManagedFields(managedFields)
	previousOwners := sets.New(string(kubectlClientSide), string(windlassFieldOwner))
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(stored, previousOwners, string(kubectlServerSide))
	if err != nil {
		return fmt.Errorf("reading who owns the fields: %w", err)
	}
	if patch == nil {
		return nil
	}
	return s.Client.Patch(ctx, stored, client.RawPatch(types.JSONPatchType, patch))
}

// withLastApplied returns a copy of an object with kubectl's last-applied annotation. It leaves the annotation out if
// the object is too large for it, and then kubectl cannot apply the object client-side either.
func withLastApplied(object *unstructured.Unstructured) *unstructured.Unstructured {
	annotated := object.DeepCopy()
	otherAnnotations := annotationsWithoutLastApplied(object)
	annotated.SetAnnotations(otherAnnotations)
	configuration, _ := annotated.MarshalJSON() // It was read from JSON.
	annotations := labels.Merge(otherAnnotations, labels.Set{corev1.LastAppliedConfigAnnotation: string(configuration)})
	if apivalidation.ValidateAnnotationsSize(annotations) == nil {
		annotated.SetAnnotations(annotations)
	}
	return annotated
}

// annotationsWithoutLastApplied returns nil if the object has no other annotations.
func annotationsWithoutLastApplied(object *unstructured.Unstructured) map[string]string {
	annotations := object.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	if len(annotations) == 0 {
		return nil
	}
	return annotations
}

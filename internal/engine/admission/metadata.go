package admission

import (
	"encoding/json"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// ValidateEnvelope checks everything around an object's spec: its apiVersion, its metadata and its top-level fields.
// It is for use outside a cluster, where no API server does that.
func ValidateEnvelope(raw []byte) (field.ErrorList, error) {
	object, err := strictjson.Parse(raw)
	if err != nil {
		return nil, err
	}
	var envelope struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            v1alpha1.Value    `json:"spec"`
		Status          v1alpha1.Value    `json:"status"`
	}
	errs, err := strictjson.Decode(object, &envelope, nil)
	if err != nil {
		return nil, err
	}
	if apiVersion := v1alpha1.GroupVersion.String(); envelope.APIVersion != apiVersion {
		errs = append(errs, field.Invalid(field.NewPath("apiVersion"), envelope.APIVersion, "use "+apiVersion))
	}
	meta := &envelope.Metadata
	if meta.Name == "" && meta.GenerateName != "" {
		meta.Name = meta.GenerateName + "x" // This stands in for the suffix that the API server would add.
	}
	hasNamespace := meta.Namespace != ""
	metaErrs := validation.ValidateObjectMeta(
		meta, hasNamespace, validation.NameIsDNSSubdomain, field.NewPath("metadata"))
	return mergeErrors(errs, metaErrs), nil
}

// checkInstanceLabel refuses an instance label that no manager could have. It also refuses a change of the label,
// which would move the object to another manager without its children.
func checkInstanceLabel(request Request) field.ErrorList {
	path := field.NewPath("metadata", "labels").Key(v1alpha1.LabelInstance)
	instance, hasLabel := metadataOf(request.Object).Labels[v1alpha1.LabelInstance]
	if request.Old != nil && scope.InstanceOf(metadataOf(request.Old)) != instance {
		return forbidden(path, "an object stays with its instance: make a new one for the other")
	}
	if err := scope.ValidateInstance(instance); hasLabel && err != nil {
		return field.ErrorList{field.Invalid(path, instance, err.Error())}
	}
	return nil
}

// dropManagedFields returns a patch that removes managedFields from a new run, unless the run is being applied. The API
// server then stops tracking who owns each field. Only a later apply has a use for that, and it makes each of the run's
// writes much more costly.
func dropManagedFields(request Request) []jsonpatch.Operation {
	if request.Kind != v1alpha1.KindWorkflowRun || request.Old != nil {
		return nil
	}
	run := metadataOf(request.Object)
	isApplied := metav1.HasAnnotation(run.ObjectMeta, corev1.LastAppliedConfigAnnotation) ||
		slices.ContainsFunc(run.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Operation == metav1.ManagedFieldsOperationApply
		})
	if isApplied || len(run.ManagedFields) == 0 {
		return nil
	}
	return []jsonpatch.Operation{jsonpatch.NewOperation("remove", "/metadata/managedFields", nil)}
}

// metadataOf returns as much of an object's metadata as can be decoded.
func metadataOf(raw []byte) *metav1.PartialObjectMetadata {
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(raw, &object) // ValidateEnvelope or the API server reports metadata that cannot be decoded.
	return &object
}

// forbidden returns a list with one error.
func forbidden(path *field.Path, detail string) field.ErrorList {
	return field.ErrorList{field.Forbidden(path, detail)}
}

package admission

import (
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

type tree = strictjson.Tree

// ValidateEnvelope checks what is around an object's spec. In a cluster, the API server does that itself.
func ValidateEnvelope(raw []byte) (field.ErrorList, error) {
	object, err := strictjson.Parse(raw)
	if err != nil {
		return nil, err
	}
	var outer struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            v1alpha1.Value    `json:"spec"`
		Status          v1alpha1.Value    `json:"status"`
	}
	errs, err := strictjson.Decode(object, &outer, nil)
	if err != nil {
		return nil, err
	}
	if want := v1alpha1.GroupVersion.String(); outer.APIVersion != want {
		errs = append(errs, field.Invalid(field.NewPath("apiVersion"), outer.APIVersion, "use "+want))
	}
	meta := &outer.Metadata
	if meta.Name == "" && meta.GenerateName != "" {
		meta.Name = meta.GenerateName + "x"
	}
	return combine(errs, validation.ValidateObjectMeta(meta, meta.Namespace != "", validation.NameIsDNSSubdomain, field.NewPath("metadata"))), nil
}

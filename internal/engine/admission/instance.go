package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/scope"
)

// reviewInstance refuses what no manager could take, and what would pass from one manager to another
// without the objects that it has made.
func reviewInstance(request Request) field.ErrorList {
	path := field.NewPath("metadata", "labels").Key(v1alpha1.LabelInstance)
	instance, labelled := instanceOf(request.Object)
	if before, _ := instanceOf(request.Old); request.Old != nil && before != instance {
		return field.ErrorList{field.Forbidden(path, "an object stays with its instance: make a new one for the other")}
	}
	if err := scope.ValidateInstance(instance); labelled && err != nil {
		return field.ErrorList{field.Invalid(path, instance, err.Error())}
	}
	return nil
}

func instanceOf(raw []byte) (instance string, labelled bool) {
	instance, labelled = metadataOf(raw).Labels[v1alpha1.LabelInstance]
	return instance, labelled
}

package admission

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// checkLargeNumbers refuses the numbers in a spec that are so large that kubectl or the API server has rounded them.
// A run, a Stage or a TaskSet that is already stored with such a number can still be updated or restored.
func checkLargeNumbers(request Request) field.ErrorList {
	if isRestore(request) {
		return nil
	}
	isStored := map[string]bool{}
	if request.Kind != v1alpha1.KindWorkflow {
		for path := range strictjson.RoundedNumbers(rawSpec(request.Old), field.NewPath("spec")) {
			isStored[path.String()] = true
		}
	}
	var errs field.ErrorList
	for path, number := range strictjson.RoundedNumbers(rawSpec(request.Object), field.NewPath("spec")) {
		if isStored[path.String()] || len(errs) == maxErrors {
			continue
		}
		errs = append(errs, field.Invalid(path, field.OmitValueType{}, fmt.Sprintf(
			`Kubernetes rounds a number as large as %.40s: write it in quotes if it is a param's whole value, `+
				`and otherwise as {"%s": "DIGITS"}`, number, v1alpha1.KeyNumber)))
	}
	return errs
}

func rawSpec(rawObject []byte) json.RawMessage {
	var object objectWithSpec[json.RawMessage]
	_ = json.Unmarshal(rawObject, &object) // reviewSpec reports an object that cannot be decoded.
	return object.Spec
}

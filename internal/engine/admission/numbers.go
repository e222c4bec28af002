package admission

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// reviewNumbers refuses the numbers in a spec that kubectl or the API server has rounded on the way here.
// A run, a Stage or a TaskSet that was stored with one can still be updated or restored.
func reviewNumbers(request Request) field.ErrorList {
	if restores(request) {
		return nil
	}
	stored := map[string]bool{}
	if request.Kind != v1alpha1.KindWorkflow {
		for path := range strictjson.RoundedNumbers(rawSpec(request.Old), field.NewPath("spec")) {
			stored[path.String()] = true
		}
	}
	var errs field.ErrorList
	for path, number := range strictjson.RoundedNumbers(rawSpec(request.Object), field.NewPath("spec")) {
		if stored[path.String()] || len(errs) == maxErrors {
			continue
		}
		errs = append(errs, field.Invalid(path, field.OmitValueType{}, fmt.Sprintf(
			`Kubernetes rounds a number as large as %.40s: write it in quotes if it is a param's whole value, `+
				`and otherwise as {"%s": "DIGITS"}`, number, v1alpha1.KeyNumber)))
	}
	return errs
}

func rawSpec(object []byte) json.RawMessage {
	var outer envelope[json.RawMessage]
	_ = json.Unmarshal(object, &outer) // an object that cannot be read is reported by the review of its kind
	return outer.Spec
}

package resourceaction

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/gosyntax"
)

func TestAValueOfTheWrongTypeIsExplainedWithoutGoSyntax(t *testing.T) {
	for want, err := range map[string]error{
		".data.port: must be a string, not 8080": apierrors.NewInternalError(errors.New(
			"failed to create typed patch object (ns/c; /v1, Kind=ConfigMap): " +
				".data.port: expected string, got &value.valueUnstructured{Value:8080}")),
		"data must be a string, not a number": apierrors.NewBadRequest(
			`ConfigMap in version "v1" cannot be handled as a ConfigMap: ` +
				"json: cannot unmarshal number into Go struct field ConfigMap.data of type string"),
	} {
		state := classifyAPIError(err)
		isPlain := strings.Contains(state.Message, want) && gosyntax.Find(state.Message) == ""
		if state.Phase != v1alpha1.PhaseFailed || !isPlain {
			t.Errorf("got %s: %s, want a failure with %q", state.Phase, state.Message, want)
		}
	}
}

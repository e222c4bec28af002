package computed_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/test/literal"
)

func TestAStageWithOnlyOutputsComputesThem(t *testing.T) {
	g := NewWithT(t)
	work := literal.Decode[v1alpha1.Work](t, `{outputs: [{name: answer, value: "${{ 6 * 7 }}"}]}`)

	result, err := kinds.Of(work).Evaluate(kind.Input{Work: work})

	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.State.Phase).To(Equal(v1alpha1.PhaseSucceeded))
	g.Expect(json.Marshal(result.Outputs)).To(MatchJSON(`{"answer": 42}`))
}

func TestAForgottenWorkloadIsStillRefused(t *testing.T) {
	for stage, wantError := range map[string]string{
		`{outputs: [{name: a}]}`:                                  "a stage needs a workload",
		`{outputs: [{name: a, value: 1}, {name: b}]}`:             "spec.outputs[1].value: Required",
		`{outputs: [{name: a, value: 1}], timeout: 1m}`:           "spec.timeout: Invalid",
		`{outputs: [{name: a, value: 1}], pod: {labels: {a: b}}}`: "spec.pod: Invalid",
	} {
		spec, path := literal.Decode[v1alpha1.StageSpec](t, stage), field.NewPath("spec")
		errs := compile.CheckStage(spec, nil, path)
		errs = append(errs, compile.CheckIneffectiveStageFields(spec, nil, path)...)
		NewWithT(t).Expect(errs.ToAggregate()).To(MatchError(ContainSubstring(wantError)), stage)
	}
}

package kind

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/test/literal"
)

// summarize returns a result's phase, reason and outputs on one line.
func summarize(result Result) string {
	encoded, _ := json.Marshal(result.Outputs)
	line := fmt.Sprintf("%s %s %s", result.State.Phase, result.State.Reason, encoded)
	return strings.Join(strings.Fields(line), " ")
}

func TestSucceedAddsBuiltInOutputsToTheDeclaredOnes(t *testing.T) {
	for declared, want := range map[string]string{
		`[]`:                                 `Succeeded {"text":"hi"}`,
		`[{name: sum, value: "${{ 1+1 }}"}]`: `Succeeded {"sum":2,"text":"hi"}`,
		`[{name: text, value: mine}]`:        `Succeeded {"text":"mine"}`,
		`[{name: bad, value: "${{ 1/0 }}"}]`: `Error ExpressionError {"text":"hi"}`,
	} {
		in := Input{Work: literal.Decode[v1alpha1.Work](t, "outputs: "+declared), Vars: expr.Vars{}}
		result := Succeed(in, map[string]ref.Val{"text": types.String("hi")})
		gomega.NewWithT(t).Expect(summarize(result)).To(gomega.Equal(want), declared)
	}
}

func TestAStageResultGivesTheOutcomeAndTheOutputs(t *testing.T) {
	work := literal.Decode[v1alpha1.Work](t, "outputs: [{name: count, type: integer}]")
	for stageResult, want := range map[string]string{
		`{phase: Succeeded, outputs: {count: 3}}`:    `Succeeded {"count":3}`,
		`{phase: Succeeded}`:                         `Failed OutputMissing null`,
		`{phase: Succeeded, outputs: {count: many}}`: `Failed OutputInvalid null`,
		`{phase: Failed, outputs: {count: 3}}`:       `Failed Rejected {"count":3}`,
	} {
		in := Input{Work: work, Vars: expr.Vars{}, StageResult: literal.Decode[v1alpha1.StageResult](t, stageResult)}
		result := FromStageResult(in, ResultWording{FailureReason: v1alpha1.ReasonRejected})
		gomega.NewWithT(t).Expect(summarize(result)).To(gomega.Equal(want), stageResult)
	}
}

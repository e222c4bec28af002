package inprocess

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/test/literal"
)

func TestAMinuteIntoAWait(t *testing.T) {
	began := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const approval = `approval: {prompt: "${{ 1 + 1 }}?", users: [ann], groups: [ops]}, ` +
		`outputs: [{name: o, type: array, default: []}], `
	for _, c := range []struct{ spec, record, want string }{
		{"sleep: 2m", "", "sleeping for 2m0s"},
		{"sleep: 1m, outputs: [{name: o, value: 1}]", "", "Succeeded  1"},
		{"sleep: 30s", `deadline: "2030-01-01T00:00:10.000000Z"`, "sleeping for 30s"},
		{"sleep: 1m", "stop: {phase: Cancelled}", "Cancelled"},
		{`sleep: "${{ 'soon' }}"`, "", "Error sleep: "},
		{approval, "", "waiting for approval by ann or group ops: 2?"},
		{
			approval + "result: {phase: Succeeded, completedBy: ann, outputs: {o: [9007199254740993]}}",
			"",
			"Succeeded approved by ann [9007199254740993]",
		},
		{
			approval + "result: {phase: Failed, completedBy: ann, message: too late}",
			"",
			"Failed rejected by ann: too late []",
		},
	} {
		spec := literal.Decode[v1alpha1.StageSpec](t, "{"+c.spec+"}")
		record := literal.Decode[v1alpha1.Launch](t, "{"+c.record+"}")
		record.WaitingSince = &metav1.MicroTime{Time: began}
		seen, err := Executor{}.Observe(t.Context(), attempt.Launch{
			Spec:   spec,
			Work:   &spec.Work,
			Status: *record,
			Vars:   expr.Vars{},
			Now:    began.Add(time.Minute),
		})
		got := seen.Wait.Message
		if seen.Progress == attempt.Ended {
			got = fmt.Sprintf("%s %s %s", seen.Outcome.Phase, seen.Outcome.Message, seen.Outputs["o"].Raw)
		}
		if err != nil || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, %v, want %q", c.spec, got, err, c.want)
		}
	}
}

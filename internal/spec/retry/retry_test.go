package retry

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

func TestPlan(t *testing.T) {
	var (
		failed    = v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonExitCode}
		lost      = v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonPodLost}
		unknown   = v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonOutcomeUnknown}
		cancelled = v1alpha1.State{Phase: v1alpha1.PhaseCancelled}
	)
	for _, c := range []struct {
		policy  string
		failure Failure
		want    string
	}{
		{`null`, Failure{failed, 1, 0, 0}, "never"},
		{`limit: 0`, Failure{failed, 1, 0, 0}, "never"},
		{`limit: 2`, Failure{failed, 1, 0, 0}, "1s"},
		{`limit: 2`, Failure{lost, 2, 0, 0}, "2s"},
		{`limit: 2`, Failure{failed, 3, 0, 0}, "never"},
		{`limit: 2`, Failure{failed, 1, 0, -time.Minute}, "1s"}, // another leader's clock was ahead
		{`limit: "${{ 1 + 2 }}"`, Failure{failed, 3, 0, 0}, "4s"},
		{`limit: -1`, Failure{failed, 100_000, 0, 0}, "5m0s"},
		{`limit: -1`, Failure{cancelled, 1, 0, 0}, "never"},
		{`limit: -1`, Failure{unknown, 1, 0, 0}, "never"},
		{`{limit: 1, when: true}`, Failure{unknown, 1, 0, 0}, "1s"},
		{`{limit: 1, when: last.phase == 'Error'}`, Failure{failed, 1, 0, 0}, "never"},
		{`{limit: 9, backoff: {initial: 100ms, factor: 1.5}}`, Failure{failed, 3, 0, 0}, "225ms"},
		{`{limit: 9, backoff: {max: 3s}}`, Failure{failed, 3, 0, 0}, "3s"},
		{`{limit: -1, backoff: {initial: 0s}}`, Failure{failed, 100_000, 0, 0}, "0s"},
		{`maxDuration: 1m`, Failure{failed, 2, 0, 58 * time.Second}, "2s"},
		{`maxDuration: 1m`, Failure{failed, 2, 0, 59 * time.Second}, "never"},
		{`disruptions: 2`, Failure{lost, 2, 1, 0}, "disruption 1s"},
		{`disruptions: 2`, Failure{lost, 3, 2, 0}, "never"},
		{`disruptions: 2`, Failure{failed, 1, 0, 0}, "never"},
		{`{limit: 1, disruptions: 2}`, Failure{failed, 3, 2, 0}, "1s"},
		{`{limit: 1, disruptions: 2}`, Failure{lost, 3, 2, 0}, "1s"},
		{`{limit: 1, disruptions: 2}`, Failure{lost, 2, 0, 0}, "disruption 1s"},
		{`{limit: 1, disruptions: 2}`, Failure{failed, 4, 2, 0}, "never"},
		{`{limit: 1, disruptions: 1, when: false}`, Failure{lost, 1, 0, 0}, "disruption 1s"},
		{`{maxDuration: 1m, disruptions: 1}`, Failure{lost, 1, 0, time.Minute}, "never"},
		{`disruptions: "${{ -1 }}"`, Failure{lost, 1, 0, 0}, `retry.disruptions: "-1" is not`},
		{`limit: "${{ -2 }}"`, Failure{failed, 1, 0, 0}, `retry.limit: "-2" is not`},
		{`{limit: 1, when: last.exitCode == 1}`, Failure{lost, 1, 0, 0}, "never"},
		{`{limit: 1, when: params.gone}`, Failure{lost, 1, 0, 0}, `retry.when: "params.gone"`},
		{`{limit: 1, backoff: {initial: "${{ 1 }}"}}`, Failure{failed, 1, 0, 0}, "retry.backoff.initial: "},
	} {
		var policy *v1alpha1.RetryPolicy
		if err := yaml.UnmarshalStrict([]byte(c.policy), &policy); err != nil {
			t.Fatal(err)
		}
		history := v1alpha1.AttemptHistory{
			Attempt:  c.failure.Attempt + 1,
			Attempts: []v1alpha1.Outcome{{State: c.failure.State}},
		}
		got := "never"
		if next, err := Next(policy, c.failure, expr.Vars{}.WithAttempts(history)); next != nil && next.IsDisruption {
			got = "disruption " + next.Delay.String()
		} else if next != nil {
			got = next.Delay.String()
		} else if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s after %+v: got %s, want %s", c.policy, c.failure, got, c.want)
		}
	}
}

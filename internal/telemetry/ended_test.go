package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/literal"
)

func TestWhichAttemptsHaveEnded(t *testing.T) {
	const (
		running = `phase: Running, attempt: 1, launch: {name: pod, started: true}`
		backoff = `phase: Running, attempt: 2, attempts: [{phase: Failed}], launch: {number: 1}`
		loops   = `forEach: [a, b, c]`
	)
	for name, c := range map[string]struct{ spec, before, after, want string }{
		"one that was never stored": {``, ``, `phase: Succeeded, attempt: 1, launch: {name: pod}`, "1 Succeeded"},
		"one that goes on":          {``, ``, running, ""},
		"one that is retried":       {``, running, backoff, "1 Failed"},
		"the retry":                 {``, backoff, `phase: Error, attempt: 2, launch: {number: 1}`, "2 Error"},
		"a pod that is replaced":    {``, ``, `phase: Pending, attempt: 1, launch: {number: 1}`, "1 Error"},
		"a cancel during the pause": {``, backoff, `phase: Cancelled, attempt: 2, launch: {number: 1}`, ""},
		"a cancel of a sleep":       {``, `phase: Waiting, launch: {started: true}`, `phase: Cancelled`, "1 Cancelled"},
		"a success from the cache":  {``, ``, `phase: Succeeded, reason: Cached`, ""},
		"one that had ended":        {``, `phase: Failed`, `phase: Failed`, ""},
		"items, but not the loop's end": {
			loops,
			`items: [{index: 0, phase: Succeeded}, {index: 2, ` + running + `}]`,
			`phase: Failed, items: [{index: 0, phase: Succeeded}, ` +
				`{index: 1, phase: Succeeded}, {index: 2, phase: Failed}]`,
			"1 Failed",
		},
	} {
		stage := literal.Decode[v1alpha1.Stage](t, "{spec: {"+c.spec+"}, status: {"+c.after+"}}")
		var got []string
		before := literal.Decode[v1alpha1.StageStatus](t, "{"+c.before+"}")
		for _, attempt := range findEndedAttempts(stage, stage, before, time.Now()) {
			got = append(got, fmt.Sprint(attempt.attempt, " ", attempt.Phase))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

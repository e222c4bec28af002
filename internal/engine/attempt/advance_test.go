package attempt

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
)

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

	notCreated      = Observation{}
	running         = Observation{Progress: Running, Name: "pod", TimeoutStart: epoch}
	succeeded       = endedIn(v1alpha1.PhaseSucceeded, "")
	failed          = endedIn(v1alpha1.PhaseFailed, v1alpha1.ReasonExitCode)
	lost            = endedIn(v1alpha1.PhaseError, v1alpha1.ReasonPodLost)
	lostBeforeStart = Observation{Progress: Ended, Outcome: lost.Outcome, NeverStarted: true}
)

func endedIn(phase v1alpha1.Phase, reason string) Observation {
	state := v1alpha1.State{Phase: phase, Reason: reason, Message: "why"}
	return Observation{Progress: Ended, Outcome: v1alpha1.Outcome{State: state}}
}

func waiting(progress Progress, reason string, stuck bool) Observation {
	return Observation{Progress: progress, Wait: Wait{Reason: reason, Message: "waiting", Stuck: stuck}}
}

// execution drives Advance for one stage, as the reconciler would.
type execution struct {
	t      *testing.T
	in     Input
	status v1alpha1.ExecutionStatus
}

func beginExecution(t *testing.T, work string) *execution {
	t.Helper()
	var spec v1alpha1.StageSpec
	// Given a struct, the YAML library sets the first pointer of an inlined one, which here is `when`.
	data, _ := yaml.YAMLToJSON([]byte(work))
	if err := json.Unmarshal(data, &spec); err != nil {
		t.Fatal(err)
	}
	resolver, err := effective.NewResolver(&spec)
	if err != nil {
		t.Fatal(err)
	}
	resolved, endState := resolver.Resolve(nil, v1alpha1.AttemptHistory{})
	c := &execution{t: t, in: Input{Resolved: resolved, Now: epoch}}
	Begin(&c.status, epoch)
	if endState != nil {
		Skip(&c.status, *endState, c.in)
	}
	return c
}

// expectAt calls Advance a number of seconds after the start. want is the phase, the reason,
// ATTEMPT.LAUNCH and the actions.
func (c *execution) expectAt(second int, observation Observation, want string) {
	c.t.Helper()
	c.in.Now = epoch.Add(time.Duration(second) * time.Second)
	next := Advance(&c.status, observation, c.in)
	got := fmt.Sprintf("%s %s %d.%d", c.status.Phase, c.status.Reason, c.status.Attempt, c.status.Launch.Number)
	if next.Start {
		got += " start"
	}
	if next.Stop {
		got += " stop"
	}
	if !next.WakeAt.IsZero() {
		got += fmt.Sprint(" wake@", next.WakeAt.Sub(epoch).Seconds())
	}
	got = strings.Join(strings.Fields(got), " ")
	if got != want || c.status.Phase.Ended() != (c.status.FinishedAt != nil) {
		c.t.Fatalf("at %ds: got %s, want %s; %+v", second, got, want, c.status)
	}
}

func (c *execution) expectStatusContains(words string) {
	c.t.Helper()
	if encoded, _ := json.Marshal(c.status); !strings.Contains(string(encoded), words) {
		c.t.Errorf("%s lacks %s", encoded, words)
	}
}

func TestWhen(t *testing.T) {
	beginExecution(t, `when: true`).expectAt(0, notCreated, "Pending 1.0 start")
	beginExecution(t, `{when: 1 > 2, outputs: [{name: a, default: d}, {name: b}]}`).
		expectStatusContains(`"phase":"Skipped","reason":"ConditionFalse"`)
	beginExecution(t, `{when: false, outputs: [{name: a, default: d}, {name: b}]}`).
		expectStatusContains(`"outputs":{"a":"d"}`)
	beginExecution(t, `when: gone`).
		expectStatusContains(`"phase":"Error","reason":"ExpressionError","message":"when: gone is absent`)
}

func TestRetriesBackOffAndKeepOnlyTheLastOutputs(t *testing.T) {
	c, partial := beginExecution(t, `retry: {limit: 2}`), failed
	partial.Outputs = v1alpha1.Values{"a": {Raw: []byte("1")}}
	c.expectAt(0, running, "Running 1.0")
	c.expectAt(5, partial, "Running Backoff 2.1 wake@6")
	c.expectStatusContains("attempt 1: why; trying again in 1s")
	c.expectAt(5, notCreated, "Running Backoff 2.1 wake@6")
	c.expectAt(6, notCreated, "Running Backoff 2.1 start")
	c.expectAt(7, lost, "Running Backoff 3.2 wake@9")
	c.expectAt(9, running, "Running 3.2")
	partial.Outputs = v1alpha1.Values{"b": {Raw: []byte("2")}}
	c.expectAt(10, partial, "Failed ExitCode 3.2")
	c.expectStatusContains(`"outputs":{"b":2}`)
}

func TestRetryConditions(t *testing.T) {
	c := beginExecution(t, `retry: {limit: 5, when: "last.reason == 'PodLost' && attempt == size(attempts) + 1"}`)
	c.expectAt(0, lost, "Running Backoff 2.1 wake@1")
	c.expectAt(1, failed, "Failed ExitCode 2.1")

	beginExecution(t, `retry: {limit: 5}`).expectAt(0, succeeded, "Succeeded 1.0")
	c = beginExecution(t, `retry: {maxDuration: 1m}`)
	c.expectAt(0, running, "Running 1.0")
	c.expectAt(60, failed, "Failed ExitCode 1.0")

	beginExecution(t, `retry: {limit: 5, when: last.exitCode == 1}`).expectAt(0, lost, "Error PodLost 1.0")

	c = beginExecution(t, `retry: {limit: 5, when: params.gone}`)
	c.expectAt(0, lost, "Error ExpressionError 1.0")
	c.expectStatusContains("(after: why)")
}

func TestTheStatusStaysBounded(t *testing.T) {
	c, longFailure := beginExecution(t, `retry: {limit: -1, backoff: {factor: 1}}`), failed
	longFailure.Outcome.Message = strings.Repeat("x", 10_000)
	for i := range 50 {
		c.expectAt(i, longFailure, fmt.Sprintf("Running Backoff %d.%d wake@%[2]d", i+2, i+1))
	}
	kept := c.status.Attempts
	if len(kept) != maxAttemptsKept || max(len(kept[0].Message), len(c.status.Message)) > names.MaxMessageBytes {
		t.Errorf("%d attempts, with messages of %d and %d bytes",
			len(kept), len(kept[0].Message), len(c.status.Message))
	}
	Abort(&c.status, longFailure.Outcome.State, epoch)
	head := strings.Repeat("x", names.MaxMessageBytes/2-3)
	tail := strings.Repeat("x", names.MaxMessageBytes/2)
	c.expectStatusContains(`"phase":"Failed","reason":"ExitCode","message":"` + head + "..." + tail + `"`)
}

func TestALaunchThatNeverStartedUsesNoAttempt(t *testing.T) {
	c := beginExecution(t, `{}`)
	for i := range maxReplacements {
		c.expectAt(100, lostBeforeStart, fmt.Sprintf("Pending Backoff 1.%d wake@%d", i+1, 100+i))
	}
	c.expectAt(200, lostBeforeStart, "Error PodLost 1.10")
}

func TestEachAttemptHasItsOwnTimeout(t *testing.T) {
	c, later := beginExecution(t, `{timeout: "${{ attempt * 10 }}s", retry: {limit: 1}}`), running
	c.expectAt(0, running, "Running 1.0 wake@10")
	c.expectAt(10, running, "Running Stopping 1.0 stop")
	c.expectStatusContains(`"stop":{"phase":"Failed","reason":"TimedOut","message":"timed out after 10s"`)
	c.expectAt(12, endedIn(v1alpha1.PhaseFailed, v1alpha1.ReasonTimedOut), "Running Backoff 2.1 wake@13")
	c.expectAt(17, waiting(Blocked, v1alpha1.ReasonQuota, false), "Running Quota 2.1 wake@18")
	c.expectAt(900, waiting(Blocked, v1alpha1.ReasonQuota, false), "Running Quota 2.1 wake@915")
	later.TimeoutStart = epoch.Add(time.Second * 1000)
	c.expectAt(1000, later, "Running 2.1 wake@1020")
	later.TimeoutStart = epoch.Add(time.Second * 1005)
	c.expectAt(1005, later, "Running 2.1 wake@1020")
}

func TestTimeouts(t *testing.T) {
	beginExecution(t, `timeout: "${{ 0 }}s"`).expectAt(0, notCreated, "Error ExpressionError 1.0")
	beginExecution(t, `timeout: "${{ 'soon' }}"`).expectAt(0, notCreated, "Error ExpressionError 1.0")

	c, unscheduled := beginExecution(t, `{}`), waiting(Pending, v1alpha1.ReasonUnschedulable, false)
	c.in.DefaultTimeout, unscheduled.TimeoutStart = 30*time.Second, epoch
	c.expectAt(0, unscheduled, "Pending Unschedulable 1.0 wake@30")
	c.expectAt(30, unscheduled, "Pending Stopping 1.0 stop")
	c.expectStatusContains("timed out after 30s, waiting")
}

func TestAStuckLaunchIsWaitedForTenMinutes(t *testing.T) {
	c, pulling := beginExecution(t, `timeout: 1h`), waiting(Pending, v1alpha1.ReasonImagePull, true)
	pulling.TimeoutStart = epoch
	c.expectAt(10, pulling, "Pending ImagePull 1.0 wake@610")
	c.expectAt(300, Observation{Progress: Pending}, "Pending 1.0 wake@3600")
	c.expectAt(609, pulling, "Pending ImagePull 1.0 wake@610")
	c.expectAt(610, pulling, "Pending Stopping 1.0 stop")
	c.expectStatusContains(`"phase":"Error","reason":"ImagePull","message":"gave up after ten minutes of waiting"`)

	c, blocked := beginExecution(t, `{}`), waiting(Blocked, v1alpha1.ReasonCreateBlocked, true)
	c.expectAt(0, blocked, "Pending CreateBlocked 1.0 wake@0.5")
	c.expectAt(600, blocked, "Error CreateBlocked 1.0")
}

func TestCancellingStopsTheLaunchAndTheRetries(t *testing.T) {
	cancelled := endedIn(v1alpha1.PhaseCancelled, v1alpha1.ReasonDeleted)
	c := beginExecution(t, `retry: {limit: 5}`)
	c.expectAt(0, failed, "Running Backoff 2.1 wake@1")
	c.in.Cancel = &cancelled.Outcome.State
	c.expectAt(0, notCreated, "Cancelled Deleted 2.1")

	c, stopping := beginExecution(t, `retry: {limit: 5}`), running
	c.in.Cancel, stopping.RecheckAt = &cancelled.Outcome.State, epoch.Add(time.Minute)
	c.expectAt(0, stopping, "Running Stopping 1.0 stop wake@60")
	c.expectAt(1, lostBeforeStart, "Error PodLost 1.0")
}

func TestTheFirstReasonToStopHolds(t *testing.T) {
	c, fatal := beginExecution(t, `timeout: 10s`), running
	fatal.FatalState = &lost.Outcome.State
	c.expectAt(5, fatal, "Running Stopping 1.0 stop")
	c.expectAt(20, running, "Running Stopping 1.0 stop")
	c.expectStatusContains(
		`"stop":{"phase":"Error","reason":"PodLost","message":"why","at":"2030-01-01T00:00:05.000000Z"}`)
}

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

	nothing   = Observation{}
	running   = Observation{Progress: Running, Name: "pod", TimeoutStart: epoch}
	succeeded = over(v1alpha1.PhaseSucceeded, "")
	failed    = over(v1alpha1.PhaseFailed, v1alpha1.ReasonExitCode)
	lost      = over(v1alpha1.PhaseError, v1alpha1.ReasonPodLost)
	untouched = Observation{Progress: Ended, Outcome: lost.Outcome, NeverStarted: true}
)

func over(phase v1alpha1.Phase, reason string) Observation {
	return Observation{Progress: Ended, Outcome: v1alpha1.Outcome{State: v1alpha1.State{Phase: phase, Reason: reason, Message: "why"}}}
}

func waiting(progress Progress, reason string, stuck bool) Observation {
	return Observation{Progress: progress, Wait: Wait{Reason: reason, Message: "waiting", Stuck: stuck}}
}

// course is an execution, driven as a reconciler would.
type course struct {
	t      *testing.T
	in     Input
	record v1alpha1.ExecutionStatus
}

func begin(t *testing.T, work string) *course {
	t.Helper()
	var spec v1alpha1.StageSpec
	// Given a struct, the YAML library sets the first pointer of an inlined one, which here is `when`.
	data, _ := yaml.YAMLToJSON([]byte(work))
	if err := json.Unmarshal(data, &spec); err != nil {
		t.Fatal(err)
	}
	source, err := effective.NewResolver(&spec)
	if err != nil {
		t.Fatal(err)
	}
	resolved, halt := source.Resolve(nil, v1alpha1.AttemptHistory{})
	c := &course{t: t, in: Input{Resolved: resolved, Now: epoch}}
	if Begin(&c.record, epoch); halt != nil {
		Skip(&c.record, *halt, c.in)
	}
	return c
}

// at shows the execution an observation at a second of its life. want is its phase, reason,
// attempt.launch, and what is to be done next.
func (c *course) at(second int, seen Observation, want string) {
	c.t.Helper()
	c.in.Now = epoch.Add(time.Duration(second) * time.Second)
	next := Advance(&c.record, seen, c.in)
	got := fmt.Sprintf("%s %s %d.%d", c.record.Phase, c.record.Reason, c.record.Attempt, c.record.Launch.Number)
	if next.Start {
		got += " start"
	}
	if next.Stop {
		got += " stop"
	}
	if !next.WakeAt.IsZero() {
		got += fmt.Sprint(" wake@", next.WakeAt.Sub(epoch).Seconds())
	}
	if got = strings.Join(strings.Fields(got), " "); got != want || c.record.Phase.Ended() != (c.record.FinishedAt != nil) {
		c.t.Fatalf("at %ds: got %s, want %s; %+v", second, got, want, c.record)
	}
}

func (c *course) says(words string) {
	c.t.Helper()
	if status, _ := json.Marshal(c.record); !strings.Contains(string(status), words) {
		c.t.Errorf("%s lacks %s", status, words)
	}
}

func TestWhen(t *testing.T) {
	begin(t, `when: true`).at(0, nothing, "Pending 1.0 start")
	begin(t, `{when: 1 > 2, outputs: [{name: a, default: d}, {name: b}]}`).says(`"phase":"Skipped","reason":"ConditionFalse"`)
	begin(t, `{when: false, outputs: [{name: a, default: d}, {name: b}]}`).says(`"outputs":{"a":"d"}`)
	begin(t, `when: gone`).says(`"phase":"Error","reason":"ExpressionError","message":"when: gone is absent`)
}

func TestRetriesBackOffAndKeepOnlyTheLastOutputs(t *testing.T) {
	c, partial := begin(t, `retry: {limit: 2}`), failed
	partial.Outputs = v1alpha1.Values{"a": {Raw: []byte("1")}}
	c.at(0, running, "Running 1.0")
	c.at(5, partial, "Running Backoff 2.1 wake@6")
	c.says("attempt 1: why; trying again in 1s")
	c.at(5, nothing, "Running Backoff 2.1 wake@6")
	c.at(6, nothing, "Running Backoff 2.1 start")
	c.at(7, lost, "Running Backoff 3.2 wake@9")
	c.at(9, running, "Running 3.2")
	partial.Outputs = v1alpha1.Values{"b": {Raw: []byte("2")}}
	c.at(10, partial, "Failed ExitCode 3.2")
	c.says(`"outputs":{"b":2}`)
}

func TestRetryConditions(t *testing.T) {
	c := begin(t, `retry: {limit: 5, when: "last.reason == 'PodLost' && attempt == size(attempts) + 1"}`)
	c.at(0, lost, "Running Backoff 2.1 wake@1")
	c.at(1, failed, "Failed ExitCode 2.1")

	begin(t, `retry: {limit: 5}`).at(0, succeeded, "Succeeded 1.0")
	c = begin(t, `retry: {maxDuration: 1m}`)
	c.at(0, running, "Running 1.0")
	c.at(60, failed, "Failed ExitCode 1.0")

	begin(t, `retry: {limit: 5, when: last.exitCode == 1}`).at(0, lost, "Error PodLost 1.0")

	c = begin(t, `retry: {limit: 5, when: params.gone}`)
	c.at(0, lost, "Error ExpressionError 1.0")
	c.says("(after: why)")
}

func TestTheRecordStaysBounded(t *testing.T) {
	c, wordy := begin(t, `retry: {limit: -1, backoff: {factor: 1}}`), failed
	wordy.Outcome.Message = strings.Repeat("x", 10_000)
	for i := range 50 {
		c.at(i, wordy, fmt.Sprintf("Running Backoff %d.%d wake@%[2]d", i+2, i+1))
	}
	if kept := c.record.Attempts; len(kept) != maxAttemptsKept || max(len(kept[0].Message), len(c.record.Message)) > names.MaxMessageBytes {
		t.Errorf("%d attempts, with messages of %d and %d bytes", len(kept), len(kept[0].Message), len(c.record.Message))
	}
	Abort(&c.record, wordy.Outcome.State, epoch)
	c.says(`"phase":"Failed","reason":"ExitCode","message":"` + strings.Repeat("x", names.MaxMessageBytes/2-3) + "..." + strings.Repeat("x", names.MaxMessageBytes/2) + `"`)
}

func TestALaunchThatNeverStartedUsesNoAttempt(t *testing.T) {
	c := begin(t, `{}`)
	for i := range maxReplacements {
		c.at(100, untouched, fmt.Sprintf("Pending Backoff 1.%d wake@%d", i+1, 100+i))
	}
	c.at(200, untouched, "Error PodLost 1.10")
}

func TestEachAttemptHasItsOwnTimeout(t *testing.T) {
	c, later := begin(t, `{timeout: "${{ attempt * 10 }}s", retry: {limit: 1}}`), running
	c.at(0, running, "Running 1.0 wake@10")
	c.at(10, running, "Running Stopping 1.0 stop")
	c.says(`"stop":{"phase":"Failed","reason":"TimedOut","message":"timed out after 10s"`)
	c.at(12, over(v1alpha1.PhaseFailed, v1alpha1.ReasonTimedOut), "Running Backoff 2.1 wake@13")
	c.at(17, waiting(Blocked, v1alpha1.ReasonQuota, false), "Running Quota 2.1 wake@18")
	c.at(900, waiting(Blocked, v1alpha1.ReasonQuota, false), "Running Quota 2.1 wake@915")
	later.TimeoutStart = epoch.Add(time.Second * 1000)
	c.at(1000, later, "Running 2.1 wake@1020")
	later.TimeoutStart = epoch.Add(time.Second * 1005)
	c.at(1005, later, "Running 2.1 wake@1020")
}

func TestTimeouts(t *testing.T) {
	begin(t, `timeout: "${{ 0 }}s"`).at(0, nothing, "Error ExpressionError 1.0")
	begin(t, `timeout: "${{ 'soon' }}"`).at(0, nothing, "Error ExpressionError 1.0")

	c, unscheduled := begin(t, `{}`), waiting(Pending, v1alpha1.ReasonUnschedulable, false)
	c.in.DefaultTimeout, unscheduled.TimeoutStart = 30*time.Second, epoch
	c.at(0, unscheduled, "Pending Unschedulable 1.0 wake@30")
	c.at(30, unscheduled, "Pending Stopping 1.0 stop")
	c.says("timed out after 30s, waiting")
}

func TestAStuckLaunchIsWaitedForTenMinutes(t *testing.T) {
	c, pulling := begin(t, `timeout: 1h`), waiting(Pending, v1alpha1.ReasonImagePull, true)
	pulling.TimeoutStart = epoch
	c.at(10, pulling, "Pending ImagePull 1.0 wake@610")
	c.at(300, Observation{Progress: Pending}, "Pending 1.0 wake@3600")
	c.at(609, pulling, "Pending ImagePull 1.0 wake@610")
	c.at(610, pulling, "Pending Stopping 1.0 stop")
	c.says(`"phase":"Error","reason":"ImagePull","message":"gave up after ten minutes of waiting"`)

	c, blocked := begin(t, `{}`), waiting(Blocked, v1alpha1.ReasonCreateBlocked, true)
	c.at(0, blocked, "Pending CreateBlocked 1.0 wake@0.5")
	c.at(600, blocked, "Error CreateBlocked 1.0")
}

func TestCancellingStopsTheLaunchAndTheRetries(t *testing.T) {
	cancelled := over(v1alpha1.PhaseCancelled, v1alpha1.ReasonDeleted)
	c := begin(t, `retry: {limit: 5}`)
	c.at(0, failed, "Running Backoff 2.1 wake@1")
	c.in.Cancel = &cancelled.Outcome.State
	c.at(0, nothing, "Cancelled Deleted 2.1")

	c, stopping := begin(t, `retry: {limit: 5}`), running
	c.in.Cancel, stopping.RecheckAt = &cancelled.Outcome.State, epoch.Add(time.Minute)
	c.at(0, stopping, "Running Stopping 1.0 stop wake@60")
	c.at(1, untouched, "Error PodLost 1.0")
}

func TestTheFirstReasonToStopHolds(t *testing.T) {
	c, doomed := begin(t, `timeout: 10s`), running
	doomed.FatalState = &lost.Outcome.State
	c.at(5, doomed, "Running Stopping 1.0 stop")
	c.at(20, running, "Running Stopping 1.0 stop")
	c.says(`"stop":{"phase":"Error","reason":"PodLost","message":"why","at":"2030-01-01T00:00:05.000000Z"}`)
}

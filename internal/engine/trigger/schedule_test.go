package trigger

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const byParity = `concurrencyKey: "${{ params.minute % 2 }}"`

func TestSlots(t *testing.T) {
	for _, c := range []struct{ name, fields, deadline, script, made, event string }{
		{
			"each slot once",
			"",
			"",
			"59s 1m 1m 1m30s 2m",
			"[1 2]",
			"RunStarted trigger tick: started run w-tick-20270104-0001-",
		},
		{
			"an outage",
			"",
			"",
			"5m30s",
			"[5]",
			"SlotMissed trigger tick: no run for slots from 2027-01-04T00:01:00Z to 2027-01-04T00:04:00Z",
		},
		{"an outage, with a deadline", "", "3m", "5m30s", "[3 4 5]", "startingDeadline of 3m has passed"},
		{"a short deadline", "", "10s", "1m10s 2m9s", "[2]", "no run for the slot 2027-01-04T00:01:00Z"},
		{"suspended", "", "1h", "1m suspend 1m30s 3m resume 4m30s 5m", "[1 5]", ""},
		{"an edit", "", "1h", "edit 4m30s 5m 6m", "[1 6]", ""},
		{"the clock is set back", "", "1h", "2m 10s 1m suspend 1m resume 1m 2m 3m", "[1 2 3]", ""},
		{"when", "when: params.minute != 2", "", "1m 2m 3m", "[1 3]", "SlotSkipped"},
		{"a when that fails", "when: 1 / (params.minute - 1) > 0", "", "1m 2m", "[2]", "when: "},
		{"a value not allowed", `params: {size: "${{ run.name }}"}`, "", "1m", "[]", "params.size"},
		{"a bad label", `run: {labels: {at: "${{ run.scheduledAt }}"}}`, "", "1m", "[]", "run.labels"},

		{
			"Forbid",
			"concurrency: Forbid",
			"",
			"1m 2m 3m end 3m30s",
			"[1 3]",
			"the slot 2027-01-04T00:02:00Z waits for run w-tick-",
		},
		{"Forbid, with a deadline", "concurrency: Forbid", "90s", "1m 2m 3m 4m end 4m end 4m", "[1 3 4]", "SlotMissed"},
		{"Forbid, by key", "concurrency: Forbid, " + byParity, "", "1m 2m 3m", "[1 2]", "SlotWaiting"},
		{"Queue", "concurrency: Queue", "", "3m end 3m end 3m", "[1 2 3]", "SlotWaiting"},
		{
			"Queue keeps a place",
			"concurrency: Queue",
			"10s",
			"1m 2m 4m end 4m end 4m",
			"[1 2 4]",
			"no run for the slot 2027-01-04T00:03:00Z",
		},
		{"Queue, by key", "concurrency: Queue, " + byParity, "", "4m end 4m", "[1 2 3 4]", ""},
		{
			"Queue, suspended",
			"concurrency: Queue",
			"",
			"3m suspend 3m end resume 3m 4m",
			"[1 4]",
			"the trigger is suspended",
		},
		{
			"Replace",
			"concurrency: Replace",
			"",
			"1m 2m",
			"[1 2]",
			"RunReplaced trigger tick: cancelled run w-tick-20270104-0001-",
		},
		{
			"Replace, after an outage",
			"concurrency: Replace, " + byParity,
			"1h",
			"5m",
			"[4 5]",
			"a later slot replaces it",
		},
	} {
		f := newFixture(t, c.fields, c.deadline)
		f.runScript(c.script)
		if events := strings.Join(f.events, "\n"); fmt.Sprint(f.made) != c.made || !strings.Contains(events, c.event) {
			t.Errorf("%s: made %v, want %s and a event of %q among:\n%s", c.name, f.made, c.made, c.event, events)
		}
	}
}

func TestCatchingUpIsBounded(t *testing.T) {
	const tenYears = 10 * 365 * 24 * 60
	f := newFixture(t, "concurrency: Queue", "")
	f.at(fmt.Sprint(tenYears, "m"))
	if !slices.Equal(f.made, []int{tenYears - MaxPending + 1}) ||
		len(f.status().Waiting) != MaxPending-1 ||
		!strings.Contains(f.events[0], "only the latest 100") {
		t.Errorf("made %v, with %d waiting and the events %q", f.made, len(f.status().Waiting), f.events)
	}
}

func TestItWakesForTheNextSlotOrDeadline(t *testing.T) {
	f := newFixture(t, "concurrency: Forbid", "20s")
	for _, step := range [][2]string{{"1m", "2m0s"}, {"2m", "2m20s"}, {"2m20s", "3m0s"}} {
		if got := f.at(step[0]).RequeueAt.Sub(epoch).String(); got != step[1] {
			t.Errorf("at %s: wakes at %s, want %s", step[0], got, step[1])
		}
	}
}

func TestTheRun(t *testing.T) {
	f := newFixture(t, `
      params: {minute: 9007199254740993, text: "$${{ x }} ${{ run.labels.day }} ${{ run.scheduledAt }}"},
      run: {serviceAccountName: robot, priority: 7,
      labels: {day: "${{ strftime(run.scheduledAt, '%Y%m%d') }}"}, annotations: {a: b}}`, "")
	f.at("1m5s")
	run := f.Runs[0]
	got, _ := json.Marshal([]any{run.Spec, run.Labels, run.Annotations})
	const want = `[{"workflowRef":{"name":"w"},` +
		`"params":{"minute":9007199254740993,"text":"${{ x }} 20270104 2027-01-04T00:01:00Z"},` +
		`"scheduledAt":"2027-01-04T00:01:00Z","serviceAccountName":"robot","priority":7},` +
		`{"day":"20270104","windlass.dev/trigger":"tick","windlass.dev/workflow":"w"},{"a":"b"}]`
	if string(got) != want || !metav1.IsControlledBy(run, f.Workflow) {
		t.Errorf("got %s, owned by %v\nwant %s", got, run.OwnerReferences, want)
	}
}

func TestLongNames(t *testing.T) {
	f := newFixture(t, "", "")
	f.Workflow.Name = strings.Repeat("w.", 126) + "w"
	f.Trigger.Name = strings.Repeat("t", 63)
	f.runScript("30s 1m 2m")
	if len(f.Runs) != 2 || f.Runs[0].Name == f.Runs[1].Name || len(f.Runs[0].Name) > 63 {
		t.Errorf("made %v, with the events %q", f.made, f.events)
	}
}

func TestRunsOverHistoryLimits(t *testing.T) {
	f := newFixture(t, "history: {failed: 1}", "1h")
	f.at("9m")
	f.end(v1alpha1.PhaseSucceeded, f.Runs[:5]...)
	f.end(v1alpha1.PhaseFailed, f.Runs[5])
	f.end(v1alpha1.PhaseCancelled, f.Runs[6:8]...)
	f.Runs[5].Spec.Rerun = &v1alpha1.Rerun{Count: 1}
	f.Now = f.Now.Add(time.Second)
	f.end(v1alpha1.PhaseSucceeded, f.Runs[0])

	var got []int
	for _, run := range RunsOverHistoryLimits(f.Trigger.History, &f.Workflow.Status, f.Runs, f.Now) {
		got = append(got, minute(run))
	}
	if want := []int{7, 3, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHistoryLimitsKeepRestoredRunsOfUnknownOutcome(t *testing.T) {
	f := newFixture(t, "history: {failed: 1}", "1h")
	f.at("4m")
	f.end(v1alpha1.PhaseFailed, f.Runs[0])
	f.Now = f.Now.Add(time.Second)
	f.end(v1alpha1.PhaseError, f.Runs[1:]...)
	for _, run := range f.Runs[1:] {
		run.Annotations = map[string]string{v1alpha1.AnnotationStartedAs: run.Name + "/original"}
		run.Status.Reason = v1alpha1.ReasonRestored
	}

	if got := RunsOverHistoryLimits(f.Trigger.History, &f.Workflow.Status, f.Runs, f.Now); len(got) != 0 {
		t.Errorf("%d runs go straight after the restore", len(got))
	}
	later := f.Now.Add(backup.GracePeriod)
	if got := RunsOverHistoryLimits(f.Trigger.History, &f.Workflow.Status, f.Runs, later); len(got) != len(f.Runs)-1 {
		t.Errorf("%d of %d runs go after the grace period, want all but one", len(got), len(f.Runs))
	}
}

// Reconciles fail halfway, creations are refused, and runs are deleted as early as is allowed.
func TestNoSlotStartsTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := rapid.SampledFrom([]string{"Allow", "Forbid", "Replace", "Queue"}).Draw(t, "policy")
		deadline := rapid.SampledFrom([]string{"", "90s", "24h"}).Draw(t, "deadline")
		key := rapid.SampledFrom([]string{"", byParity}).Draw(t, "key")
		f := newFixture(t, "history: {succeeded: 0}, concurrency: "+policy+", "+key, deadline)
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) {
				if f.Now.Sub(epoch) < 90*time.Minute { // the bound on catching up stays out of reach
					f.Now = f.Now.Add(time.Duration(rapid.IntRange(1, 200).Draw(t, "seconds")) * time.Second)
				}
			},
			"reconcile": func(t *rapid.T) {
				f.reconcile()
				stored := f.status()
				again := f.decide()
				if len(again.Starts)+len(again.Events) > 0 || !equality.Semantic.DeepEqual(again.Status, stored) {
					t.Fatalf("a second look turns %+v into %+v", stored, again)
				}
			},
			"fail": func(t *rapid.T) {
				decision := f.decide()
				done := rapid.IntRange(0, len(decision.Starts)).Draw(t, "done")
				f.applyDecision(decision, decision.Starts[:done])
				if done < len(decision.Starts) && rapid.Bool().Draw(t, "refused") {
					decision.RecordStartFailed(decision.Starts[done], f.Now, "no")
					f.store(decision)
				}
			},
			"end": func(t *rapid.T) {
				if active := f.active(); len(active) > 0 {
					f.end(v1alpha1.PhaseSucceeded, active[rapid.IntRange(0, len(active)-1).Draw(t, "run")])
				}
				surplus := RunsOverHistoryLimits(f.Trigger.History, &f.Workflow.Status, f.Runs, f.Now)
				f.Runs = slices.DeleteFunc(f.Runs, func(run *v1alpha1.WorkflowRun) bool {
					return slices.Contains(surplus, run)
				})
			},
			"": func(*rapid.T) { f.checkInvariants() },
		})
		for f.reconcile(); len(f.status().Waiting) > 0; f.reconcile() {
			f.end(v1alpha1.PhaseSucceeded, f.active()...)
		}
		f.checkInvariants()
		lossless := policy != "Replace" && deadline == "24h" || policy == "Queue" && deadline == ""
		if slots := int(f.Now.Sub(epoch).Minutes()); lossless && len(f.made) != slots {
			t.Fatalf("made %v for %d slots", f.made, slots)
		}
	})
}

func (f *fixture) checkInvariants() {
	last := map[int]int{}
	for _, slot := range f.made {
		group := 0
		if f.Trigger.ConcurrencyKey != "" {
			group = slot % 2
		}
		if slot <= last[group] || float64(slot) > f.Now.Sub(epoch).Minutes() {
			f.t.Fatalf("slot %d is repeated, out of order or early in %v", slot, f.made)
		}
		last[group] = slot
	}
	busy := map[string]bool{}
	for _, run := range f.active() {
		if run.Spec.Cancel != "" || f.Trigger.Concurrency == v1alpha1.ConcurrencyAllow {
			continue
		}
		if busy[concurrencyKey(run)] {
			f.t.Fatalf("slot %d runs beside another", minute(run))
		}
		busy[concurrencyKey(run)] = true
	}
}

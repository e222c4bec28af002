package trigger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

var epoch = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// fixture is a cluster with one trigger, whose slots fall each minute. A slot is known by its minute
// from the epoch.
type fixture struct {
	t rapid.TB
	Input
	// made lists every slot that has had a run, and events holds every recorded event.
	made   []int
	events []string
}

// newFixture has its trigger first seen at second 30.
func newFixture(t rapid.TB, fields, deadline string) *fixture {
	text := fmt.Sprintf(`
metadata: {namespace: ns, name: w, uid: u}
spec:
  params:
    - {name: minute, type: integer, default: "${{ run.scheduledAt.getMinutes() }}"}
    - {name: text, default: ""}
    - {name: size, default: s, enum: [s, m]}
  triggers: [{name: tick, cron: {schedules: ["* * * * *"], startingDeadline: %q}, %s}]`, deadline, fields)
	w := &fixture{t: t}
	if err := yaml.UnmarshalStrict([]byte(text), &w.Workflow); err != nil {
		t.Fatal(err)
	}
	w.Trigger = &w.Workflow.Spec.Triggers[0]
	w.at("30s")
	return w
}

func minute(run *v1alpha1.WorkflowRun) int { return int(run.Spec.ScheduledAt.Sub(epoch).Minutes()) }

func (w *fixture) status() v1alpha1.TriggerStatus { return w.Workflow.Status.Triggers[0] }

func (w *fixture) decide() *Decision {
	decision, err := Decide(w.Input)
	if err != nil {
		w.t.Fatal(err)
	}
	return decision
}

func (w *fixture) carryOut(decision *Decision, starts []Start) {
	for _, start := range starts {
		for _, old := range start.Replaces {
			old.Spec.Cancel = v1alpha1.CancelStop
		}
		w.Runs, w.made = append(w.Runs, start.Run), append(w.made, minute(start.Run))
		decision.RecordStarted(start)
	}
}

func (w *fixture) store(decision *Decision) {
	w.Workflow.Status.Triggers = []v1alpha1.TriggerStatus{decision.Status}
	for _, event := range decision.Events {
		w.events = append(w.events, event.Reason+" "+event.Message)
	}
}

func (w *fixture) reconcile() *Decision {
	decision := w.decide()
	w.carryOut(decision, decision.Starts)
	w.store(decision)
	return decision
}

func (w *fixture) at(sinceEpoch string) *Decision {
	since, err := time.ParseDuration(sinceEpoch)
	if err != nil {
		w.t.Fatal(err)
	}
	w.Now = epoch.Add(since)
	return w.reconcile()
}

func (w *fixture) active() []*v1alpha1.WorkflowRun {
	return slices.DeleteFunc(slices.Clone(w.Runs), (*v1alpha1.WorkflowRun).IsFinished)
}

func (w *fixture) end(phase v1alpha1.Phase, runs ...*v1alpha1.WorkflowRun) {
	for _, run := range runs {
		run.Status.Phase, run.Status.FinishedAt = phase, &metav1.Time{Time: w.Now}
	}
}

// play follows a script: a time to look at the trigger, or a word for something that happens before the next look.
func (w *fixture) play(script string) {
	for step := range strings.FieldsSeq(script) {
		switch step {
		case "end":
			w.end(v1alpha1.PhaseSucceeded, w.active()...)
		case "suspend", "resume":
			w.Trigger.Suspend = step == "suspend"
		case "edit":
			w.Trigger.Cron.Schedules = []string{"*/2 * * * *"}
		default:
			w.at(step)
		}
	}
}

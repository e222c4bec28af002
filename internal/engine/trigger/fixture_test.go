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
	f := &fixture{t: t}
	if err := yaml.UnmarshalStrict([]byte(text), &f.Workflow); err != nil {
		t.Fatal(err)
	}
	f.Trigger = &f.Workflow.Spec.Triggers[0]
	f.at("30s")
	return f
}

func minute(run *v1alpha1.WorkflowRun) int { return int(run.Spec.ScheduledAt.Sub(epoch).Minutes()) }

func (f *fixture) status() v1alpha1.TriggerStatus { return f.Workflow.Status.Triggers[0] }

func (f *fixture) decide() *Decision {
	decision, err := Decide(f.Input)
	if err != nil {
		f.t.Fatal(err)
	}
	return decision
}

func (f *fixture) applyDecision(decision *Decision, starts []Start) {
	for _, start := range starts {
		for _, old := range start.Replaces {
			old.Spec.Cancel = v1alpha1.CancelStop
		}
		f.Runs, f.made = append(f.Runs, start.Run), append(f.made, minute(start.Run))
		decision.RecordStarted(start)
	}
}

func (f *fixture) store(decision *Decision) {
	f.Workflow.Status.Triggers = []v1alpha1.TriggerStatus{decision.Status}
	for _, event := range decision.Events {
		f.events = append(f.events, event.Reason+" "+event.Message)
	}
}

func (f *fixture) reconcile() *Decision {
	decision := f.decide()
	f.applyDecision(decision, decision.Starts)
	f.store(decision)
	return decision
}

func (f *fixture) at(sinceEpoch string) *Decision {
	since, err := time.ParseDuration(sinceEpoch)
	if err != nil {
		f.t.Fatal(err)
	}
	f.Now = epoch.Add(since)
	return f.reconcile()
}

func (f *fixture) active() []*v1alpha1.WorkflowRun {
	return slices.DeleteFunc(slices.Clone(f.Runs), (*v1alpha1.WorkflowRun).IsFinished)
}

func (f *fixture) end(phase v1alpha1.Phase, runs ...*v1alpha1.WorkflowRun) {
	for _, run := range runs {
		run.Status.Phase, run.Status.FinishedAt = phase, &metav1.Time{Time: f.Now}
	}
}

// runScript follows a script: a time to look at the trigger, or a word for something that happens before the next look.
func (f *fixture) runScript(script string) {
	for step := range strings.FieldsSeq(script) {
		switch step {
		case "end":
			f.end(v1alpha1.PhaseSucceeded, f.active()...)
		case "suspend", "resume":
			f.Trigger.Suspend = step == "suspend"
		case "edit":
			f.Trigger.Cron.Schedules = []string{"*/2 * * * *"}
		default:
			f.at(step)
		}
	}
}

package dag

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr/memorystore"
)

// These tests check single decisions. test/model checks whole runs against a model.

func decode[T any](g Gomega, text string) (value T) {
	data, err := yaml.YAMLToJSON([]byte(text))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(data, &value)).To(Succeed())
	return value
}

// input returns the Input for a run of a workflow, with a Stage for each of the statuses.
func input(g Gomega, workflow, statuses string) Input {
	definitions := compile.Definitions{Workflow: decode[*v1alpha1.WorkflowSpec](g, workflow)}
	program, errs := compile.Workflow(definitions, field.NewPath("spec"))
	g.Expect(errs).To(BeEmpty())
	known, start := decode[map[string]v1alpha1.StageStatus](g, statuses), time.Unix(0, 0)
	return Input{
		Plan:      program.Plan(v1alpha1.TemplateRef{}),
		Run:       &v1alpha1.RunVariables{Name: "run"},
		StartedAt: start,
		Now:       start.Add(time.Minute),
		Stage: func(name string) *v1alpha1.Stage {
			if status, found := known[name]; found {
				return &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: status}
			}
			return nil
		},
	}
}

const diamond = `stages: [{name: a, sleep: 1s}, {name: b, sleep: 1s}, {name: c, needs: [a, b], sleep: 1s}]`

func TestANestedWorkflowCanOnlyTurnLogArchivingOff(t *testing.T) {
	g := NewWithT(t)
	for _, test := range []struct {
		own          string
		around, want bool
	}{{"", true, true}, {"archiveLogs: false", true, false}, {"archiveLogs: true", false, false}} {
		in := input(g, diamond+"\n"+test.own, "{}")
		in.Inherited.ArchiveLogs = test.around
		g.Expect(in.ApplyPlanSettings("uid")).To(Succeed())
		g.Expect(Decide(in).Start).To(HaveEach(HaveField("Spec.Origin.ArchiveLogs", test.want)))
	}
}

func TestTheRunSaysWhy(t *testing.T) {
	for name, test := range map[string]struct {
		statuses string
		controls v1alpha1.RunControls
		want     string
	}{
		"a failure before an error": {
			statuses: `{a: {phase: Error, message: lost}, b: {phase: Failed, message: exit code 2}}`,
			want:     "Failed StageFailed stage b failed: exit code 2",
		},
		"several errors": {
			statuses: `{a: {phase: Error, message: lost}, b: {phase: Error, message: no image}}`,
			want:     "Error StageError stage a (and 1 more) ended in error: lost",
		},
		"a wait that is not routine": {
			statuses: `{a: {phase: Pending, reason: Parallelism, message: no slot}, ` +
				`b: {phase: Pending, reason: Quota, message: no quota}}`,
			want: "Running Quota stage b: no quota",
		},
		"Terminate while no Stage is up": {
			statuses: `{a: {phase: Succeeded}, b: {phase: Succeeded}}`,
			controls: v1alpha1.RunControls{Cancel: v1alpha1.CancelTerminate},
			want:     "Cancelled Cancelled the run was cancelled",
		},
		"Terminate after the last stage": {
			statuses: `{a: {phase: Succeeded}, b: {phase: Succeeded}, c: {phase: Succeeded}}`,
			controls: v1alpha1.RunControls{Cancel: v1alpha1.CancelTerminate},
			want:     "Succeeded  ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			in := input(g, diamond, test.statuses)
			in.Controls = test.controls
			state := Decide(in).State
			g.Expect(fmt.Sprintf("%s %s %s", state.Phase, state.Reason, state.Message)).To(Equal(test.want))
		})
	}
}

func TestAStageIsNotResumedToBeCancelled(t *testing.T) {
	g := NewWithT(t)
	in := input(g, `stages: [{name: a, sleep: 1s}]`, `{}`)
	in.Controls = v1alpha1.RunControls{Suspend: true, Cancel: v1alpha1.CancelStop}
	in.Stage = func(string) *v1alpha1.Stage {
		return &v1alpha1.Stage{Spec: v1alpha1.StageSpec{RunControls: v1alpha1.RunControls{Suspend: true}}}
	}
	g.Expect(Decide(in).ControlUpdates).To(ConsistOf(HaveField("RunControls", in.Controls)))
}

func TestAStageThatIsGoneIsNotMadeAgain(t *testing.T) {
	g := NewWithT(t)
	in := input(g, diamond, `{b: {phase: Succeeded}}`)
	in.Recorded = decode[[]v1alpha1.StageSummary](g, `[{name: a, phase: Running}]`)
	decision := Decide(in)
	g.Expect(decision.Start).To(BeEmpty())
	g.Expect(decision.Absent).To(ConsistOf("a"))
	g.Expect(decision.Stages[0].Reason).To(Equal(v1alpha1.ReasonDeleted))
	g.Expect(decision.Stages[2].Message).To(Equal("it needs a, which is Error"))
}

const reader = `
stages:
  - {name: a, container: {image: i, script: "true"}, outputs: [{name: read}, {name: unread}]}
  - {name: b, container: {image: i, args: ["${{ stages.a.outputs.read }}"]}}
outputs: [{name: result, value: "${{ stages.a.outputs.unread }}"}]`

func TestAStageCarriesOnlyWhatItReads(t *testing.T) {
	g := NewWithT(t)
	large := strings.Repeat("x", 512<<10)
	starts := Decide(input(g, reader, `a: {phase: Succeeded, outputs: {read: small, unread: `+large+`}}`)).Start
	g.Expect(starts).To(HaveLen(1))
	g.Expect(starts[0].Spec.Scope.Stages["a"].Outputs).To(And(HaveLen(1), HaveKey("read")))
	g.Expect(starts[0].Spec.Scope.Run).To(BeNil())

	in, store := input(g, reader, `a: {phase: Succeeded, outputs: {read: `+large+`}}`), &memorystore.Store{}
	in.ValueStore = store
	g.Expect(Decide(in).Start[0].Spec.Scope.Stages["a"].Outputs["read"].Value.Ref()).
		To(HaveField("Size", int64(len(large))))
	g.Expect(store.Saved).To(HaveLen(1))
}

func TestAnAbsentOutputIsAnErrorUnlessThereAreTargets(t *testing.T) {
	g := NewWithT(t)
	in := input(g, reader, `{a: {phase: Succeeded}, b: {phase: Succeeded}}`)
	g.Expect(Decide(in).State).To(And(
		HaveField("Phase", v1alpha1.PhaseError),
		HaveField("Message", ContainSubstring("unread")),
	))
	in.Targets = []string{"b"}
	g.Expect(Decide(in).State.Phase).To(Equal(v1alpha1.PhaseSucceeded))
}

func TestFinallyIsToldOfTheFailuresThatCount(t *testing.T) {
	g := NewWithT(t)
	starts := Decide(input(g, `
stages: [{name: a, sleep: 1s, allowFailure: true}, {name: b, sleep: 1s}]
finally: [{name: report, container: {image: i, args: ["${{ run.failures }}"]}}]`,
		`{a: {phase: Failed}, b: {phase: Error, message: lost}}`)).Start
	g.Expect(starts).To(HaveLen(1))
	g.Expect(starts[0].Spec.Scope.Run.Ending.Failures).
		To(ConsistOf(v1alpha1.StageFailure{Stage: "b", Phase: v1alpha1.PhaseError, Message: "lost"}))
}

func TestALongSummaryKeepsFailuresAndThenRunningStages(t *testing.T) {
	g := NewWithT(t)
	var stages []v1alpha1.StageSummary
	add := func(count int, state v1alpha1.State) {
		for range count {
			stages = append(stages, v1alpha1.StageSummary{Name: fmt.Sprint(len(stages)), State: state})
		}
	}
	add(maxSummarized, succeeded)
	var status v1alpha1.WorkflowRunStatus
	Summarize(&status, stages)
	g.Expect(status.Stages).To(Equal(stages))

	add(100, pending.State)
	add(maxSummarized, v1alpha1.State{Phase: v1alpha1.PhaseRunning})
	add(1, v1alpha1.State{Phase: v1alpha1.PhaseFailed, Message: strings.Repeat("x", 900) + " the cause"})
	Summarize(&status, stages)
	summary := status.Stages
	g.Expect(status.Progress).To(Equal("201/501"))
	g.Expect(summary).To(HaveLen(maxSummarized))
	g.Expect(summary[0].Message).To(And(HaveLen(maxSummaryMessage), HaveSuffix("the cause")))
	g.Expect(summary[1:]).To(HaveEach(HaveField("Phase", v1alpha1.PhaseRunning)))
}

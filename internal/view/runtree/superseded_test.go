package runtree

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/test/literal"
)

func TestAnEarlierRoundIsReadFromItsStages(t *testing.T) {
	g := NewWithT(t)
	run := literal.Decode[v1alpha1.WorkflowRun](t, `{
		metadata: {name: r, uid: u},
		spec: {workflow: {stages: [{name: a, sleep: 0s}, {name: b, needs: [a], sleep: 0s}]}, rerun: {count: 1000}},
		status: {phase: Succeeded, round: {number: 1000}}}`)
	seen := NewSnapshot(run)
	seen.setProgram(compile.Definitions{Workflow: run.Spec.Workflow})
	for round, phase := range map[int32]v1alpha1.Phase{0: v1alpha1.PhaseFailed, 1000: v1alpha1.PhaseSucceeded} {
		stage := &v1alpha1.Stage{}
		stage.Name, stage.Status.Phase = names.Stage("r", "u", "a", round), phase
		seen.Put(stage)
	}
	g.Expect(seen.SupersededRounds()).To(Equal([]int32{0}))
	var phases []v1alpha1.Phase
	for stage := range seen.SupersededRound(0).Root().Children() {
		phases = append(phases, stage.Phase)
	}
	g.Expect(phases).To(Equal([]v1alpha1.Phase{v1alpha1.PhaseFailed, ""}))
	g.Expect(seen.Run.Status.Round.Number).To(BeEquivalentTo(1000))
}

package dag

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestALongGraphRecordsThePhaseOfEveryStage(t *testing.T) {
	g := NewWithT(t)
	var workflow strings.Builder
	for i := range 300 {
		fmt.Fprintf(&workflow, "{name: s%d, sleep: 1s},", i)
	}
	plan := input(g, "stages: ["+workflow.String()+"]", "{}").Plan
	stages := PendingStages(plan)
	for i := range 280 {
		stages[i].State = phaseLetters[i%len(phaseLetters)].state
	}

	var status v1alpha1.WorkflowRunStatus
	Summarize(&status, stages)
	g.Expect(status.StagePhases).To(And(HavePrefix("RDTXNKrwSFEC"), HaveSuffix("...")))
	g.Expect(RecordedStages(plan, &status)).To(Equal(stages))
}

func TestAStageThatWasSeenIsNotMadeAgainBeforeTheSummaryHasIt(t *testing.T) {
	g := NewWithT(t)
	in := input(g, diamond, `{b: {phase: Running}}`)
	in.Seen = sets.New("a", "b")
	decision := Decide(in)
	g.Expect(decision.Start).To(BeEmpty())
	g.Expect(decision.Absent).To(ConsistOf("a"))
	g.Expect(decision.Stages[0].State).To(Equal(lost))
}

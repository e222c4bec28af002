package v1alpha1

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

const sound = `{"metadata": {"name": "sound"}, "spec": {}}`

func decodeList[List any](t *testing.T, broken string) *List {
	t.Helper()
	list := new(List)
	data := `{"items": [{"metadata": {"name": "broken"}, ` + broken + `}, ` + sound + `]}`
	NewWithT(t).Expect(json.Unmarshal([]byte(data), list)).To(Succeed())
	return list
}

func TestAnUnreadableRunHasEndedAndIsNotRerun(t *testing.T) {
	g := NewWithT(t)
	runs := decodeList[WorkflowRunList](t, `"spec": {"rerun": {"count": 2}}, "status": {"stages": 7}`).Items
	g.Expect(runs[0].Name).To(Equal("broken"))
	g.Expect(runs[0].Status.Reason).To(Equal(ReasonUnreadable))
	g.Expect(runs[0].Status.Message).To(ContainSubstring("status.stages"))
	g.Expect(runs[0].IsFinished()).To(BeTrue())
	g.Expect(runs[1].Status).To(BeZero())
}

func TestAnUnreadableStageKeepsNoPartOfItsSpec(t *testing.T) {
	g := NewWithT(t)
	stages := decodeList[StageList](t, `"spec": {"container": {"image": "i", "securityContext": "root"}}`).Items
	g.Expect(stages[0].Spec).To(BeZero())
	g.Expect(stages[0].Status.Phase).To(Equal(PhaseError))
	g.Expect(stages[1].Name).To(Equal("sound"))
}

func TestTheCallsOfAnUnreadableTaskSetHaveEnded(t *testing.T) {
	sets := decodeList[TaskSetList](t,
		`"spec": {"tasks": [{"name": "a"}]}, "status": {"results": [{"name": "a", "startedAt": "noon"}]}`).Items
	NewWithT(t).Expect(sets[0].Status.Result("a").Reason).To(Equal(ReasonUnreadable))
}

func TestAWorkflowWithAnUnreadableStatusKeepsItsSpec(t *testing.T) {
	workflows := decodeList[WorkflowList](t, `"spec": {"stages": [{"name": "a"}]}, "status": {"conditions": 7}`).Items
	NewWithT(t).Expect(workflows[0].Spec.Stages).To(HaveLen(1))
}

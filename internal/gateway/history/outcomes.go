package history

import (
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// Outcome is how and when a Stage or a nested run ended.
type Outcome struct {
	v1alpha1.State
	StartedAt, FinishedAt *metav1.MicroTime
}

// Outcomes is a record without the detail of its parts, which can be too large for the manager's memory.
type Outcomes struct {
	Run            *v1alpha1.WorkflowRun
	stages, nested map[string]Outcome
}

// ReadOutcomes reads a record one object at a time.
func ReadOutcomes(r io.Reader) (*Outcomes, error) {
	outcomes := &Outcomes{stages: map[string]Outcome{}, nested: map[string]Outcome{}}
	run, err := scan(r, func(next line) {
		if stage := next.Stage; stage != nil {
			outcomes.stages[stage.Name] = Outcome{stage.Status.State, stage.Status.StartedAt, stage.Status.FinishedAt}
		}
		if run := next.Nested; run != nil {
			finished := &metav1.MicroTime{Time: FinishedAt(run)}
			outcomes.nested[run.Name] = Outcome{run.Status.State, run.Status.Round.BeganAt, finished}
		}
	})
	if err != nil {
		return nil, err
	}
	outcomes.Run = run
	return outcomes, nil
}

// OfChild returns the outcome of the Stage or the nested run that has a part's name. It has no phase if there is none.
func (o *Outcomes) OfChild(part metav1.Object) Outcome {
	if _, isRun := part.(*v1alpha1.WorkflowRun); isRun {
		return o.nested[part.GetName()]
	}
	return o.stages[part.GetName()]
}

// IsRecordOf reports whether a recorded run tells how a restored run ended. It does not if it is of a round before
// the one that the restored run was in.
func IsRecordOf(recorded, restored *v1alpha1.WorkflowRun) bool {
	return recorded.UID == v1alpha1.OriginalUID(restored) && recorded.Name == restored.Name &&
		recorded.Status.Phase.Ended() && recorded.Status.Round.Number >= restored.RerunCount()
}

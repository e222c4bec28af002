package history

import (
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// Outcome is how and when a Stage or a nested run ended.
type Outcome struct {
	v1alpha1.State
	StartedAt  *metav1.MicroTime
	FinishedAt *metav1.MicroTime
}

// Outcomes is a record that keeps only the Outcome of each child. The manager uses it to finish a run that was restored
// from a backup, because a whole Record can be too large for the manager's memory.
type Outcomes struct {
	Run *v1alpha1.WorkflowRun
	// stages and nestedRuns are keyed by the object's name.
	stages     map[string]Outcome
	nestedRuns map[string]Outcome
}

// ReadOutcomes reads a record, holding only one of its objects in memory at a time.
func ReadOutcomes(r io.Reader) (*Outcomes, error) {
	outcomes := &Outcomes{stages: map[string]Outcome{}, nestedRuns: map[string]Outcome{}}
	run, err := scan(r, func(line recordLine) {
		if stage := line.Stage; stage != nil {
			outcomes.stages[stage.Name] = Outcome{
				State:      stage.Status.State,
				StartedAt:  stage.Status.StartedAt,
				FinishedAt: stage.Status.FinishedAt,
			}
		}
		if nested := line.Nested; nested != nil {
			outcomes.nestedRuns[nested.Name] = Outcome{
				State:      nested.Status.State,
				StartedAt:  nested.Status.Round.BeganAt,
				FinishedAt: &metav1.MicroTime{Time: FinishedAt(nested)},
			}
		}
	})
	if err != nil {
		return nil, err
	}
	outcomes.Run = run
	return outcomes, nil
}

// OfChild returns the recorded outcome of a Stage or a nested run, found by its name. The outcome has no phase if the
// record does not have that child.
func (o *Outcomes) OfChild(child metav1.Object) Outcome {
	if _, isRun := child.(*v1alpha1.WorkflowRun); isRun {
		return o.nestedRuns[child.GetName()]
	}
	return o.stages[child.GetName()]
}

// IsRecordOf reports whether a recorded run shows how a restored run ended. A record of an earlier round than the one
// in the backup does not.
func IsRecordOf(recorded, restored *v1alpha1.WorkflowRun) bool {
	return recorded.UID == v1alpha1.OriginalUID(restored) &&
		recorded.Name == restored.Name &&
		recorded.Status.Phase.Ended() &&
		recorded.Status.Round.Number >= restored.RerunCount()
}

package v1alpha1

// Orders are the fields of a run or a Stage that can be changed while it runs. Each passes them on
// to what it has made.
type Orders struct {
	// Suspend starts nothing new while it is true. What is running goes on.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Cancel is `Stop`, to cancel the stages and run `finally`, or `Terminate`, to cancel both.
	// +optional
	Cancel Cancel `json:"cancel,omitempty"`
}

// Cancel is how work is cancelled.
// +kubebuilder:validation:Enum=Stop;Terminate
type Cancel string

// The ways to cancel. As strings they sort from the weaker to the stronger, after none.
const (
	CancelStop      Cancel = "Stop"
	CancelTerminate Cancel = "Terminate"
)

// Rerun asks a finished run to run again what did not succeed, all that depends on that, and `finally`.
// +kubebuilder:pruning:PreserveUnknownFields
type Rerun struct {
	// Count is raised to ask for a rerun.
	Count int32 `json:"count"`
	// Stages also run again, in full, though they succeeded.
	// +optional
	Stages []string `json:"stages,omitempty"`
}

// RerunCount returns `spec.rerun.count`, or 0.
func (r *WorkflowRun) RerunCount() int32 {
	if r.Spec.Rerun == nil {
		return 0
	}
	return r.Spec.Rerun.Count
}

// AtRest reports whether the run has ended, and no rerun of it is about to begin.
func (r *WorkflowRun) AtRest() bool {
	return r.Status.Phase.Ended() && r.RerunCount() <= r.Status.Round.Number
}

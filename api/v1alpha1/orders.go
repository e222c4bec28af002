package v1alpha1

// RunControls are the fields of a run or a Stage that can be changed while it runs. Each passes them on
// to what it has made.
type RunControls struct {
	// Suspend starts nothing new while it is true. What is running goes on.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Cancel is `Stop`, to cancel the stages and run `finally`, or `Terminate`, to cancel both.
	// +optional
	Cancel CancelMode `json:"cancel,omitempty"`
}

// CancelMode is how work is cancelled.
// +kubebuilder:validation:Enum=Stop;Terminate
type CancelMode string

// The ways to cancel. As strings they sort from the weaker to the stronger, after none.
const (
	CancelStop      CancelMode = "Stop"
	CancelTerminate CancelMode = "Terminate"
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

// IsFinished reports whether the run has ended, and no rerun of it is about to begin.
func (r *WorkflowRun) IsFinished() bool {
	return r.Status.Phase.Ended() && r.RerunCount() <= r.Status.Round.Number
}

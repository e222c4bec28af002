package v1alpha1

// RunControls are the fields of a run or a Stage that can be changed while it runs.
// Suspending or cancelling an object also suspends or cancels its Stages, shards and nested runs.
type RunControls struct {
	// Suspend keeps new work from starting while it is true. Work that is already running continues.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Cancel cancels the work. `Stop` cancels the stages and then runs `finally`. `Terminate` cancels `finally` too.
	// +optional
	Cancel CancelMode `json:"cancel,omitempty"`
}

// CancelMode says how work is cancelled.
// +kubebuilder:validation:Enum=Stop;Terminate
type CancelMode string

// The ways to cancel. Callers compare them as strings: "" < "Stop" < "Terminate", from the weakest to the strongest.
const (
	CancelStop      CancelMode = "Stop"
	CancelTerminate CancelMode = "Terminate"
)

// Rerun asks a finished run to run again.
// It runs the stages that did not succeed, every stage that depends on them, and `finally`.
// +kubebuilder:pruning:PreserveUnknownFields
type Rerun struct {
	// Count is the number of reruns that have been asked for. Raise it to ask for another.
	Count int32 `json:"count"`
	// Stages lists stages to run again in full, even if they succeeded.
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

package workflowtest

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// Suite is a file of cases.
type Suite struct {
	// Workflow names the Workflow to test. It may be empty if the files have only one that can be run.
	Workflow string `json:"workflow,omitempty"`
	Cases    []Case `json:"cases"`
}

// Case is one run of the workflow.
type Case struct {
	Name string `json:"name"`
	// These fields mean what they mean in a WorkflowRun.
	Params      v1alpha1.Values   `json:"params,omitempty"`
	Targets     []string          `json:"targets,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	ScheduledAt *metav1.Time      `json:"scheduledAt,omitempty"`
	TimeZone    string            `json:"timeZone,omitempty"`

	// Stubs says what stages do, by their paths. A path without an item's index is for all the items of that loop.
	Stubs  map[string]Stub `json:"stubs,omitempty"`
	Expect RunExpectation  `json:"expect,omitzero"`
}

// Stub replaces the work of a stage or an item. The zero Stub succeeds.
type Stub struct {
	// Outputs may have expressions, which read what the stage's work can.
	Outputs v1alpha1.Values `json:"outputs,omitempty"`
	Fail    *Failure        `json:"fail,omitempty"`
	// Duration is how long each attempt takes on the simulated clock.
	Duration v1alpha1.Duration `json:"duration,omitempty"`
	// CompletedBy is who answers an approval.
	CompletedBy string `json:"completedBy,omitempty"`
}

// Failure is how a stub fails.
type Failure struct {
	// Phase is Failed, which is the default, or Error.
	Phase    v1alpha1.Phase `json:"phase,omitempty"`
	Reason   string         `json:"reason,omitempty"`
	Message  string         `json:"message,omitempty"`
	ExitCode *int32         `json:"exitCode,omitempty"`
	// Attempts is how many attempts fail before one succeeds. If it is zero, they all fail.
	Attempts int32 `json:"attempts,omitempty"`
}

// RunExpectation is what a case expects of the run.
type RunExpectation struct {
	// Phase is Succeeded by default.
	Phase   v1alpha1.Phase              `json:"phase,omitempty"`
	Outputs v1alpha1.Values             `json:"outputs,omitempty"`
	Stages  map[string]StageExpectation `json:"stages,omitempty"`
}

func (e RunExpectation) phase() v1alpha1.Phase { return cmp.Or(e.Phase, v1alpha1.PhaseSucceeded) }

// StageExpectation is what a case expects of a stage or an item. Only the fields that are set are compared.
type StageExpectation struct {
	Phase    v1alpha1.Phase  `json:"phase,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	Attempts *int32          `json:"attempts,omitempty"`
	Outputs  v1alpha1.Values `json:"outputs,omitempty"`
	// Rendered holds the values that fields have in the last attempt, by paths such as container.env.VERSION.
	Rendered v1alpha1.Values `json:"rendered,omitempty"`
}

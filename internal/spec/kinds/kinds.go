// Package kinds is the registry of workload kinds, such as `container`, `http` and `sleep`.
//
// Each kind is a package below this one that exports a kind.Definition. The compiler, admission, the engine and the
// executors call Of to learn how a stage's workload is validated and run, so none of them has a list of kinds.
// The registry is plain code, without init functions, so no program can be built with a kind missing.
//
// To add a kind, follow docs/development/adding-a-workload.md.
package kinds

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/kinds/approval"
	"windlass.dev/windlass/internal/spec/kinds/computed"
	"windlass.dev/windlass/internal/spec/kinds/container"
	"windlass.dev/windlass/internal/spec/kinds/delegate"
	"windlass.dev/windlass/internal/spec/kinds/fail"
	"windlass.dev/windlass/internal/spec/kinds/http"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/internal/spec/kinds/plugin"
	"windlass.dev/windlass/internal/spec/kinds/resource"
	"windlass.dev/windlass/internal/spec/kinds/sleep"
	"windlass.dev/windlass/internal/spec/kinds/steps"
	"windlass.dev/windlass/internal/spec/kinds/uses"
)

// Get returns the definition of a kind. This switch is where a kind is registered. It has no default case, so that
// the linter reports a kind that is missing.
func Get(workloadKind v1alpha1.WorkloadKind) *kind.Definition {
	switch workloadKind {
	case v1alpha1.WorkloadContainer:
		return &container.Definition
	case v1alpha1.WorkloadSteps:
		return &steps.Definition
	case v1alpha1.WorkloadHTTP:
		return &http.Definition
	case v1alpha1.WorkloadPlugin:
		return &plugin.Definition
	case v1alpha1.WorkloadDelegate:
		return &delegate.Definition
	case v1alpha1.WorkloadResource:
		return &resource.Definition
	case v1alpha1.WorkloadSleep:
		return &sleep.Definition
	case v1alpha1.WorkloadFail:
		return &fail.Definition
	case v1alpha1.WorkloadApproval:
		return &approval.Definition
	case v1alpha1.WorkloadUses:
		return &uses.Definition
	case v1alpha1.WorkloadOutputs:
		return &computed.Definition
	}
	return &noWorkload
}

// noWorkload is the definition for work that sets no workload, which the compiler refuses.
var noWorkload kind.Definition

// Of returns the definition of the work's kind. If the work has no workload, every field of the result is zero.
func Of(work *v1alpha1.Work) *kind.Definition { return Get(work.WorkloadKind()) }

// IsPod reports whether the work runs in a pod of its own.
func IsPod(work *v1alpha1.Work) bool { return Of(work).Executor == kind.ExecutorPod }

// IsCall reports whether the work is a request that the agent sends.
func IsCall(work *v1alpha1.Work) bool { return Of(work).Executor == kind.ExecutorCall }

// MovesFiles reports whether the work has inputs, a checkpoint, or outputs that are read from files or standard output.
// The pod of such work needs the runner.
func MovesFiles(work *v1alpha1.Work) bool {
	if !Of(work).HasFiles {
		return false
	}
	isReadFromPod := func(output v1alpha1.Output) bool { return output.Value == nil }
	return len(work.Inputs) > 0 || work.Checkpoint.IsOn() || slices.ContainsFunc(work.Outputs, isReadFromPod)
}

// Container returns the one container that the work runs, or nil if its kind is not a single container.
func Container(work *v1alpha1.Work) *v1alpha1.Container {
	if toContainer := Of(work).Container; toContainer != nil {
		return toContainer(work)
	}
	return nil
}

// Request returns the HTTP request that the work sends, or nil if its kind is not a plain HTTP request.
func Request(work *v1alpha1.Work) *v1alpha1.HTTP {
	if toRequest := Of(work).Request; toRequest != nil {
		return toRequest(work)
	}
	return nil
}

// Package uses defines the `uses` workload, which runs a template or a whole Workflow.
// Package kinds registers it, and package workload/nested creates the nested run.
package uses

import "windlass.dev/windlass/internal/spec/kinds/kind"

// Definition describes the `uses` workload. It has no checks, because finding what a stage uses, checking its `with`
// and working out its outputs need the whole program. The compiler does those itself.
//
// The executor is used only if `uses` leads to a graph. A template with one workload runs in its caller's Stage, as
// the kind of that workload.
var Definition = kind.Definition{Executor: kind.ExecutorNested}

// Package workflowtest implements `windlass test`. It runs a workflow in memory, with stubs in place of its pods, calls
// and approvals, and compares the result with what a case expects.
//
// The decisions come from packages dag, attempt, effective and loop, as they do in the reconcilers. This package stands
// in for the rest: the API server, the clock, the gateway and the executors.
//
// Read cases.go for the format. Then read simulation.go, run.go, stage.go and execution.go, which go from the whole
// case down to one attempt.
package workflowtest

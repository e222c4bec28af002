// Package dag works out what happens next in a run: which stages start, which are skipped, omitted or cancelled, and
// how the run ends. It has no client and no clock, so the same input always gives the same decision.
//
// The WorkflowRun reconciler (controller/workflowrun) fills in an Input, calls Decide, and carries out the Decision.
//
// In this package a "stage" is a node of the workflow's graph, and a "Stage" is the Kubernetes object that executes
// it. A stage that is skipped or omitted never gets a Stage. The "main" stages are those under `stages`, as opposed
// to those under `finally`.
//
// Read decide.go first, then resolve.go (the state of one stage) and outcome.go (the state of the run).
package dag

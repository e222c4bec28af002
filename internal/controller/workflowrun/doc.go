// Package workflowrun reconciles WorkflowRuns. Package manager calls Setup.
//
// A run goes through three steps, each of which can take several reconciles:
//
//  1. Freeze (freeze.go). The run takes a copy of its Workflow and of the Workflows that that one uses, so that later
//     edits do not affect it.
//  2. Begin (begin.go). The run waits for its locks, creates its volume claims, and becomes Running.
//  3. Run the stages (stages.go). Package dag works out which stages are ready, and the reconciler creates a Stage
//     for each. Package controller/stage executes the Stages, and each change of one triggers a reconcile here.
//
// A rerun (rerun.go) opens a new round, which starts again at step 2. Nested runs do not freeze anything. They use the
// definitions of the outermost run, which the API and the code call their "root".
//
// Read reconciler.go first. errors.go lists the ways in which a step can stop a reconcile.
package workflowrun

// Package compile validates specs, and turns a workflow into the graphs that a run follows. Admission, `windlass lint`
// and the reconcilers all call it, so they agree on what is valid. It reports every mistake that it finds, each with
// its field path and a fix.
//
// Compiling takes Definitions, which are a workflow and the Workflows that it uses, and gives a Program. A Program has
// one Plan for each workflow and template, and a Plan has one Node for each stage. Read plan.go for those types, then
// workflow.go for the steps of compiling, and work.go for the checks of one stage. Each kind of workload checks its own
// block, in a package under spec/kinds.
//
// These words have a fixed meaning here:
//
//   - The outermost workflow is the one being compiled. The others are used Workflows.
//   - A library is a used Workflow that provides templates, and whose `defaults` apply to those.
//   - A callee is the template or workflow that a stage names in `uses`. It is either inlined, and runs inside the
//     caller's own Stage, or it is nested, and runs as a WorkflowRun of its own.
//   - A standalone Stage is one that a user created directly, without a run.
//
// Parts of the package also serve a run in progress: bind.go gives the params their values, defaults.go finds the
// defaults for a stage, and overrides.go applies a caller's policy to a nested run.
package compile

// Package workload has the Executor interface, through which the Stage reconciler runs work, and the helpers that the
// executors and the reconcilers share for creating and controlling child objects. Read executor.go first.
//
// The executors are the packages below this one:
//
//	pod        runs a pod, for `container`, `steps` and `resource`
//	remotepod  runs such a pod in another namespace or cluster
//	call       has the agent send a request, for `http`, `plugin` and `delegate`
//	nested     runs a nested WorkflowRun, for `uses`
//	inprocess  creates no object, for `sleep`, `fail` and `approval`
//
// Each kind of workload is defined in a package under internal/spec/kinds, and names its executor there.
// To add a kind, follow docs/development/adding-a-workload.md.
package workload

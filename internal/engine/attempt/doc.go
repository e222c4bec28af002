// Package attempt is the state machine that takes a stage, or one item of a loop, through its attempts: when to launch
// the work, when to stop it, whether to retry and how it ends. The Stage reconciler calls it. It is pure, and has no
// client and no clock.
//
// Three terms are used here:
//   - An execution is a stage or an item from start to end. Its state is a v1alpha1.ExecutionStatus.
//   - An attempt is one try, as `retry` counts them.
//   - A launch is one pod, call, wait or nested run. An attempt usually has one launch. It gets another if its pod is
//     lost before it starts.
//
// On each reconcile, the reconciler asks an executor for an Observation of the current Launch and passes it to
// Advance. Advance updates the status and returns the Actions to take. Read advance.go first, and then end.go, which
// is where a failed attempt becomes a retry.
package attempt

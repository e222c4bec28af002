// Package resourceaction is the program that runs in the pod of a `resource` stage, under the stage's service account.
// It creates, applies, patches, deletes or gets a Kubernetes object, waits for the stage's conditions, and reports the
// outputs in the same format as the runner. Package agent calls Main for the subcommand `resource`.
//
// Start with run in main.go. What the program prints to standard output is the stage's log.
package resourceaction

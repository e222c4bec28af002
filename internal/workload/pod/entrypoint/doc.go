// Package entrypoint asks image registries what an image runs by default, and which digest a tag points to.
//
// The pod executor needs the entrypoint of a step that has no command, because the runner wraps that command.
// The Stage reconciler needs digests for cache keys. Neither waits for a registry: a lookup runs in the background,
// and the Stage is requeued when it ends. Read finder.go first.
package entrypoint

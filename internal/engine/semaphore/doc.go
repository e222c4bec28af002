// Package semaphore hands out the permits of locks and of `parallelism` limits, and detects deadlocks. Both are
// counting semaphores here. Package controller/lockmanager calls it. Read allocator.go first.
//
// The Allocator knows only what objects declare through Sync, so a new leader can rebuild it from the stored objects.
// It uses no client and no clock.
//
// Two kinds of party appear throughout. An object is a Stage, a WorkflowRun or a pod. A holder is the unit of work that
// has a permit: a run's round, a loop's item or one attempt. One object can declare many holders, as a loop does for
// its items. Several objects can declare the same holder, as a Stage and its pod do.
package semaphore

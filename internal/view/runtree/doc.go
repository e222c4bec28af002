// Package runtree presents a run to people: as a tree of stages, loop items and nested runs, with an explanation of
// its waits and failures, its timeline and its artifacts. The CLI and the UI both use it. It prints nothing.
//
// Start with snapshot.go, where a Snapshot holds the objects of one run, and tree.go, where a Node gives them the
// shape of a tree. After that:
//
//   - runs.go, history.go and rounds.go find a run, in the cluster or in history.
//   - path.go finds the nodes that a path such as deploy#2/push names.
//   - explain.go, holders.go and changes.go produce the answer of `windlass why`.
//   - timeline.go and periods.go divide a run's time into work and waits.
package runtree

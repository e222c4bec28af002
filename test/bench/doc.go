// Bench measures how much time, API traffic and memory Windlass adds to the work that it runs. The results are in
// docs/operations/performance.md. It needs the test cluster and must run in the network of that cluster's node, so
// start it with `make bench`.
//
// For each shape of work, such as a chain of 100 steps, it times three implementations and prints a row of a table:
// Windlass, a Kubernetes Job, and a baseline that creates the same pods directly. Most shapes run on the "instant
// node", a fake that marks each pod as succeeded at once, so that only the orchestration is measured. After the table
// come the checks, which compare Windlass with itself, for example while it is idle and while it runs a large loop.
//
// Start with shapes.go, which lists the shapes, and bench.go, which measures one. The three implementations are in
// windlass.go and baselines.go, and the checks are in checks.go and growth.go.
package main

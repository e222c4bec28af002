// Package gc has the controllers that clean up after finished work. Package manager calls Setup, which adds them all.
// Each one is in a file of its own:
//
//   - ttl.go deletes runs when their `ttl` is up.
//   - pods.go deletes pods according to `podGC`.
//   - claims.go deletes a run's volume claims according to their `retain`.
//   - record.go removes a run's finalizer once history has recorded the run.
//   - remotepods.go releases and deletes the pods in other namespaces and clusters.
//   - stoppedpods.go keeps a stopped pod from starting while it is being deleted.
package gc

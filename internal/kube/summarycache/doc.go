// Package summarycache keeps finished work out of the memory of the manager and the agent. It sits between the API
// server and the informers of runs, Stages and TaskSets, and it writes nothing. Call Install to turn it on.
//
// An object is cached in one of three ways:
//
//   - Whole, until it has finished.
//   - As a summary, which leaves out the fields that can be large (summary.go).
//   - Not at all, if it is a finished child whose finalizers have been removed. Such an object is "evicted": only its
//     name and resourceVersion are kept (evicted.go), and event handlers see it as deleted.
//
// List and event handlers see the summaries, and do not see evicted objects. Get hides all of this and returns the
// whole object, from a small cache of recent objects or else from the API server (reader.go). So Get can fail for a
// finished object, and a caller must not take that failure to mean that the object is gone.
package summarycache

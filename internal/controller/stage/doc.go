// Package stage reconciles Stages. Package manager calls Setup.
//
// A Stage has one "execution", or one for each item if it is a loop. An execution is a series of attempts, and a
// "launch" is the pod, call, wait or nested run of one attempt. For each unfinished execution, a reconcile does this:
//
//  1. It asks the executor (package workload) what it observes of the current launch.
//  2. It gives that to package attempt, which updates the status and says whether to start or stop a launch.
//  3. It gets the locks and parallelism permits for the launches that are due, and has the executor start them.
//  4. It writes the Stage's status, and then has the executor stop what must be stopped.
//
// A retry takes the same path. Package attempt gives the status the next launch number and a time to wait for. The
// executor then observes that no such launch exists, and it is started like the first.
//
// Read reconciler.go first, then execution.go (steps 1 and 2), permits.go and launch.go (step 3), and status.go.
// Loops are in loop.go, items.go and shards.go, and the stage field `cache` is in cache.go.
package stage

// Package podlogs asks the gateway to archive the logs of step pods. The Archiver (archiver.go) does that in the
// background. Controllers that remove finalizers or delete things ask a Watcher (watcher.go) whether it is done.
//
// The kubelet removes the logs of a deleted pod even if a finalizer holds the pod. So logs are archived as soon as a
// pod's work ends, and when the pod is deleted. There are also checkpoints: just after each step starts, and at growing
// intervals while it runs.
//
// The package writes nothing to the API server but events. A pod keeps its finalizer until its logs are archived, which
// is how a new leader finds what is left to do.
package podlogs

// Package node stands in for the scheduler and the kubelet in local mode. Package local calls Setup.
//
// The node accepts every pod, runs its containers as processes of this machine, and reports their status as a kubelet
// would. It is not a container runtime: it ignores images, resources, scheduling and security contexts, and a process
// sees the machine's own files. A pod that needs more than that fails with a message that names the unsupported
// fields (see unsupported.go).
//
// Start with Reconcile in node.go. sandbox.go holds the state of one pod.
package node

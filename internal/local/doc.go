// Package local runs Windlass on one machine, without a cluster, Docker or root. The CLI uses it for `--local`, and
// the integration tests use it as their cluster.
//
// It starts a real etcd and kube-apiserver, and runs the real manager and gateway inside this process, each under its
// own service account. Two parts of Kubernetes are replaced by stand-ins: package node runs a pod's containers as
// ordinary processes, and package collector does the work of the garbage collector.
//
// Start with Start in cluster.go.
package local

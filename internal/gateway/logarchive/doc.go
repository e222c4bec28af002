// Package logarchive copies the logs of a pod's containers from its node to a repository. The gateway's server calls
// it when the manager asks for a pod's logs to be archived.
//
// Of a very long log, it keeps the beginning and the end. It follows the logs of a pod that is being deleted, because
// the kubelet removes those as soon as the containers have ended. Start with archiver.go.
package logarchive

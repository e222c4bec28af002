// Package protocol has the names, messages and errors that the gateway shares with its clients: the manager, the
// runner, the agent, the CLI and the UI.
//
// The runner imports this package and is copied into users' pods, so it must stay small. Do not import Kubernetes
// libraries or the API types here.
package protocol

// Package values stores the values that are too large for a status in the gateway, and loads them back. The status
// then holds only a reference. Expressions reach a store through the interface expr.ValueStore.
//
// Pods, the agent and the CLI use BlockingStore, which waits for the gateway. Reconcilers must not block, so they use
// a Session of an AsyncStore, which fetches in the background and requeues the object when the value is there. They
// reach the gateway's cache entries and history through the AsyncStore too.
//
// Read session.go first.
package values

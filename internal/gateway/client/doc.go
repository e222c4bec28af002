// Package client is the HTTP client for the gateway. The runner, the agent and the manager use it directly, and the
// CLI and the UI use it through package proxyclient. Import it as gatewayclient, so that it is not confused with
// controller-runtime's client.
//
// The client retries temporary failures, resumes broken downloads, and verifies the size and the checksum of each blob.
// Start with client.go, which builds a Client, and request.go, which sends a request.
//
// The runner imports this package, so it must not import Kubernetes libraries or the API types.
package client

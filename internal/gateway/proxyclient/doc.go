// Package proxyclient lets a person with a kubeconfig read artifacts, archived logs and history from the gateway. The
// CLI and the UI use it.
//
// The gateway is usually not reachable from outside the cluster, so requests go through the API server's service
// proxy. Each request carries a short-lived service account token. The API server issues that token only if the user
// has the matching right, so the cluster's RBAC decides who can read what.
package proxyclient

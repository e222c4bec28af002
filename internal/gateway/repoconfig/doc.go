// Package repoconfig parses the two ConfigMaps that describe repositories: the list that an administrator writes, and
// the gateway's own record of the buckets that each repository has used.
//
// The gateway opens buckets from these ConfigMaps, and the manager lets the gateway read the Secrets that they name.
// This package is separate from package repository so that the manager does not link the cloud SDKs.
package repoconfig

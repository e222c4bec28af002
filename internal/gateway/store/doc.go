// Package store keeps objects on the gateway's volume or in a bucket. Package repository opens the stores, and the
// server reads and writes through them.
//
// Both implementations store an object completely or not at all. Their errors carry an HTTP status and a message that
// is safe to show to a client. Start with store.go.
package store

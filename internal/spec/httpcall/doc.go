// Package httpcall interprets an `http` block: which request it describes, and whether that request may be sent twice.
// The compiler uses it to check the block, package workload/call to render it, and the agent to build the request.
// It sends nothing itself.
package httpcall

// Package actions carries out what a user asks of a run: suspend, cancel, delete, approve, rerun, resubmit, and
// backfill a schedule. Each action first checks that it makes sense, and returns a runtree.UserError if it does not.
// The CLI and the UI both use it. It prints nothing.
package actions

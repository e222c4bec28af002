// Package cli implements the commands of `windlass`. cmd/windlass calls Main.
//
// Start with cli.go, which lists the commands. Most of them have a file of the same name, which declares the flags and
// the help text and prints the result. They share these files:
//
//   - cluster.go connects to a cluster, and local.go starts local mode.
//   - runargs.go and selection.go turn arguments and flags into runs.
//   - following.go follows runs to their end, format.go implements --output, and exit.go has the exit codes.
//
// The work itself is done in the packages below this one, and in internal/view, which the UI shares.
package cli

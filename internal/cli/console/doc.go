// Package console is how the CLI's commands write to the user.
//
//   - Console (console.go) writes lines. They are the same on a terminal and in a pipe, except for colour. It escapes
//     control characters, so that text from a workflow or a log cannot send commands to the terminal.
//   - Screen (screen.go) keeps the live tree of a run at the bottom of a terminal, while lines scroll by above it.
//   - Hints (hints.go) builds the commands that the CLI suggests, as in "To see why: windlass why build".
package console

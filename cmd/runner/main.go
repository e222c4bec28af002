// Command runner is windlass-runner, which wraps the command of a step that has inputs or outputs. See package runner.
package main

import (
	"os"

	"windlass.dev/windlass/internal/runner"
)

func main() { os.Exit(runner.Main(os.Args[1:], nil)) }

// The runner wraps a step's command where the step has outputs.
package main

import (
	"os"

	"windlass.dev/windlass/internal/runner"
)

func main() { os.Exit(runner.Main(os.Args[1:], nil)) }

// Command courier is windlass-courier: the runner for pods that read from or write to a location. See package cloud.
package main

import (
	"os"

	"windlass.dev/windlass/internal/runner/cloud"
)

func main() { os.Exit(cloud.Main(os.Args[1:])) }

// The courier is the runner for pods that read from or write to a location.
package main

import (
	"os"

	"windlass.dev/windlass/internal/courier"
)

func main() { os.Exit(courier.Main(os.Args[1:])) }

// The agent makes the HTTP calls of one namespace.
package main

import (
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // the image has no certificates of its own

	"windlass.dev/windlass/internal/agent"
)

func main() { os.Exit(agent.Main(os.Args[1:])) }

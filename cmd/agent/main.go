// Command agent is windlass-agent, which makes the HTTP calls of one namespace. Its subcommand `resource` does the work
// of a `resource` stage. See package agent.
package main

import (
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // the image has no certificates of its own

	"windlass.dev/windlass/internal/agent"
)

func main() { os.Exit(agent.Main(os.Args[1:])) }

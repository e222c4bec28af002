// Command windlass is the command line, which also has the UI and local mode. See package cli.
package main

import (
	"context"
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"windlass.dev/windlass/internal/cli"
	"windlass.dev/windlass/internal/local"
)

func main() {
	local.RunIfPodProgram()
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	os.Exit(cli.Main(context.Background(), os.Args, streams))
}

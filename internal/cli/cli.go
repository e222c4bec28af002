// Package cli decides the commands of `windlass`, their flags and their exit codes. Each command
// has a file here; the work is done in the packages beneath.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"windlass.dev/windlass/internal/cli/console"
)

// app is what all commands share. Results go to Out, and all else to the console.
type app struct {
	genericiooptions.IOStreams
	console *console.Console
}

// Main runs a command line and returns its exit code.
func Main(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{IOStreams: streams, console: console.New(streams.ErrOut)}
	root := &cobra.Command{
		Use:           "windlass",
		Short:         "Run workflows on Kubernetes, or on this machine",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(a.runCommand(), a.devCommand(), a.lintCommand(), a.uninstallCommand())
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)

	// The commands report what goes wrong, so client-go's logs would only repeat it.
	command, err := root.ExecuteContextC(logr.NewContext(ctx, logr.Discard()))
	if err == nil {
		return exitSucceeded
	}
	end, ok := errors.AsType[exit](err)
	if !ok {
		_, _ = fmt.Fprintf(a.console, "error: %v\nSee `%s --help`.\n", err, command.CommandPath())
		return exitRefused
	}
	if end.cause != nil {
		a.console.Error(end.cause.Error())
	}
	return end.code
}

func needFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name at least one file or folder, or - for standard input")
	}
	return nil
}

// untilInterrupted returns a context that ends at the first signal to stop. A second one ends the
// process at once.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// Package cli decides the commands of `windlass`, their flags and their exit codes. Each command
// has a file here; the work is done in the packages beneath.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"windlass.dev/windlass/internal/cli/console"
)

// app is what all commands share. Results go to Out, and all else to the console.
type app struct {
	// round is the value of --round, if that was given.
	round *int32

	genericiooptions.IOStreams
	console *console.Console
	// results is Out, for lines that a person reads.
	results *console.Console
	// program is what a person types to call the CLI.
	program string
	flags   *genericclioptions.ConfigFlags
	// home is the namespace that Windlass is installed in.
	home string
}

// Main runs a command line, which begins with the program's name, and returns its exit code.
func Main(ctx context.Context, line []string, streams genericiooptions.IOStreams) int {
	a, args := &app{IOStreams: streams, console: console.New(streams.ErrOut), results: console.New(streams.Out), program: "windlass"}, line[1:]
	switch filepath.Base(line[0]) {
	case "kubectl_complete-windlass":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
		fallthrough
	case "kubectl-windlass":
		a.program = "kubectl windlass"
	}
	root := a.root()
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)

	// The commands report what goes wrong, so client-go's logs would only repeat it.
	command, err := root.ExecuteContextC(logr.NewContext(ctx, logr.Discard()))
	if err == nil && a.results.Err() != nil {
		err = exit{exitFailed, a.results.Err()}
	}
	if err == nil {
		return exitSucceeded
	}
	end, ok := errors.AsType[exit](err)
	if !ok {
		_, _ = fmt.Fprintf(a.console, "error: %s\nSee `%s --help`.\n", console.Escape(strings.TrimSpace(err.Error()), "\n\t"), command.CommandPath())
		return exitRefused
	}
	if end.cause != nil {
		a.console.Error(end.cause.Error())
	}
	return end.code
}

func init() { cobra.EnableCommandSorting = false }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "windlass",
		Short:         "Run workflows on Kubernetes, or on this machine",
		Long:          "Run workflows on Kubernetes, or on this machine. For RUN, give a run's name, or @latest.",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.program},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.addClusterFlags(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Start", a.runCommand(), a.rerunCommand(), a.resubmitCommand(), a.backfillCommand(), a.devCommand())
	group("Look", a.listCommand(), a.getCommand(), a.watchCommand(), a.waitCommand(), a.whyCommand(), a.logsCommand(), a.artifactsCommand(), a.graphCommand(), a.uiCommand())
	group("Steer", append([]*cobra.Command{a.answerCommand(true), a.answerCommand(false)}, a.orderCommands()...)...)
	group("Write", a.lintCommand(), a.convertCommand(), a.schemaCommand())
	root.AddCommand(a.versionCommand(), a.storageCommand(), a.uninstallCommand())
	return root
}

func needFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name at least one file or folder, or - for standard input")
	}
	return nil
}

// needRun requires a run's name, and allows so many arguments in all.
func needRun(most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a run, or write @latest")
		}
		return cobra.MaximumNArgs(most)(command, args)
	}
}

// untilInterrupted returns a context that ends at the first signal to stop. A second one ends the
// process at once.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

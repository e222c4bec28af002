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

const rootHelp = `Windlass runs workflows on Kubernetes, or on this machine.

A Workflow describes stages and the order between them. A run is one execution of a Workflow.
Where a command takes a RUN, give the run's name, or @latest for the newest run in the namespace.`

const rootExample = `  # Try a workflow on this machine, without a cluster
  windlass run --local examples/hello.yaml

  # Run it in the cluster, and find out why if it fails
  windlass run examples/hello.yaml
  windlass why @latest`

// app holds what all commands share.
type app struct {
	genericiooptions.IOStreams
	// stdout writes a command's result, and stderr its progress, notes and errors.
	stdout, stderr *console.Console
	// program is what the user types to call the CLI: "windlass" or "kubectl windlass".
	program string

	// kubeFlags are kubectl's flags for choosing a cluster and a namespace.
	kubeFlags *genericclioptions.ConfigFlags
	// systemNamespace is the value of --windlass-namespace. Commands ask their cluster's gateway.WindlassNamespace.
	systemNamespace string
	// round is the value of --round, or nil if that was not given.
	round *int32
}

// Main runs a command line and returns its exit code. The command line begins with the program's name, as os.Args does.
func Main(ctx context.Context, commandLine []string, streams genericiooptions.IOStreams) int {
	a := &app{
		IOStreams: streams,
		stdout:    console.New(streams.Out),
		stderr:    console.New(streams.ErrOut),
		program:   "windlass",
	}
	args := commandLine[1:]
	// kubectl calls a plugin by the first of these names, and by the second to complete its arguments.
	switch filepath.Base(commandLine[0]) {
	case "kubectl-windlass":
		a.program = "kubectl windlass"
	case "kubectl_complete-windlass":
		a.program = "kubectl windlass"
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)

	// The commands report their own errors, and client-go's logs would only repeat them.
	command, err := root.ExecuteContextC(logr.NewContext(ctx, logr.Discard()))
	if err == nil && a.stdout.Err() != nil {
		err = exitError{exitFailed, a.stdout.Err()}
	}
	return a.reportError(command, err)
}

// reportError prints the error of a command, if there is one, and returns the exit code.
func (a *app) reportError(command *cobra.Command, err error) int {
	if err == nil {
		return exitSucceeded
	}
	exit, hasCode := errors.AsType[exitError](err)
	if !hasCode {
		// Cobra's suggestions for a misspelt command take several lines.
		message := console.Escape(strings.TrimSpace(err.Error()), "\n\t")
		a.stderr.Lines([]string{"error: " + message, fmt.Sprintf("See `%s --help`.", command.CommandPath())})
		return exitRefused
	}
	if exit.cause != nil {
		a.stderr.Error(exit.cause.Error())
	}
	return exit.code
}

// Help lists the commands in the order in which rootCommand adds them.
func init() { cobra.EnableCommandSorting = false }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "windlass",
		Short:         "Run workflows on Kubernetes, or on this machine",
		Long:          rootHelp,
		Example:       rootExample,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.program},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.addClusterFlags(root)
	addGroup(root, "Start runs",
		a.runCommand(), a.rerunCommand(), a.resubmitCommand(), a.backfillCommand(), a.devCommand())
	addGroup(root, "Inspect runs",
		a.listCommand(), a.getCommand(), a.watchCommand(), a.waitCommand(), a.whyCommand(), a.logsCommand(),
		a.artifactsCommand(), a.graphCommand(), a.uiCommand())
	addGroup(root, "Control runs",
		a.approveCommand(), a.rejectCommand(), a.suspendCommand(), a.resumeCommand(), a.stopCommand(),
		a.terminateCommand(), a.deleteCommand())
	addGroup(root, "Write workflows",
		a.lintCommand(), a.testCommand(), a.convertCommand(), a.schemaCommand())
	root.AddCommand(a.versionCommand(), a.doctorCommand(), a.storageCommand(), a.uninstallCommand())
	return root
}

// addGroup adds commands under a heading of the help text.
func addGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, command := range commands {
		command.GroupID = heading
		root.AddCommand(command)
	}
}

// withInterrupt returns a context that ends at the first Ctrl-C or termination signal. A second signal kills the
// process.
func withInterrupt(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

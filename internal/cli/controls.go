package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/actions"
)

const selectRunsHelp = `Name the runs, or choose them with --all, --selector, --workflow, --phase or --older-than.`

const controlExampleFormat = `  # Act on the newest run
  windlass %[1]s @latest

  # See which runs of the Workflow nightly would be affected
  windlass %[1]s --workflow nightly --dry-run`

// runControl describes one of the commands suspend, resume, stop, terminate and delete.
type runControl struct {
	verb string
	// summary is the line in the list of commands, and description the first paragraph of the command's own help.
	summary, description string
	// doneText follows the name of a run that the command has changed, and unchangedText that of any other.
	doneText, unchangedText string
	apply                   applyControlFunc
}

// applyControlFunc applies a control to one run.
type applyControlFunc func(context.Context, client.Writer, *v1alpha1.WorkflowRun) (changed bool, err error)

func (a *app) suspendCommand() *cobra.Command {
	return a.activeRunControlCommand(runControl{
		verb:          "suspend",
		summary:       "Pause runs, so that they start nothing new",
		description:   "Suspend runs. Work that is under way continues, but nothing new starts until you resume them.",
		doneText:      "suspended",
		unchangedText: "is suspended already",
		apply:         setSuspend(true),
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.activeRunControlCommand(runControl{
		verb:          "resume",
		summary:       "Let suspended runs continue",
		description:   "Resume suspended runs.",
		doneText:      "resumed",
		unchangedText: "is not suspended",
		apply:         setSuspend(false),
	})
}

func (a *app) stopCommand() *cobra.Command {
	return a.activeRunControlCommand(runControl{
		verb:          "stop",
		summary:       "Cancel runs, and let their finally stages run",
		description:   "Cancel runs. Their stages are stopped, and then their finally stages run to clean up.",
		doneText:      "is stopping",
		unchangedText: "is stopping already",
		apply:         setCancel(v1alpha1.CancelStop),
	})
}

func (a *app) terminateCommand() *cobra.Command {
	return a.activeRunControlCommand(runControl{
		verb:          "terminate",
		summary:       "Cancel runs, and skip their finally stages",
		description:   "Cancel runs without running their finally stages. To let those run, use stop.",
		doneText:      "is terminating",
		unchangedText: "is terminating already",
		apply:         setCancel(v1alpha1.CancelTerminate),
	})
}

func setSuspend(suspend bool) applyControlFunc {
	return func(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) (bool, error) {
		return actions.Suspend(ctx, writer, run, suspend)
	}
}

func setCancel(mode v1alpha1.CancelMode) applyControlFunc {
	return func(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) (bool, error) {
		return actions.Cancel(ctx, writer, run, mode)
	}
}

// controlOptions holds the flags that all run controls have.
type controlOptions struct {
	*app
	selection *selectionFlags
	all       bool
	dryRun    bool
}

// newControlCommand returns a command with the help and the flags of a run control. The caller sets its RunE.
func (a *app) newControlCommand(control runControl) (*cobra.Command, *controlOptions) {
	o := &controlOptions{app: a}
	command := &cobra.Command{
		Use:               control.verb + " RUN...",
		Short:             control.summary,
		Long:              control.description + "\n\n" + selectRunsHelp,
		Example:           fmt.Sprintf(controlExampleFormat, control.verb),
		Args:              o.validateArgs,
		ValidArgsFunction: a.completeFromCluster(runNames),
	}
	o.selection = a.addSelectionFlags(command)
	command.Flags().BoolVar(&o.all, "all", false, "Select every run in the namespace")
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "Print which runs would be affected, and change nothing")
	return command, o
}

// activeRunControlCommand returns the command of a control that only makes sense for a run that has not ended.
func (a *app) activeRunControlCommand(control runControl) *cobra.Command {
	command, o := a.newControlCommand(control)
	command.RunE = a.withCluster(func(ctx context.Context, c *cluster, names []string) error {
		runs, err := o.findRuns(ctx, c, names)
		if err != nil {
			return err
		}
		if len(names) == 0 {
			// A finished run is an error only if the user has named it.
			runs = slices.DeleteFunc(runs, func(run v1alpha1.WorkflowRun) bool { return run.IsFinished() })
		}
		return o.applyToEach(ctx, c, control, runs)
	})
	return command
}

func (o *controlOptions) validateArgs(_ *cobra.Command, names []string) error {
	hasNames := len(names) > 0
	hasSelection := o.all || o.selection.isSet()
	if hasNames == hasSelection {
		return errors.New(
			"either name runs, or choose them with --all, --selector, --workflow, --phase or --older-than")
	}
	return nil
}

// findRuns returns the named runs or, if there are no names, those that the flags select.
func (o *controlOptions) findRuns(ctx context.Context, c *cluster, names []string) ([]v1alpha1.WorkflowRun, error) {
	if len(names) > 0 {
		return c.findNamedRuns(ctx, names)
	}
	return o.selection.listRuns(ctx, c)
}

// applyToEach prints a line for each run. It continues after an error, and returns the exit code of the last one.
func (o *controlOptions) applyToEach(
	ctx context.Context, c *cluster, control runControl, runs []v1alpha1.WorkflowRun,
) error {
	if len(runs) == 0 {
		o.stderr.Printf("No run to %s in namespace %s.", control.verb, c.namespace)
	}
	var writer client.Writer = c.client
	doneText := control.doneText
	if o.dryRun {
		writer = client.NewDryRunClient(c.client)
		doneText += " (dry run)"
	}
	var lastFailure error
	for i := range runs {
		run := &runs[i]
		changed, err := control.apply(ctx, writer, run)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			o.stderr.Error(err.Error())
			lastFailure = exitError{code: toExitError(ctx, err).code}
		case changed:
			o.stdout.Printf("%s %s", run.Name, doneText)
		default:
			o.stdout.Printf("%s %s", run.Name, control.unchangedText)
		}
	}
	return lastFailure
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

const resubmitHelp = `Start a new run with the same params as an old one, and run all its stages.

The new run follows the Workflow as it is now. It gets the old run's scheduledAt and the values
that its params had, including those that came from defaults. Use -p to change a param. The old
run may have been deleted, as long as it is in history.

` + exitCodesHelp

const resubmitExample = `  # Repeat the newest run, after fixing its Workflow
  windlass resubmit @latest

  # Repeat it with one param changed
  windlass resubmit @latest -p version=1.11`

// resubmitOptions holds the flags of `windlass resubmit`.
type resubmitOptions struct {
	*app
	params paramFlags
	follow followOptions
}

func (a *app) resubmitCommand() *cobra.Command {
	o := &resubmitOptions{app: a}
	command := &cobra.Command{
		Use:               "resubmit RUN",
		Short:             "Start a new run with the params of an old one",
		Long:              resubmitHelp,
		Example:           resubmitExample,
		Args:              requireRun(1),
		ValidArgsFunction: a.completeFromCluster(runNames),
		RunE:              a.withCluster(o.run),
	}
	o.params.addFlags(command.Flags())
	o.follow.addFlagsForNewRun(command.Flags())
	return command
}

func (o *resubmitOptions) run(ctx context.Context, c *cluster, args []string) error {
	overrides, err := o.params.read(o.In)
	if err != nil {
		return exitError{exitRefused, err}
	}
	old, err := runtree.FindDefinitions(ctx, c.client, c.gateway, c.namespace, args[0])
	if err != nil {
		return err
	}
	run, notes, err := actions.BuildResubmission(ctx, c.client, old, actions.StringValues(overrides))
	if err != nil {
		return err
	}
	if err := c.client.Create(ctx, run); err != nil {
		return err
	}
	for _, note := range notes {
		o.stderr.Warn(note)
	}
	o.stderr.Printf("WorkflowRun %s created in namespace %s", run.Name, run.Namespace)
	return o.followToEnd(ctx, c, o.follow, run)
}

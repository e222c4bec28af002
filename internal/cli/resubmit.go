package cli

import (
	"context"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

const resubmitHelp = `Start a new run with the same params as an old one, and run all its stages.

The new run follows the Workflow as it is now. It gets the old run's scheduledAt and the values
that its params had, including those that came from defaults. Use -p to change a param. The old
run may have been deleted, as long as it is in history.

` + repeatSelectionHelp + "\n\n" + exitCodesHelp

const resubmitExample = `  # Repeat the newest run, after fixing its Workflow
  windlass resubmit @latest

  # Repeat it with one param changed
  windlass resubmit @latest -p version=1.11`

// resubmitOptions holds the flags of `windlass resubmit`.
type resubmitOptions struct {
	repeatOptions
	params paramFlags
}

func (a *app) resubmitCommand() *cobra.Command {
	o := &resubmitOptions{repeatOptions: repeatOptions{app: a}}
	command := &cobra.Command{
		Use:               "resubmit RUN",
		Short:             "Start a new run with the params of an old one",
		Long:              resubmitHelp,
		Example:           resubmitExample,
		ValidArgsFunction: a.completeFromCluster(runNames),
		RunE:              a.withCluster(o.run),
	}
	o.params.addFlags(command.Flags())
	o.addFlags(command, 1)
	return command
}

func (o *resubmitOptions) run(ctx context.Context, c *cluster, args []string) error {
	overrides, err := o.params.read(o.In)
	if err != nil {
		return exitError{exitRefused, err}
	}
	if len(args) == 0 {
		resubmit := func(ctx context.Context, c *cluster, old *v1alpha1.WorkflowRun) (*v1alpha1.WorkflowRun, error) {
			return o.resubmit(ctx, c, old.Name, overrides)
		}
		return o.repeatSelected(ctx, c, (*v1alpha1.WorkflowRun).IsFinished, resubmit)
	}
	run, err := o.resubmit(ctx, c, args[0], overrides)
	if err != nil {
		return err
	}
	return o.followToEnd(ctx, c, o.follow, run)
}

// resubmit creates a new run from the old one with a name, and returns it.
func (o *resubmitOptions) resubmit(
	ctx context.Context, c *cluster, name string, overrides map[string]string,
) (*v1alpha1.WorkflowRun, error) {
	old, err := runtree.FindDefinitions(ctx, c.client, c.gateway, c.namespace, name)
	if err != nil {
		return nil, err
	}
	run, notes, err := actions.BuildResubmission(ctx, c.client, old, actions.StringValues(overrides))
	if err != nil {
		return nil, err
	}
	if err := c.client.Create(ctx, run); err != nil {
		return nil, err
	}
	for _, note := range notes {
		o.stderr.Warn(note)
	}
	o.stderr.Printf("WorkflowRun %s created in namespace %s", run.Name, run.Namespace)
	return run, nil
}

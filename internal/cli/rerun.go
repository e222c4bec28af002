package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

func (a *app) rerunCommand() *cobra.Command {
	var how following
	command := &cobra.Command{
		Use:   "rerun RUN [STAGE...]",
		Short: "Run again what did not succeed, and keep the rest",
		Long: `Run again the parts of a finished run that did not succeed, and the named stages with all that needs
them. The run keeps its name, its params and the definitions that it started with.

` + exitHelp,
		Example:           "  windlass rerun @latest\n  windlass rerun release-x7k2p build",
		Args:              needRun(math.MaxInt),
		ValidArgsFunction: a.offer(runThenStage),
		RunE: a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
			run, err := runtree.FindRun(ctx, c.client, c.namespace, args[0])
			if err == nil {
				err = actions.Rerun(ctx, c.client, run, args[1:])
			} else if runtree.IsNotFound(err) {
				if recorded, _ := runtree.LoadFromHistory(ctx, c.gateway, c.namespace, args[0], err); recorded != nil && recorded.Run.Name == args[0] {
					err = runtree.UserErrorf("run %s is only in history, so its stages cannot be kept: start it afresh with `%s`", args[0], c.hints.Windlass("resubmit", recorded.Run))
				}
			}
			if err != nil {
				return err
			}
			a.console.Printf("WorkflowRun %s runs again", run.Name)
			return a.follow(ctx, c, how, run)
		}),
	}
	how.addFlags(command.Flags(), true)
	return command
}

const resubmitHelp = `Start a new run with the scheduledAt and the params that an old one had, defaults included, and with its
Workflow as that is now. The old one may be in history.

` + exitHelp

func (a *app) resubmitCommand() *cobra.Command {
	var (
		how    following
		params paramFlags
	)
	command := &cobra.Command{
		Use:               "resubmit RUN",
		Short:             "Start a new run like an old one",
		Long:              resubmitHelp,
		Example:           "  windlass resubmit @latest -p version=1.11",
		Args:              needRun(1),
		ValidArgsFunction: a.offer(runNames),
	}
	params.addFlags(command.Flags())
	how.addFlags(command.Flags(), true)
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		changed, err := params.read(a.In)
		if err != nil {
			return err
		}
		old, err := runtree.FindDefinitions(ctx, c.client, c.gateway, c.namespace, args[0])
		if err != nil {
			return err
		}
		run, notes, err := actions.BuildResubmission(ctx, c.client, old, actions.StringValues(changed))
		if err != nil {
			return err
		}
		if err := c.client.Create(ctx, run); err != nil {
			return err
		}
		for _, note := range notes {
			a.console.Warn(note)
		}
		a.console.Printf("WorkflowRun %s created in namespace %s", run.Name, run.Namespace)
		return a.follow(ctx, c, how, run)
	})
	return command
}

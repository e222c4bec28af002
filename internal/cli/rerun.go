package cli

import (
	"context"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

const rerunHelp = `Run again the stages of a finished run that did not succeed, and keep the results of the others.

To repeat stages that did succeed, name them. The stages that need them run again too.

The run keeps its name, its params and the definition that it began with, so a rerun does not
see later changes to the Workflow. For that, use resubmit.

` + repeatSelectionHelp + "\n\n" + exitCodesHelp

const rerunExample = `  # Retry what failed in the newest run
  windlass rerun @latest

  # Also repeat the stage "build", and everything that needs it
  windlass rerun release-x7k2p build

  # Retry every failed run of a Workflow, after an outage
  windlass rerun -w nightly --phase Failed,Error --detach`

func (a *app) rerunCommand() *cobra.Command {
	o := &repeatOptions{app: a}
	command := &cobra.Command{
		Use:               "rerun RUN [STAGE...]",
		Short:             "Run again the stages of a run that did not succeed",
		Long:              rerunHelp,
		Example:           rerunExample,
		ValidArgsFunction: a.completeFromCluster(runNamesOrStagePaths),
		RunE: a.withCluster(func(ctx context.Context, c *cluster, args []string) error {
			if len(args) > 0 {
				return a.rerun(ctx, c, o.follow, args[0], args[1:])
			}
			return o.repeatSelected(ctx, c, hasEndedWithFailures, a.rerunFailures)
		}),
	}
	o.addFlags(command, anyNumberOfArgs)
	return command
}

func (a *app) rerun(ctx context.Context, c *cluster, options followOptions, name string, stages []string) error {
	run, err := runtree.FindRun(ctx, c.client, c.namespace, name)
	if runtree.IsNotFound(err) {
		recorded, _ := runtree.LoadFromHistory(ctx, c.gateway, c.namespace, name, err)
		if recorded != nil && recorded.Run.Name == name {
			return runtree.UserErrorf(
				"run %s is only in history, so its stages cannot be kept: start it afresh with `%s`",
				name, c.hints.Windlass("resubmit", recorded.Run))
		}
	}
	if err != nil {
		return err
	}
	if err := a.startRerun(ctx, c, run, stages); err != nil {
		return err
	}
	return a.followToEnd(ctx, c, options, run)
}

func hasEndedWithFailures(run *v1alpha1.WorkflowRun) bool {
	return run.IsFinished() && actions.HasFailures(run)
}

func (a *app) rerunFailures(ctx context.Context, c *cluster, run *v1alpha1.WorkflowRun) (*v1alpha1.WorkflowRun, error) {
	return run, a.startRerun(ctx, c, run, nil)
}

func (a *app) startRerun(ctx context.Context, c *cluster, run *v1alpha1.WorkflowRun, stages []string) error {
	if err := actions.Rerun(ctx, c.client, run, stages); err != nil {
		return err
	}
	a.stderr.Printf("WorkflowRun %s runs again", run.Name)
	return nil
}

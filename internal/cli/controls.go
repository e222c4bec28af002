package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/actions"
)

// order is a command that tells runs what to do.
type order struct {
	verb, short string
	// done and needless say what has become of a run, and that it was so before.
	done, needless string
	// deletes is true of the one order that makes sense for a run that has ended.
	deletes bool
	give    func(context.Context, client.Writer, *v1alpha1.WorkflowRun) (changed bool, err error)
}

// giving fixes the last argument of one of control's orders.
func giving[T any](give func(context.Context, client.Writer, *v1alpha1.WorkflowRun, T) (bool, error), how T) func(context.Context, client.Writer, *v1alpha1.WorkflowRun) (bool, error) {
	return func(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) (bool, error) {
		return give(ctx, writer, run, how)
	}
}

var orders = []order{
	{verb: "suspend", short: "Let runs start nothing new", done: "suspended", needless: "is suspended already", give: giving(actions.Suspend, true)},
	{verb: "resume", short: "Let suspended runs go on", done: "resumed", needless: "is not suspended", give: giving(actions.Suspend, false)},
	{verb: "stop", short: "Cancel runs, and run their finally", done: "is stopping", needless: "is stopping already", give: giving(actions.Cancel, v1alpha1.CancelStop)},
	{verb: "terminate", short: "Cancel runs, without their finally", done: "is terminating", needless: "is terminating already", give: giving(actions.Cancel, v1alpha1.CancelTerminate)},
	{verb: "delete", short: "Delete runs, with their pods and artifacts", done: "deleted", deletes: true, give: actions.Delete},
}

func (a *app) orderCommands() (commands []*cobra.Command) {
	for _, o := range orders {
		var all, dryRun, recorded bool
		command := &cobra.Command{
			Use:               o.verb + " RUN...",
			Short:             o.short,
			Example:           "  windlass " + o.verb + " @latest\n  windlass " + o.verb + " --workflow nightly --dry-run",
			ValidArgsFunction: a.offer(runNames),
		}
		chosen := a.addSelection(command)
		command.Flags().BoolVar(&all, "all", false, "Every run of the namespace")
		command.Flags().BoolVar(&dryRun, "dry-run", false, "Only say which runs")
		if o.deletes {
			command.Flags().BoolVar(&recorded, "history", false,
				"Delete their records and archived logs too, and take runs that are only in history as well")
		}
		command.Args = func(_ *cobra.Command, names []string) error {
			if (len(names) > 0) == (all || chosen.narrows()) {
				return errors.New("either name runs, or choose them with --all, --selector, --workflow, --phase or --older-than")
			}
			return nil
		}
		command.RunE = a.onCluster(func(ctx context.Context, c *cluster, names []string) error {
			if recorded {
				runs, err := c.anywhere(ctx, names, chosen)
				if err != nil {
					return err
				}
				return a.giveOrder(ctx, c, c.withHistory(o, dryRun), runs, dryRun)
			}
			runs, err := c.named(ctx, names)
			if len(names) == 0 {
				runs, err = chosen.runs(ctx, c, c.namespace)
				runs = slices.DeleteFunc(runs, func(run v1alpha1.WorkflowRun) bool { return run.IsFinished() && !o.deletes })
			}
			if err != nil {
				return err
			}
			return a.giveOrder(ctx, c, o, runs, dryRun)
		})
		commands = append(commands, command)
	}
	return commands
}

// giveOrder goes on past a run that refuses it.
func (a *app) giveOrder(ctx context.Context, c *cluster, o order, runs []v1alpha1.WorkflowRun, dryRun bool) (failure error) {
	writer, note := client.Client(c.client), ""
	if dryRun {
		writer, note = client.NewDryRunClient(writer), " (dry run)"
	}
	if len(runs) == 0 {
		a.console.Printf("No run to %s in namespace %s.", o.verb, c.namespace)
	}
	for i := range runs {
		switch changed, err := o.give(ctx, writer, &runs[i]); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			a.console.Error(err.Error())
			end, _ := errors.AsType[exit](classify(ctx, err))
			failure = exit{code: end.code}
		case changed:
			a.results.Printf("%s %s%s", runs[i].Name, o.done, note)
		default:
			a.results.Printf("%s %s", runs[i].Name, o.needless)
		}
	}
	if o.deletes && !dryRun {
		a.awaitDeletion(ctx, c, runs)
	}
	return failure
}

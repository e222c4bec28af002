package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/follow"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

const backfillHelp = `Start the runs that a cron trigger would have started in the past, and wait for them.

A slot is one time at which the schedule was due. The oldest slot goes first. A slot never gets a
second run, so after an interruption you can repeat the command, and it continues where it stopped.
With --rerun-failed, the run of a slot that did not succeed is rerun.

Times are in the trigger's time zone. TRIGGER can be left out if the Workflow has only one schedule.

` + exitCodesHelp

const backfillExample = `  # See which runs January would get
  windlass backfill nightly --from 2027-01-01 --to 2027-01-31 --dry-run

  # Start them, four at a time
  windlass backfill nightly --from 2027-01-01 --to 2027-01-31 --parallel 4`

// backfillOptions holds the flags of `windlass backfill`.
type backfillOptions struct {
	*app
	from, to    string
	parallel    uint16
	detach      bool
	dryRun      bool
	rerunFailed bool
}

func (a *app) backfillCommand() *cobra.Command {
	o := &backfillOptions{app: a}
	command := &cobra.Command{
		Use:               "backfill WORKFLOW [TRIGGER] --from TIME",
		Short:             "Start the runs that a schedule would have started in the past",
		Long:              backfillHelp,
		Example:           backfillExample,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeFromCluster(workflowNames),
		RunE:              a.withCluster(o.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.from, "from", "", "Begin at this date or `time`, such as 2027-01-31 or 2027-01-31T18:30")
	flags.StringVar(&o.to, "to", "", "End at this date or `time`. A date includes the whole day (default now)")
	flags.Uint16Var(&o.parallel, "parallel", 1, "Run this `number` of slots at the same time")
	flags.BoolVarP(&o.detach, "detach", "d", false, "Start all the runs at once, print their names, and return")
	flags.BoolVar(&o.rerunFailed, "rerun-failed", false, "Rerun the slots whose runs have ended without success")
	flags.BoolVar(&o.dryRun, "dry-run", false, "List the slots, and start nothing")
	cobra.CheckErr(command.MarkFlagRequired("from"))
	command.MarkFlagsMutuallyExclusive("parallel", "detach")
	return command
}

func (o *backfillOptions) run(ctx context.Context, c *cluster, args []string) error {
	if o.parallel == 0 {
		return runtree.UserErrorf("--parallel: with 0 nothing would run: give at least 1")
	}
	workflow, err := runtree.FindWorkflow(ctx, c.client, c.namespace, args[0])
	if err != nil {
		return err
	}
	backfill := actions.Backfill{Workflow: workflow, Trigger: optionalSecondArg(args), From: o.from, To: o.to}
	slots, err := backfill.Slots(time.Now())
	if err != nil {
		return err
	}
	if err := actions.ReuseRestoredRuns(ctx, c.client, workflow, slots); err != nil {
		return err
	}
	results := make([]follow.Result, len(slots))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(int(o.parallel))
	for i, slot := range slots {
		group.Go(func() error {
			result, err := o.runSlot(groupCtx, c, slot)
			results[i] = result
			return err
		})
	}
	if err := group.Wait(); err != nil {
		o.stderr.Printf("The runs that have started go on. The same command starts the rest.")
		return err
	}
	return exitForResults(results)
}

// runSlot starts a slot's run and waits for it. The result is empty if there is nothing to wait for.
func (o *backfillOptions) runSlot(ctx context.Context, c *cluster, slot actions.Slot) (follow.Result, error) {
	slotTime := slot.Time.Format(time.RFC3339)
	switch {
	case ctx.Err() != nil:
		return follow.Result{}, ctx.Err()
	case slot.Run == nil:
		o.stderr.Printf("%s is passed over: %s", slotTime, slot.Skipped)
		return follow.Result{}, nil
	case o.dryRun:
		o.stdout.Printf("%s %s", slotTime, slot.Run.Name)
		return follow.Result{}, nil
	}
	created, err := slot.Start(ctx, c.client)
	if err != nil {
		return follow.Result{}, err
	}
	if o.rerunFailed && slot.Run.IsFinished() && slot.Run.Status.Phase != v1alpha1.PhaseSucceeded {
		if err := o.startRerun(ctx, c, slot.Run, nil); err != nil {
			return follow.Result{}, err
		}
	} else if !created {
		o.stderr.Printf("%s has a run already", slotTime)
	}
	if o.detach {
		o.stdout.Printf("%s", slot.Run.Name)
		return follow.Result{}, nil
	}
	follower := follow.Follower{Client: c.client, Console: o.stderr, Hints: c.hints, PrefixRunName: true, Quiet: true}
	result, err := follower.Follow(ctx, slot.Run)
	if err == nil {
		result.Print(o.stderr, slotTime+" "+slot.Run.Name)
	}
	return result, err
}

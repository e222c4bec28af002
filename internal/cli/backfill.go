package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/internal/cli/follow"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

// backfiller is one use of `windlass backfill`.
type backfiller struct {
	*app
	actions.Backfill
	parallel       uint16
	dryRun, detach bool
}

func (a *app) backfillCommand() *cobra.Command {
	b := &backfiller{app: a}
	command := &cobra.Command{
		Use:   "backfill WORKFLOW [TRIGGER] --from TIME",
		Short: "Run the past slots of a schedule",
		Long: `Start the runs that a cron trigger would have, oldest first, and wait for each. A slot that has a run gets
no second, so the same command goes on where an interrupted one stopped. Times are in the trigger's zone.

` + exitHelp,
		Example:           "  windlass backfill nightly --from 2027-01-01 --to 2027-01-31 --parallel 4",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.offer(workflowNames),
		RunE:              a.onCluster(b.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&b.From, "from", "", "The first `time`, such as 2027-01-31 or 2027-01-31T18:30")
	flags.StringVar(&b.To, "to", "", "The last `time`; a date is included whole (default now)")
	flags.Uint16Var(&b.parallel, "parallel", 1, "The `number` of runs under way at once")
	flags.BoolVarP(&b.detach, "detach", "d", false, "Start all at once, print their names, and do not wait")
	flags.BoolVar(&b.dryRun, "dry-run", false, "Only list the slots")
	cobra.CheckErr(command.MarkFlagRequired("from"))
	command.MarkFlagsMutuallyExclusive("parallel", "detach")
	return command
}

func (b *backfiller) run(ctx context.Context, c *cluster, args []string) (err error) {
	if b.parallel == 0 {
		return runtree.UserErrorf("--parallel: with 0 nothing would run: give at least 1")
	}
	if b.Workflow, err = runtree.FindWorkflow(ctx, c.client, c.namespace, args[0]); err != nil {
		return err
	}
	b.Trigger = slices.Concat(args, []string{""})[1]
	slots, err := b.Slots(time.Now())
	if err != nil {
		return err
	}
	if err := actions.ReuseRestoredRuns(ctx, c.client, b.Workflow, slots); err != nil {
		return err
	}
	results := make([]follow.Result, len(slots))
	group, work := errgroup.WithContext(ctx)
	group.SetLimit(int(b.parallel))
	for i, slot := range slots {
		group.Go(func() (err error) {
			results[i], err = b.fill(work, c, slot)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.console.Printf("The runs that have started go on. The same command starts the rest.")
		return err
	}
	return verdict(results)
}

func (b *backfiller) fill(ctx context.Context, c *cluster, slot actions.Slot) (result follow.Result, err error) {
	at := slot.Time.Format(time.RFC3339)
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case slot.Run == nil:
		b.console.Printf("%s is passed over: %s", at, slot.Skipped)
		return result, nil
	case b.dryRun:
		b.results.Printf("%s %s", at, slot.Run.Name)
		return result, nil
	}
	fresh, err := slot.Start(ctx, c.client)
	if err != nil {
		return result, err
	}
	if !fresh {
		b.console.Printf("%s has a run already", at)
	}
	if b.detach {
		b.results.Printf("%s", slot.Run.Name)
		return result, nil
	}
	if result, err = (follow.Follower{Client: c.client, Console: b.console, Hints: c.hints, PrefixRunName: true, Quiet: true}).Follow(ctx, slot.Run); err == nil {
		result.Print(b.console, at+" "+slot.Run.Name)
	}
	return result, err
}

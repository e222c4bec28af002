package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

const repeatSelectionHelp = `Instead of naming a run, you can select finished runs with --selector, --workflow,
--phase or --older-than. They all start at once. Add --dry-run to see which they are.`

// repeatOptions holds the flags of the commands that do a run's work again: rerun and resubmit.
type repeatOptions struct {
	*app
	follow    followOptions
	selection *selectionFlags
	dryRun    bool
}

// repeatFunc does a run's work again, and returns the run in which that happens.
type repeatFunc func(context.Context, *cluster, *v1alpha1.WorkflowRun) (*v1alpha1.WorkflowRun, error)

// addFlags also makes the command require either a selection, or a run and up to maxArgs arguments in all.
func (o *repeatOptions) addFlags(command *cobra.Command, maxArgs int) {
	o.follow.addFlagsForNewRun(command.Flags())
	o.selection = o.addSelectionFlags(command)
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "Print the selected runs, and start nothing")
	command.Args = func(command *cobra.Command, args []string) error {
		if err := o.selection.checkNotBlank(); err != nil {
			return err
		}
		switch isSelection := o.selection.isSet(); {
		case isSelection && len(args) > 0:
			return errors.New("either name a run, or select runs with --selector, --workflow, --phase or --older-than")
		case isSelection:
			return nil
		case o.dryRun:
			return errors.New("--dry-run lists the runs of a selection: add --selector, --workflow or --phase")
		}
		return requireRun(maxArgs)(command, args)
	}
}

// repeatSelected repeats the selected runs that are eligible, and follows them. A run that is refused does not keep the
// others from starting, but gives the command its exit code.
func (o *repeatOptions) repeatSelected(
	ctx context.Context, c *cluster, isEligible func(*v1alpha1.WorkflowRun) bool, repeat repeatFunc,
) error {
	runs, err := o.selection.listRuns(ctx, c)
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(run v1alpha1.WorkflowRun) bool { return !isEligible(&run) })
	if len(runs) == 0 {
		o.stderr.Printf("No run to repeat in namespace %s.", c.namespace)
	}
	var started []client.Object
	var lastFailure error
	for i := range runs {
		if o.dryRun {
			o.stdout.Printf("%s", runs[i].Name)
			continue
		}
		run, err := repeat(ctx, c, &runs[i])
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			o.stderr.Error(runs[i].Name + ": " + err.Error())
			lastFailure = exitError{code: toExitError(ctx, err).code}
		default:
			started = append(started, run)
		}
	}
	if len(started) == 0 {
		return lastFailure
	}
	return cmp.Or(lastFailure, o.followToEnd(ctx, c, o.follow, started...))
}

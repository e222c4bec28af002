package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/follow"
	"windlass.dev/windlass/internal/cli/textview"
	"windlass.dev/windlass/internal/view/runtree"
)

// finalTreeHeight limits the lines of the tree that stays on the terminal when the runs have ended.
const finalTreeHeight = 40

// followOptions says how a command follows its runs.
type followOptions struct {
	// detach prints the names of the runs, and does not follow them.
	detach bool
	logs   bool
	// plain prints a line for each change even on a terminal.
	plain bool
	// quiet prints only what the user must act on, and how each run ended.
	quiet bool
}

// addFlagsForNewRun adds the flags of a command that starts a run. Logs are shown by default.
func (o *followOptions) addFlagsForNewRun(flags *pflag.FlagSet) {
	flags.BoolVarP(&o.detach, "detach", "d", false, "Print the run's name and return, without following the run")
	o.addDisplayFlags(flags, true)
}

func (o *followOptions) addDisplayFlags(flags *pflag.FlagSet, logsByDefault bool) {
	flags.BoolVar(&o.logs, "logs", logsByDefault, "Show the logs of the stages")
	flags.BoolVar(&o.plain, "plain", false, "Print a line for each change instead of a live tree, as in a pipe")
}

// followToEnd shows the progress of the subjects, which are runs or standalone Stages, until they have ended. Then it
// prints their outputs, and returns their exit code.
func (a *app) followToEnd(ctx context.Context, c *cluster, options followOptions, subjects ...client.Object) error {
	if options.detach {
		for _, subject := range subjects {
			a.stdout.Printf("%s", subject.GetName())
		}
		return nil
	}
	results, err := a.showProgress(ctx, c, options, subjects)
	for i, subject := range subjects {
		outputPrefix := ""
		if len(subjects) > 1 {
			outputPrefix = subject.GetName() + "/"
		}
		err = errors.Join(err, a.printResult(ctx, c, subject, results[i], outputPrefix))
	}
	if err != nil {
		return a.stopFollowing(ctx, c, err, subjects, results)
	}
	return exitForResults(results)
}

// printResult prints a subject's outputs and, after a failure, the command that explains it.
func (a *app) printResult(
	ctx context.Context, c *cluster, subject client.Object, result follow.Result, outputPrefix string,
) error {
	// This is only a warning, because a user who may start runs need not be allowed to reach the gateway.
	if err := c.fetchLargeOutputs(ctx, subject.GetNamespace(), result.Outputs); err != nil {
		a.stderr.Warn(fmt.Sprintf("a large output is printed as its reference, since it cannot be fetched: %v", err))
	}
	err := writeOutputs(a.Out, outputPrefix, result.Outputs, printers.IsTerminal(a.Out))
	hasFailed := result.Phase == v1alpha1.PhaseFailed || result.Phase == v1alpha1.PhaseError
	if hasFailed && !c.isTemporary && follow.KindOf(subject) == v1alpha1.KindWorkflowRun {
		a.stderr.Printf("To see why: %s", c.hints.Windlass("why", subject))
	}
	return err
}

// showProgress follows all the subjects at once. On a terminal it shows a live tree of each run, and otherwise a line
// for each change. It returns a result for each subject, even with an error.
func (a *app) showProgress(
	ctx context.Context, c *cluster, options followOptions, subjects []client.Object,
) ([]follow.Result, error) {
	var liveRuns []*runtree.LiveSnapshot
	if a.stderr.CanRedraw() && !options.plain && !options.quiet {
		liveRuns = newLiveSnapshots(c, subjects)
	}
	showsTrees := liveRuns != nil
	if showsTrees {
		closeTrees := a.showLiveTrees(ctx, liveRuns)
		defer closeTrees()
	}

	results := make([]follow.Result, len(subjects))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, subject := range subjects {
		follower := follow.Follower{
			Client:        c.client,
			Console:       a.stderr,
			Hints:         c.hints,
			PrefixRunName: len(subjects) > 1,
			Quiet:         options.quiet || showsTrees,
		}
		if options.logs {
			follower.OpenLog = c.openPodLog
			follower.OpenArchive = c.gateway.OpenLog
		}
		if showsTrees {
			follower.Observe = liveRuns[i].Put
		}
		group.Go(func() error {
			result, err := follower.Follow(groupCtx, subject)
			results[i] = result
			// A tree shows how its run ended, but not that the run was deleted.
			needsFinalLine := options.quiet || (showsTrees && result.Reason == v1alpha1.ReasonDeleted)
			if err == nil && needsFinalLine {
				result.Print(a.stderr, follow.Title(subject))
			}
			return err
		})
	}
	return results, group.Wait()
}

// newLiveSnapshots returns nil if any subject is a standalone Stage, which has no tree.
func newLiveSnapshots(c *cluster, subjects []client.Object) []*runtree.LiveSnapshot {
	var liveRuns []*runtree.LiveSnapshot
	for _, subject := range subjects {
		run, isRun := subject.(*v1alpha1.WorkflowRun)
		if !isRun {
			return nil
		}
		liveRuns = append(liveRuns, runtree.NewLiveSnapshot(c.client, runtree.NewSnapshot(run)))
	}
	return liveRuns
}

// showLiveTrees keeps the trees of the runs at the bottom of the terminal. The function that it returns stops that, and
// prints the trees one last time.
func (a *app) showLiveTrees(ctx context.Context, liveRuns []*runtree.LiveSnapshot) (closeTrees func()) {
	drawTrees := func(width, height int) []string {
		tree := textview.Tree{
			Paint:  a.stderr.Paint,
			Width:  width,
			Height: max(1, height/len(liveRuns)),
			Now:    time.Now(),
		}
		var lines []string
		for _, liveRun := range liveRuns {
			liveRun.Read(ctx, func(root *runtree.Node) { lines = append(lines, tree.Draw(root)...) })
		}
		return lines
	}
	screen := console.ShowScreen(a.ErrOut, func(width, height int) []string {
		// Each run gets at least one line, so there may be too many.
		lines := drawTrees(width, height)
		return lines[:min(len(lines), height)]
	})
	restoreStderr := a.stderr.Redirect(screen)
	return func() {
		restoreStderr()
		screen.Close()
		width, _ := a.stderr.Size()
		a.stderr.Lines(drawTrees(width, finalTreeHeight))
	}
}

// stopFollowing prints why the command ends early, and what happens to each subject that has not ended.
func (a *app) stopFollowing(
	ctx context.Context, c *cluster, cause error, subjects []client.Object, results []follow.Result,
) error {
	exit := toExitError(ctx, cause)
	if exit.cause != nil {
		a.stderr.Error(exit.cause.Error())
	} else {
		a.stderr.Printf("Interrupted.")
	}
	for i, subject := range subjects {
		if results[i].Phase.Ended() {
			continue
		}
		if c.isTemporary {
			a.stderr.Printf("%s is stopped, with local mode.", follow.Title(subject))
		} else {
			a.stderr.Printf("%s goes on in the cluster. To stop it: %s",
				follow.Title(subject), c.hints.Cancel(follow.KindOf(subject), subject))
		}
	}
	return exitError{code: exit.code}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

const exitHelp = `Exit codes: 0 Succeeded, 1 Failed, 2 input or usage refused, 3 Error, 4 Cancelled,
5 no cluster to use, 130 interrupted.`

// lastTreeHeight is the most lines of the tree that stays on a terminal.
const lastTreeHeight = 40

// following is how a command follows its runs to their ends.
type following struct {
	detach, logs, plain bool
	// quiet tells only of what a person must do, and of the ends.
	quiet bool
}

func (f *following) addFlags(flags *pflag.FlagSet, starts bool) {
	if starts {
		flags.BoolVarP(&f.detach, "detach", "d", false, "Print the run's name, and do not follow it")
	}
	flags.BoolVar(&f.logs, "logs", starts, "Show the steps' logs")
	flags.BoolVar(&f.plain, "plain", false, "Print a line for each change, as in a pipe, and no live tree")
}

func kindOf(subject client.Object) string {
	if _, alone := subject.(*v1alpha1.Stage); alone {
		return v1alpha1.KindStage
	}
	return v1alpha1.KindWorkflowRun
}

// follow reports on runs and Stages until they have ended, prints their outputs, and gives their exit code.
func (a *app) follow(ctx context.Context, c *cluster, how following, subjects ...client.Object) error {
	if how.detach {
		for _, subject := range subjects {
			a.results.Printf("%s", subject.GetName())
		}
		return nil
	}
	results, err := a.await(ctx, c, how, subjects)
	for i, subject := range subjects {
		prefix := ""
		if len(subjects) > 1 {
			prefix = subject.GetName() + "/"
		}
		// Not everyone who may start a run may reach the gateway.
		if err := c.loadOutputs(ctx, subject.GetNamespace(), results[i].Outputs); err != nil {
			a.console.Warn(fmt.Sprintf("a large output is printed as its reference, since it cannot be fetched: %v", err))
		}
		err = errors.Join(err, writeOutputs(a.Out, prefix, results[i].Outputs, printers.IsTerminal(a.Out)))
		if phase := results[i].Phase; !c.fleeting && kindOf(subject) == v1alpha1.KindWorkflowRun && (phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseError) {
			a.console.Printf("To see why: %s", c.hints.Windlass("why", subject))
		}
	}
	if err == nil {
		return verdict(results)
	}
	return a.giveUp(ctx, c, err, subjects, results)
}

func (a *app) await(ctx context.Context, c *cluster, how following, subjects []client.Object) ([]follow.Result, error) {
	var trees forest
	alone := slices.ContainsFunc(subjects, func(subject client.Object) bool { return kindOf(subject) == v1alpha1.KindStage })
	if a.console.CanRedraw() && !how.plain && !how.quiet && !alone {
		for _, subject := range subjects {
			trees = append(trees, runtree.NewLiveSnapshot(c.client, runtree.NewSnapshot(subject.(*v1alpha1.WorkflowRun))))
		}
		defer a.show(ctx, trees)()
	}
	results := make([]follow.Result, len(subjects))
	group, ctx := errgroup.WithContext(ctx)
	for i, subject := range subjects {
		follower := follow.Follower{Client: c.client, Console: a.console, Hints: c.hints, PrefixRunName: len(subjects) > 1, Quiet: how.quiet || trees != nil}
		if how.logs {
			follower.OpenLog, follower.OpenArchive = c.openLog, c.gateway.OpenLog
		}
		if trees != nil {
			follower.Observe = trees[i].Put
		}
		group.Go(func() (err error) {
			results[i], err = follower.Follow(ctx, subject)
			// The tree would not say that its run is gone.
			if err == nil && (how.quiet || trees != nil && results[i].Reason == v1alpha1.ReasonDeleted) {
				results[i].Print(a.console, kindOf(subject)+" "+subject.GetName())
			}
			return err
		})
	}
	return results, group.Wait()
}

// forest is the runs that share a terminal.
type forest []*runtree.LiveSnapshot

// show keeps the trees at the foot of the terminal until hide is called, which leaves their last state there.
func (a *app) show(ctx context.Context, trees forest) (hide func()) {
	draw := func(width, height int) (lines []string) {
		tree := textview.Tree{Paint: a.console.Paint, Width: width, Height: max(1, height/len(trees)), Now: time.Now()}
		for _, mirror := range trees {
			mirror.Read(ctx, func(root *runtree.Node) { lines = append(lines, tree.Draw(root)...) })
		}
		return lines
	}
	screen := console.ShowScreen(a.ErrOut, func(width, height int) []string {
		lines := draw(width, height)
		return lines[:min(len(lines), height)]
	})
	restore := a.console.Redirect(screen)
	return func() {
		restore()
		screen.Close()
		width, _ := a.console.Size()
		a.console.Lines(draw(width, lastTreeHeight))
	}
}

// giveUp says why the runs are no longer followed, and what becomes of them.
func (a *app) giveUp(ctx context.Context, c *cluster, cause error, subjects []client.Object, results []follow.Result) error {
	end, _ := errors.AsType[exit](classify(ctx, cause))
	if end.cause != nil {
		a.console.Error(end.cause.Error())
	} else {
		a.console.Printf("Interrupted.")
	}
	for i, subject := range subjects {
		switch kind := kindOf(subject); {
		case results[i].Phase.Ended():
		case c.fleeting:
			a.console.Printf("%s %s is stopped, with local mode.", kind, subject.GetName())
		default:
			a.console.Printf("%s %s goes on in the cluster. To stop it: %s", kind, subject.GetName(), c.hints.Cancel(kind, subject))
		}
	}
	return exit{code: end.code}
}

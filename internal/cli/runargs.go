package cli

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// stagePathHelp is part of the help of each command that takes RUN [STAGE].
const stagePathHelp = `STAGE is the path of a stage:
  build          the stage "build"
  test#2         the item with index 2 of the loop "test"
  deploy/push    the stage "push" in the nested run of "deploy"
  deploy@1/push  the same in the first attempt, if "deploy" was retried`

// anyNumberOfArgs is the limit to give requireRun if there is none.
const anyNumberOfArgs = math.MaxInt

// requireRun requires a run as the first argument, and allows maxArgs arguments in all.
func requireRun(maxArgs int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a run, or write @latest")
		}
		return cobra.MaximumNArgs(maxArgs)(command, args)
	}
}

// optionalSecondArg returns the second argument, or "" if there is none.
func optionalSecondArg(args []string) string {
	if len(args) > 1 {
		return args[1]
	}
	return ""
}

// addRoundFlag adds --round to a command that inspects a run.
func (a *app) addRoundFlag(command *cobra.Command) {
	const usage = "Show the round with this `number` instead of the latest. Round 0 is the run before its first rerun"
	command.Flags().Func("round", usage, func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("write a whole number, 0 or more")
		}
		a.round = new(int32(number))
		return nil
	})
}

// loadSnapshot loads a run from the cluster or from history. It loads the round that --round names, or else the latest.
func (a *app) loadSnapshot(ctx context.Context, c *cluster, name string) (*runtree.Snapshot, error) {
	if a.round == nil {
		return runtree.FindSnapshot(ctx, c.client, c.gateway, c.namespace, name)
	}
	return runtree.FindRoundSnapshot(ctx, c.client, c.gateway, c.namespace, name, *a.round)
}

// loadRunAndPattern resolves the arguments RUN [STAGE]. The stage need not exist yet.
func (a *app) loadRunAndPattern(
	ctx context.Context, c *cluster, args []string,
) (*runtree.Snapshot, runtree.Pattern, error) {
	pattern, err := runtree.ParsePattern(optionalSecondArg(args))
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := a.loadSnapshot(ctx, c, args[0])
	return snapshot, pattern, err
}

// loadRunAndNodes resolves the arguments RUN [STAGE] to at least one node. There are several if STAGE is inside a loop
// and names no item.
func (a *app) loadRunAndNodes(
	ctx context.Context, c *cluster, args []string,
) (*runtree.Snapshot, []*runtree.Node, error) {
	snapshot, pattern, err := a.loadRunAndPattern(ctx, c, args)
	if err != nil {
		return nil, nil, err
	}
	nodes, _, err := pattern.Find(snapshot.Root())
	if err != nil {
		return nil, nil, err
	}
	if len(nodes) == 0 {
		return nil, nil, runtree.UserErrorf("%s has not begun", args[1])
	}
	return snapshot, nodes, nil
}

// runForHints returns the run with the name that a suggested command must use. For a run from history that is its UID,
// because a newer run may have taken its name.
func runForHints(snapshot *runtree.Snapshot) *v1alpha1.WorkflowRun {
	run := *snapshot.Run
	if snapshot.FromHistory {
		run.Name = string(run.UID)
	}
	return &run
}

package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

func (a *app) watchCommand() *cobra.Command {
	var how following
	command := &cobra.Command{
		Use:               "watch RUN...",
		Short:             "Follow runs to their end",
		Long:              "Follow runs to their end, and print their outputs.\n\n" + exitHelp,
		Example:           "  windlass watch @latest --logs",
		Args:              needRun(math.MaxInt),
		ValidArgsFunction: a.offer(runNames),
		RunE:              a.onCluster(func(ctx context.Context, c *cluster, args []string) error { return a.followNamed(ctx, c, how, args) }),
	}
	how.addFlags(command.Flags(), false)
	return command
}

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use:               "wait RUN...",
		Short:             "Wait quietly for runs to end",
		Long:              "Wait for runs to end, and print their outputs.\n\n" + exitHelp + " With --timeout, 124 if it passes.",
		Example:           `  windlass wait "$(windlass run -d release.yaml)" --timeout 30m`,
		Args:              needRun(math.MaxInt),
		ValidArgsFunction: a.offer(runNames),
	}
	command.Flags().DurationVar(&timeout, "timeout", 0, "Give up after this long, and leave the runs going")
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		if timeout != 0 {
			var stop func()
			ctx, stop = context.WithTimeoutCause(ctx, timeout, exit{exitTimedOut, fmt.Errorf("not ended after %s", timeout)})
			defer stop()
		}
		return classify(ctx, a.followNamed(ctx, c, following{quiet: true}, args))
	})
	return command
}

func (a *app) followNamed(ctx context.Context, c *cluster, how following, names []string) error {
	var subjects []client.Object
	for _, name := range names {
		subject, err := c.runOrStage(ctx, name)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(subjects, func(known client.Object) bool { return known.GetUID() == subject.GetUID() }) {
			subjects = append(subjects, subject)
		}
	}
	return a.follow(ctx, c, how, subjects...)
}

// runOrStage finds what `run --detach` has named.
func (c *cluster) runOrStage(ctx context.Context, name string) (client.Object, error) {
	run, err := runtree.FindRun(ctx, c.client, c.namespace, name)
	if alone := new(v1alpha1.Stage); err != nil && c.client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, alone) == nil {
		return alone, nil
	}
	return run, err
}

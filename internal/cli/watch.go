package cli

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	runs, err := c.named(ctx, names)
	if err != nil {
		return err
	}
	subjects := make([]client.Object, len(runs))
	for i := range runs {
		subjects[i] = &runs[i]
	}
	return a.follow(ctx, c, how, subjects...)
}

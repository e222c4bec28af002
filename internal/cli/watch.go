package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

const watchHelp = `Show the progress of runs until they end, and then print their outputs.

` + exitCodesHelp

const waitHelp = `Wait until runs have ended, and then print their outputs.

This is watch for scripts. It prints only how each run ended, and anything that needs a person,
such as an approval. If --timeout passes first, the exit code is 124.

` + exitCodesHelp

const waitExample = `  # Start a run, do something else, and then wait for it
  name=$(windlass run --detach release.yaml)
  windlass wait "$name" --timeout 30m`

func (a *app) watchCommand() *cobra.Command {
	var options followOptions
	command := &cobra.Command{
		Use:               "watch RUN...",
		Short:             "Show the progress of runs until they end",
		Long:              watchHelp,
		Example:           "  # Follow the newest run, with its logs\n  windlass watch @latest --logs",
		Args:              requireRun(anyNumberOfArgs),
		ValidArgsFunction: a.completeFromCluster(runNames),
		RunE: a.withCluster(func(ctx context.Context, c *cluster, names []string) error {
			return a.followByName(ctx, c, options, names)
		}),
	}
	options.addDisplayFlags(command.Flags(), false)
	return command
}

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use:               "wait RUN...",
		Short:             "Wait quietly until runs have ended",
		Long:              waitHelp,
		Example:           waitExample,
		Args:              requireRun(anyNumberOfArgs),
		ValidArgsFunction: a.completeFromCluster(runNames),
	}
	command.Flags().DurationVar(&timeout, "timeout", 0, "Stop waiting after this long, such as 30m. The runs continue")
	command.RunE = a.withCluster(func(ctx context.Context, c *cluster, names []string) error {
		if timeout != 0 {
			timedOut := exitError{exitTimedOut, fmt.Errorf("not ended after %s", timeout)}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, timeout, timedOut)
			defer cancel()
		}
		return withExitCode(ctx, a.followByName(ctx, c, followOptions{quiet: true}, names))
	})
	return command
}

func (a *app) followByName(ctx context.Context, c *cluster, options followOptions, names []string) error {
	var subjects []client.Object
	for _, name := range names {
		subject, err := c.findRunOrStage(ctx, name)
		if err != nil {
			return err
		}
		isDuplicate := slices.ContainsFunc(subjects, func(other client.Object) bool {
			return other.GetUID() == subject.GetUID()
		})
		if !isDuplicate {
			subjects = append(subjects, subject)
		}
	}
	return a.followToEnd(ctx, c, options, subjects...)
}

// findRunOrStage also accepts the name of a standalone Stage, because `run --detach` may have printed one.
func (c *cluster) findRunOrStage(ctx context.Context, name string) (client.Object, error) {
	run, runErr := runtree.FindRun(ctx, c.client, c.namespace, name)
	if runErr == nil {
		return run, nil
	}
	var stage v1alpha1.Stage
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, &stage); err != nil {
		return nil, runErr
	}
	return &stage, nil
}

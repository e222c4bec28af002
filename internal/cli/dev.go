package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"windlass.dev/windlass/internal/local"
)

func (a *app) devCommand() *cobra.Command {
	var verbose bool
	command := &cobra.Command{
		Use:   "dev",
		Short: "Keep a local Windlass up, for kubectl and `windlass run`",
		Long: `Start local mode and keep it up until Ctrl-C. Once it is ready, the line that points kubectl and
windlass at it is printed. Nothing is kept afterwards.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			return a.withLocal(ctx, verbose, func(cluster *local.Cluster, kubeconfig string) error {
				if err := a.serve(ctx, kubeconfig, cluster.Gateway().Address); err != nil {
					return exit{exitUnavailable, fmt.Errorf("printing the kubeconfig's path: %w", err)}
				}
				return nil
			})
		},
	}
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, verboseUsage)
	return command
}

// serve says where the gateway and the kubeconfig are, and waits until ctx ends.
func (a *app) serve(ctx context.Context, kubeconfig, gateway string) error {
	path, err := syntax.Quote(kubeconfig, syntax.LangPOSIX)
	if err != nil {
		return err
	}
	a.console.Printf("The gateway is at %s, with a self-signed certificate.", gateway)
	a.console.Printf("Windlass is up until Ctrl-C. In another terminal:")
	if _, err := fmt.Fprintf(a.Out, "export KUBECONFIG=%s\n", path); err != nil {
		return err
	}
	<-ctx.Done()
	a.console.Printf("Stopping local mode.")
	return nil
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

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
			return a.withLocal(ctx, verbose, func(started *local.Cluster) error {
				if err := a.serve(ctx, started.KubeConfig); err != nil {
					return exit{exitUnavailable, fmt.Errorf("writing the kubeconfig: %w", err)}
				}
				return nil
			})
		},
	}
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, verboseUsage)
	return command
}

// serve keeps a kubeconfig on disk until ctx ends. Only its owner can read it, since whoever holds
// it can run commands on this host.
func (a *app) serve(ctx context.Context, kubeconfig []byte) error {
	file, err := os.CreateTemp("", "windlass-*.kubeconfig")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(kubeconfig)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	path, err := syntax.Quote(file.Name(), syntax.LangPOSIX)
	if err != nil {
		return err
	}
	a.console.Printf("Windlass is up until Ctrl-C. In another terminal:")
	if _, err := fmt.Fprintf(a.Out, "export KUBECONFIG=%s\n", path); err != nil {
		return err
	}
	<-ctx.Done()
	a.console.Printf("Stopping local mode.")
	return nil
}

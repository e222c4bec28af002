package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) uninstallCommand() *cobra.Command {
	var (
		yes     bool
		timeout time.Duration
	)
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Delete all work, and then Windlass, from a cluster",
		Long: `Delete every workflow and run in all namespaces, wait for the manager to let go of them, and then delete
the agents and the installation, with the gateway's volume. Without --yes, only say what would go.`,
		Args: cobra.NoArgs,
	}
	command.Flags().BoolVar(&yes, "yes", false, "Go ahead")
	command.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "How long to wait for the work to go")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *a.flags.Namespace != "" {
			return fmt.Errorf("this removes Windlass from every namespace, not only from %s: leave out --namespace", *a.flags.Namespace)
		}
		return nil
	}
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, _ []string) error { return a.uninstall(ctx, c, yes, timeout) })
	return command
}

func (a *app) uninstall(ctx context.Context, target *cluster, yes bool, timeout time.Duration) error {
	found, err := Survey(ctx, target.client)
	if err != nil {
		return exit{exitUnavailable, err}
	}
	work := cmp.Or(found.String(), "no work")
	if !yes {
		return exit{exitRefused, fmt.Errorf("this would delete %s, and the namespace windlass-system with the artifacts on the gateway's volume: add --yes to do so", work)}
	}
	a.console.Printf("Deleting %s.", work)
	draining, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	left, err := Drain(draining, target.client)
	switch {
	case ctx.Err() != nil:
		return exit{code: exitInterrupted}
	case err != nil && draining.Err() != nil:
		return exit{exitFailed, fmt.Errorf("still there after %s: %s. Windlass stays installed, since only its manager can let go of them: see that it runs, and try again", timeout, cmp.Or(left.String(), work))}
	case err == nil:
		err = Remove(ctx, target.client)
	}
	if err != nil {
		return exit{exitUnavailable, err}
	}
	a.console.Printf("Windlass is uninstalled. Kubernetes is removing the namespace windlass-system.")
	return nil
}

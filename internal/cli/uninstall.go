package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

const uninstallHelp = `Remove Windlass from a cluster, with every Workflow and run in every namespace.

The command first deletes the workflows and runs, and waits until the manager has cleaned up after
them. Then it deletes the agents and the installation, including the gateway's volume and the data
on it. Without --yes, it only says what it would delete.`

const uninstallExample = `  # See what would be deleted
  windlass uninstall

  # Delete it
  windlass uninstall --yes`

// uninstallOptions holds the flags of `windlass uninstall`.
type uninstallOptions struct {
	*app
	confirmed bool
	timeout   time.Duration
}

func (a *app) uninstallCommand() *cobra.Command {
	o := &uninstallOptions{app: a}
	command := &cobra.Command{
		Use:     "uninstall",
		Short:   "Remove Windlass from a cluster, with all workflows and runs",
		Long:    uninstallHelp,
		Example: uninstallExample,
		Args:    cobra.NoArgs,
		PreRunE: o.refuseNamespaceFlag,
		RunE:    a.withCluster(o.run),
	}
	command.Flags().BoolVar(&o.confirmed, "yes", false, "Confirm that everything is to be deleted")
	command.Flags().DurationVar(&o.timeout, "timeout", 10*time.Minute,
		"Give up if the workflows and runs have not been deleted after this long")
	return command
}

func (o *uninstallOptions) refuseNamespaceFlag(*cobra.Command, []string) error {
	if namespace := *o.kubeFlags.Namespace; namespace != "" {
		return fmt.Errorf(
			"this removes Windlass from every namespace, not only from %s: leave out --namespace", namespace)
	}
	return nil
}

// run deletes the work before the installation, because only the manager removes the work's finalizers.
func (o *uninstallOptions) run(ctx context.Context, c *cluster, _ []string) error {
	work, err := describeWork(ctx, c.client)
	if err != nil {
		return exitError{exitUnavailable, err}
	}
	work = cmp.Or(work, "no work")
	if !o.confirmed {
		return exitError{exitRefused, fmt.Errorf("this would delete %s, and the namespace windlass-system "+
			"with the artifacts on the gateway's volume: add --yes to do so", work)}
	}

	o.stderr.Printf("Deleting %s.", work)
	deleteCtx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	remainingWork, err := deleteWork(deleteCtx, c.client)
	switch {
	case ctx.Err() != nil:
		return exitError{code: exitInterrupted}
	case err != nil && deleteCtx.Err() != nil:
		return exitError{exitFailed, fmt.Errorf("still there after %s: %s. Windlass stays installed, "+
			"since only its manager can remove their finalizers: check that it is running, and try again",
			o.timeout, cmp.Or(remainingWork, work))}
	case err != nil:
		return exitError{exitUnavailable, err}
	}

	if err := deleteInstallation(ctx, c.client); err != nil {
		return exitError{exitUnavailable, err}
	}
	o.stderr.Printf("Windlass is uninstalled. Kubernetes is removing the namespace windlass-system.")
	return nil
}

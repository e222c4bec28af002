package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/ui"
)

const uiPortUsage = "Serve the UI on this `port` of 127.0.0.1. By default, any free port is used"

const uiHelp = `Serve the web UI on this machine until you press Ctrl-C, and print the link to it.

The UI acts with the permissions of your kubeconfig. So can anyone who has the link, until this
command ends. Do not share it.`

const uiExample = `  # Browse the runs of the namespace ci
  windlass ui -n ci

  # Use a fixed port
  windlass ui --port 8642`

func (a *app) uiCommand() *cobra.Command {
	var port uint16
	command := &cobra.Command{
		Use:               "ui",
		Short:             "Show runs, workflows and history in a browser",
		Long:              uiHelp,
		Example:           uiExample,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withCluster(func(ctx context.Context, c *cluster, _ []string) error {
			kubeconfig, _ := a.kubeFlags.ToRawKubeConfigLoader().RawConfig() // Connecting has already read it.
			server, err := c.listenForUI(ctx, port, cmp.Or(*a.kubeFlags.Context, kubeconfig.CurrentContext))
			if err != nil {
				return err
			}
			a.stderr.Printf("The UI is up until Ctrl-C. Open this link, and keep it to yourself:")
			a.stdout.Printf("%s", server.Link())
			return server.Serve(ctx)
		}),
	}
	command.Flags().Uint16Var(&port, "port", 0, uiPortUsage)
	return command
}

// listenForUI opens the port of a UI for the cluster. The pages show clusterName in their header.
func (c *cluster) listenForUI(ctx context.Context, port uint16, clusterName string) (*ui.Server, error) {
	server, err := ui.Listen(ctx, port, ui.Options{
		Client:    c.client,
		OpenLog:   c.openPodLog,
		Gateway:   c.gateway,
		Cluster:   clusterName,
		Namespace: c.namespace,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: choose another port, or name none", err)
	}
	return server, nil
}

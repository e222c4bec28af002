package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/ui"
)

const portUsage = "The UI's `port` on 127.0.0.1; any free one by default"

func (a *app) uiCommand() *cobra.Command {
	var port uint16
	command := &cobra.Command{
		Use:   "ui",
		Short: "Show runs, workflows and history in a browser",
		Long: `Serve the web UI on this machine until Ctrl-C, and print the link to it. The UI acts with your kubeconfig,
and so can whoever has the link: its token is good until this command ends.`,
		Example:           "  windlass ui -n ci\n  windlass ui --port 8642",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onCluster(func(ctx context.Context, c *cluster, _ []string) error {
			kubeconfig, _ := a.flags.ToRawKubeConfigLoader().RawConfig() // it has been read
			server, err := c.listen(ctx, port, cmp.Or(*a.flags.Context, kubeconfig.CurrentContext))
			if err != nil {
				return err
			}
			a.console.Printf("The UI is up until Ctrl-C. Open this link, and keep it to yourself:")
			a.results.Printf("%s", server.Link())
			return server.Serve(ctx)
		}),
	}
	command.Flags().Uint16Var(&port, "port", 0, portUsage)
	return command
}

// listen returns a UI for the cluster, which shows it under a name.
func (c *cluster) listen(ctx context.Context, port uint16, name string) (*ui.Server, error) {
	server, err := ui.Listen(ctx, port, ui.Options{Client: c.client, OpenLog: c.openLog, Gateway: c.gateway, Cluster: name, Namespace: c.namespace})
	if err != nil {
		return nil, fmt.Errorf("%w: choose another port, or name none", err)
	}
	return server, nil
}

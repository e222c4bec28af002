package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"mvdan.cc/sh/v3/syntax"

	"windlass.dev/windlass/internal/local"
)

const devHelp = `Start Windlass on this machine, and keep it running until you press Ctrl-C.

When it is ready, the command prints a link to the UI, and an "export KUBECONFIG=..." line. Paste
that line into another terminal to use windlass and kubectl there. Images are ignored: each stage
runs as a process of this host, as you. Everything is deleted when the command ends.`

func (a *app) devCommand() *cobra.Command {
	var (
		verbose bool
		uiPort  uint16
	)
	command := &cobra.Command{
		Use:     "dev",
		Short:   "Keep Windlass running on this machine, with its UI",
		Long:    devHelp,
		Example: "  # Start local mode, with the UI on a fixed port\n  windlass dev --ui-port 8642",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := withInterrupt(command.Context())
			defer stop()
			return a.withLocalMode(ctx, verbose, func(localCluster *local.Cluster, kubeconfigPath string) error {
				return withExitCode(ctx, a.serveLocalMode(ctx, localCluster, kubeconfigPath, uiPort))
			})
		},
	}
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, verboseUsage)
	command.Flags().Uint16Var(&uiPort, "ui-port", 0, uiPortUsage)
	return command
}

// serveLocalMode prints where the gateway, the UI and the kubeconfig are, and serves the UI until ctx ends.
func (a *app) serveLocalMode(
	ctx context.Context, localCluster *local.Cluster, kubeconfigPath string, uiPort uint16,
) error {
	c, err := a.connectWithConfig(localCluster.Config, metav1.NamespaceDefault, false)
	if err != nil {
		return err
	}
	server, err := c.listenForUI(ctx, uiPort, "local mode")
	if err != nil {
		return err
	}
	quotedPath, err := syntax.Quote(kubeconfigPath, syntax.LangPOSIX)
	if err != nil {
		return fmt.Errorf("quoting the kubeconfig's path: %w", err)
	}
	a.stderr.Printf("The gateway is at %s, with a self-signed certificate.", localCluster.GatewayEndpoint().Address)
	a.stderr.Printf("The UI is at %s", server.Link())
	a.stderr.Printf("Windlass is up until Ctrl-C. In another terminal:")
	if _, err := fmt.Fprintf(a.Out, "export KUBECONFIG=%s\n", quotedPath); err != nil {
		return fmt.Errorf("printing the kubeconfig's path: %w", err)
	}
	err = server.Serve(ctx)
	a.stderr.Printf("Stopping local mode.")
	return err
}

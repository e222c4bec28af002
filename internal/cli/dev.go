package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"mvdan.cc/sh/v3/syntax"

	"windlass.dev/windlass/internal/local"
)

func (a *app) devCommand() *cobra.Command {
	var (
		verbose bool
		port    uint16
	)
	command := &cobra.Command{
		Use:   "dev",
		Short: "Keep a local Windlass up, with its UI, for kubectl and `windlass run`",
		Long: `Start local mode and keep it up until Ctrl-C. Once it is ready, the link to its UI is printed, and the line
that points kubectl and windlass at it. Nothing is kept afterwards.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			return a.withLocal(ctx, verbose, func(started *local.Cluster, kubeconfig string) error {
				return classify(ctx, a.serve(ctx, started, kubeconfig, port))
			})
		},
	}
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, verboseUsage)
	command.Flags().Uint16Var(&port, "ui-port", 0, portUsage)
	return command
}

// serve says where the gateway, the UI and the kubeconfig are, and serves the UI until ctx ends.
func (a *app) serve(ctx context.Context, started *local.Cluster, kubeconfig string, port uint16) error {
	c, err := a.dial(started.Config, metav1.NamespaceDefault, false)
	if err != nil {
		return err
	}
	server, err := c.listen(ctx, port, "local mode")
	if err != nil {
		return err
	}
	path, err := syntax.Quote(kubeconfig, syntax.LangPOSIX)
	if err == nil {
		a.console.Printf("The gateway is at %s, with a self-signed certificate.", started.GatewayEndpoint().Address)
		a.console.Printf("The UI is at %s", server.Link())
		a.console.Printf("Windlass is up until Ctrl-C. In another terminal:")
		_, err = fmt.Fprintf(a.Out, "export KUBECONFIG=%s\n", path)
	}
	if err != nil {
		return fmt.Errorf("printing the kubeconfig's path: %w", err)
	}
	err = server.Serve(ctx)
	a.console.Printf("Stopping local mode.")
	return err
}

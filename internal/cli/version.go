package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// release is set by the linker, in a release archive.
var release string

// versions is what `windlass version` prints.
type versions struct {
	Client   string `json:"client"`
	Platform string `json:"platform"`
	// Manager is the image of the cluster's manager.
	Manager string `json:"manager,omitempty"`
}

func (a *app) versionCommand() *cobra.Command {
	var clientOnly bool
	command := &cobra.Command{Use: "version", Short: "Print the CLI's version, and the image of the cluster's manager", Args: cobra.NoArgs}
	output := addFormat(command, formatJSON, formatYAML)
	command.Flags().BoolVar(&clientOnly, "client", false, "Do not ask the cluster")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		build, _ := debug.ReadBuildInfo() // every build is of a module
		found := versions{Client: cmp.Or(release, build.Main.Version), Platform: runtime.GOOS + "/" + runtime.GOARCH}
		if !clientOnly {
			if found.Manager, err = a.managerImage(command.Context()); err != nil {
				a.console.Printf("The manager's version is not known: %v", err)
			}
		}
		if output.forPrograms() {
			return encode(a.Out, output, found)
		}
		a.results.Printf("windlass %s %s", found.Client, found.Platform)
		if found.Manager != "" {
			a.results.Printf("manager %s", found.Manager)
		}
		return nil
	}
	return command
}

func (a *app) managerImage(ctx context.Context) (string, error) {
	*a.flags.Timeout = shortPatience.String()
	c, err := a.connect()
	if err != nil {
		return "", err
	}
	var manager appsv1.Deployment
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: a.home, Name: "windlass-manager"}, &manager); err != nil {
		return "", err
	}
	return manager.Spec.Template.Spec.Containers[0].Image, nil
}

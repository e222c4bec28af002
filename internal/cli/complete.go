package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// shortPatience is for questions to the cluster that a person should not have to wait for.
const shortPatience = 3 * time.Second

func complete(command *cobra.Command, flag string, with cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, with))
}

// offer completes from a cluster. A shell has no place for an error, so then there is nothing to offer.
func (a *app) offer(find func(ctx context.Context, c *cluster, args []string) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		*a.flags.Timeout = shortPatience.String()
		if c, err := a.connect(); err == nil {
			words = slices.DeleteFunc(find(command.Context(), c, args), func(word string) bool { return !strings.HasPrefix(word, typed) })
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

func runNames(ctx context.Context, c *cluster, named []string) []string {
	found, _ := runtree.ListNames(ctx, c.client, v1alpha1.KindWorkflowRun, c.namespace)
	return slices.DeleteFunc(append(found, runtree.Latest), func(name string) bool { return slices.Contains(named, name) })
}

func workflowNames(ctx context.Context, c *cluster, _ []string) []string {
	found, _ := runtree.ListNames(ctx, c.client, v1alpha1.KindWorkflow, c.namespace)
	return found
}

// runThenStage offers the runs, and then the paths of the stages of one.
func runThenStage(ctx context.Context, c *cluster, args []string) (paths []string) {
	if len(args) == 0 {
		return runNames(ctx, c, nil)
	}
	seen, err := c.look(ctx, args[:1])
	if err != nil {
		return nil
	}
	for node := range seen.Root().All() {
		if node.Path != "" && !strings.Contains(node.Path, "#") {
			paths = append(paths, node.Path)
		}
	}
	return paths
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.flags.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeNamespaces(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.offer(func(ctx context.Context, c *cluster, _ []string) (found []string) {
		var list corev1.NamespaceList
		_ = c.client.List(ctx, &list)
		for _, namespace := range list.Items {
			found = append(found, namespace.Name)
		}
		return found
	})(command, args, typed)
}

package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// This file has the shell completion. A shell has nowhere to show an error, so on any error there are no candidates.

// candidatesFunc returns the words that may come next, given the arguments that have been typed.
type candidatesFunc func(ctx context.Context, c *cluster, args []string) []string

func registerFlagCompletion(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

// completeFromCluster returns a completion function that connects to the cluster to find its candidates.
func (a *app) completeFromCluster(findCandidates candidatesFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		c, err := a.connectQuickly()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		candidates := slices.DeleteFunc(findCandidates(command.Context(), c, args), func(word string) bool {
			return !strings.HasPrefix(word, prefix)
		})
		return candidates, cobra.ShellCompDirectiveNoFileComp
	}
}

// runNames returns the runs that are not on the command line yet.
func runNames(ctx context.Context, c *cluster, args []string) []string {
	names, _ := runtree.ListNames(ctx, c.client, v1alpha1.KindWorkflowRun, c.namespace)
	names = append(names, runtree.Latest)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) })
}

func workflowNames(ctx context.Context, c *cluster, _ []string) []string {
	names, _ := runtree.ListNames(ctx, c.client, v1alpha1.KindWorkflow, c.namespace)
	return names
}

func namespaceNames(ctx context.Context, c *cluster, _ []string) []string {
	var namespaces corev1.NamespaceList
	if err := c.client.List(ctx, &namespaces); err != nil {
		return nil
	}
	var names []string
	for _, namespace := range namespaces.Items {
		names = append(names, namespace.Name)
	}
	return names
}

// runNamesOrStagePaths completes RUN [STAGE]. It leaves out the items of loops, of which there may be thousands.
func runNamesOrStagePaths(ctx context.Context, c *cluster, args []string) []string {
	if len(args) == 0 {
		return runNames(ctx, c, nil)
	}
	snapshot, err := runtree.FindSnapshot(ctx, c.client, c.gateway, c.namespace, args[0])
	if err != nil {
		return nil
	}
	var paths []string
	for node := range snapshot.Root().All() {
		if !node.IsRoot() && !strings.Contains(node.Path, "#") {
			paths = append(paths, node.Path)
		}
	}
	return paths
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	kubeconfig, _ := a.kubeFlags.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(kubeconfig.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

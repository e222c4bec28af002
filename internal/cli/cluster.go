package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/internal/view/runtree"
)

// cluster is a connection to a cluster that has Windlass.
type cluster struct {
	client  client.WithWatch
	pods    corev1client.PodsGetter
	gateway *proxyclient.Client
	// namespace is enforced if it was given as a flag.
	namespace string
	enforced  bool
	hints     console.Hints
	// fleeting is true if the cluster ends with the command.
	fleeting bool
}

// addClusterFlags adds kubectl's flags for choosing a cluster and a namespace. Help shows the usual ones.
func (a *app) addClusterFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	a.flags = genericclioptions.NewConfigFlags(true)
	a.flags.CacheDir = nil // nothing is cached
	a.flags.AddFlags(flags)
	flags.StringVar(&a.home, "windlass-namespace", proxyclient.DefaultNamespace, "The namespace that Windlass is installed in")
	usual := map[string]string{"kubeconfig": "The kubeconfig file; kubectl's other such flags work too", "context": "The kubeconfig's context", "namespace": "The namespace"}
	flags.VisitAll(func(flag *pflag.Flag) { flag.Usage, flag.Hidden = usual[flag.Name], usual[flag.Name] == "" })
	complete(root, "context", a.completeContexts)
	complete(root, "namespace", a.completeNamespaces)
}

// connect reaches the cluster that the flags and the kubeconfig choose.
func (a *app) connect() (*cluster, error) {
	config, err := a.flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, enforced, err := a.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	c, err := a.dial(config, namespace, enforced)
	if err != nil {
		return nil, err
	}
	// Tokens and passwords are left out, since the commands are printed.
	for _, flag := range []struct {
		name  string
		value *string
	}{{"kubeconfig", a.flags.KubeConfig}, {"context", a.flags.Context}, {"cluster", a.flags.ClusterName}, {"user", a.flags.AuthInfoName}, {"server", a.flags.APIServer}} {
		if *flag.value != "" {
			c.hints.Flags = append(c.hints.Flags, "--"+flag.name, *flag.value)
		}
	}
	return c, nil
}

func (a *app) dial(config *rest.Config, namespace string, enforced bool) (*cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // each pod costs a few requests, and the API server shares itself out fairly
	config.Wrap(listwatch.LimitJSONDepth)
	config.WarningHandlerWithContext = serverWarnings{a.console}
	objects, err := client.NewWithWatch(config, client.Options{Scheme: manager.Scheme(), FieldValidation: "Strict"})
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &cluster{client: objects, pods: core, gateway: proxyclient.New(config, core, a.home), namespace: namespace, enforced: enforced}
	if c.hints.Program = a.program; !enforced {
		c.hints.DefaultNamespace = namespace
	}
	return c, submit.CheckInstalled(objects.RESTMapper())
}

// clusterWork is what a command does once it is connected.
type clusterWork func(ctx context.Context, c *cluster, args []string) error

// onCluster connects for some work, and gives its error an exit code.
func (a *app) onCluster(work clusterWork) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if given := *a.flags.Namespace; given != "" && validation.IsDNS1123Label(given) != nil {
			return fmt.Errorf("--namespace: %q cannot be the name of one: write lower-case letters, digits and hyphens", given)
		}
		c, err := a.connect()
		if err != nil {
			return exit{exitUnavailable, err}
		}
		c.hints.Round = a.round
		ctx, stop := untilInterrupted(command.Context())
		defer stop()
		return classify(ctx, work(ctx, c, args))
	}
}

// sight is a run as it is now, or as history has it, with the part of it that a command line names.
type sight struct {
	*runtree.Snapshot
	pattern runtree.Pattern
}

// hinted is the run as a hint must name it: in history by its UID, since a later run may have its name.
func (v sight) hinted() *v1alpha1.WorkflowRun {
	run := *v.Run
	if v.FromHistory {
		run.Name = string(run.UID)
	}
	return &run
}

// look reads the arguments RUN [STAGE].
func (c *cluster) look(ctx context.Context, args []string) (v sight, err error) {
	if v.pattern, err = runtree.ParsePattern(slices.Concat(args, []string{""})[1]); err != nil {
		return v, err
	}
	v.Snapshot, err = c.snapshot(ctx, args[0])
	return v, err
}

// lookAt returns the nodes that the arguments RUN [STAGE] name, of which there is at least one.
func (c *cluster) lookAt(ctx context.Context, args []string) (sight, []*runtree.Node, error) {
	v, err := c.look(ctx, args)
	if err != nil {
		return v, nil, err
	}
	nodes, _, err := v.pattern.Find(v.Root())
	if err == nil && len(nodes) == 0 {
		err = runtree.UserErrorf("%s has not begun", args[1])
	}
	return v, nodes, err
}

func (c *cluster) openLog(ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	return c.pods.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
}

type serverWarnings struct{ console *console.Console }

func (w serverWarnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.console.Warn(text)
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/kubectl"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/operator"
	"windlass.dev/windlass/internal/transfer"
)

// cluster is a connection to a cluster that has Windlass.
type cluster struct {
	client client.WithWatch
	pods   corev1client.PodsGetter
	// namespace is enforced if it was given as a flag.
	namespace string
	enforced  bool
	// kubectl is what takes kubectl there.
	kubectl kubectl.Flags
	// gateway is set in local mode.
	gateway *transfer.Endpoint
}

// addClusterFlags adds kubectl's flags for choosing a cluster and a namespace.
func addClusterFlags(flags *pflag.FlagSet) *genericclioptions.ConfigFlags {
	config := genericclioptions.NewConfigFlags(true)
	config.CacheDir = nil // nothing is cached
	config.AddFlags(flags)
	return config
}

// connect reaches the cluster that the flags and the kubeconfig choose.
func (a *app) connect(flags *genericclioptions.ConfigFlags) (cluster, error) {
	config, err := flags.ToRESTConfig()
	if err != nil {
		return cluster{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, enforced, err := flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return cluster{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	target, err := a.dial(config, namespace, enforced)
	// Tokens and passwords are left out, since the commands are printed.
	for _, flag := range []struct {
		name  string
		value *string
	}{{"kubeconfig", flags.KubeConfig}, {"context", flags.Context}, {"cluster", flags.ClusterName}, {"user", flags.AuthInfoName}, {"server", flags.APIServer}} {
		if *flag.value != "" {
			target.kubectl = append(target.kubectl, "--"+flag.name, *flag.value)
		}
	}
	return target, err
}

func (a *app) dial(config *rest.Config, namespace string, enforced bool) (cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // each pod costs a few requests, and the API server shares itself out fairly
	config.WarningHandlerWithContext = serverWarnings{a.console}
	objects, err := client.NewWithWatch(config, client.Options{Scheme: operator.Scheme(), FieldValidation: "Strict"})
	if err != nil {
		return cluster{}, err
	}
	pods, err := corev1client.NewForConfig(config)
	if err != nil {
		return cluster{}, err
	}
	return cluster{client: objects, pods: pods, namespace: namespace, enforced: enforced}, submit.CheckInstalled(objects.RESTMapper())
}

func (c cluster) openLog(ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	return c.pods.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
}

type serverWarnings struct{ console *console.Console }

func (w serverWarnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.console.Warn(text)
}

const verboseUsage = "Also print the logs of local mode's manager and node"

// withLocal calls use with a cluster on this machine and the path of its kubeconfig, and then removes both.
func (a *app) withLocal(ctx context.Context, verbose bool, use func(started *local.Cluster, kubeconfig string) error) error {
	options := local.Options{Log: logr.Discard(), Notices: a.console}
	if verbose {
		options.Log = funcr.New(func(name, fields string) { a.console.Printf("%s %s", name, fields) }, funcr.Options{})
	}
	a.console.Printf("Starting local mode: images are ignored, and commands run on this host, as you.")
	started, err := local.Start(ctx, options)
	if err != nil && ctx.Err() != nil {
		return exit{code: exitInterrupted}
	}
	if err != nil {
		return exit{exitUnavailable, fmt.Errorf("starting local mode: %w", err)}
	}
	defer func() {
		if err := started.Stop(); err != nil {
			a.console.Warn("stopping local mode: " + err.Error())
		}
	}()
	// Only its owner can read the file, since whoever holds it can run commands on this host.
	file, err := os.CreateTemp("", "windlass-*.kubeconfig")
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.Write(started.KubeConfig)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return exit{exitUnavailable, fmt.Errorf("writing the kubeconfig: %w", err)}
	}
	return use(started, file.Name())
}

// Package agent makes the calls of one namespace's TaskSets. It decides when a call may be sent:
// only after this process has claimed it, and a second time only if it is idempotent.
package agent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/agent/resourceaction"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/kube/statusclient"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/spec/resource"
)

const (
	// Program is the agent's name in the image.
	Program = "windlass-agent"
	// DrainTimeout is how long an agent that is told to stop waits for the calls that it has claimed.
	DrainTimeout = 80 * time.Second
)

// Options is what an agent is told.
type Options struct {
	Namespace string
	// Instance is that of the TaskSets which it serves.
	Instance string
	// PlanDir has the files for reaching the gateway, and ScratchDir takes responses on their way there.
	PlanDir, ScratchDir string
	// Plugin has no name in the agent that makes the HTTP calls.
	Plugin PluginOptions
}

// PrepareFlag has the program call Prepare, and end.
const PrepareFlag = "--prepare"

// Args returns the program's arguments.
func (o Options) Args() []string {
	args := []string{"--namespace", o.Namespace, "--plan", o.PlanDir, "--scratch", o.ScratchDir}
	if o.Instance != "" {
		args = append(args, "--instance-id", o.Instance)
	}
	if plugin := o.Plugin; plugin.Name != "" {
		args = append(args, "--plugin", plugin.Name, "--port", strconv.Itoa(plugin.Port), "--token-dir", plugin.TokenDir, "--account-dir", plugin.AccountDir)
	}
	return args
}

// Main runs the program and returns its exit code.
func Main(args []string) int {
	log.SetLogger(zap.New())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	code, err := dispatch(ctx, args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return 1
	}
	return code
}

func dispatch(ctx context.Context, args []string) (int, error) {
	if len(args) > 0 && args[0] == resource.Subcommand {
		return resourceaction.Main(ctx, args[1:])
	}
	var options Options
	flags := flag.NewFlagSet(Program, flag.ExitOnError)
	flags.StringVar(&options.Namespace, "namespace", "default", "namespace whose TaskSets to serve")
	flags.StringVar(&options.Instance, "instance-id", "", "instance whose TaskSets to serve")
	flags.StringVar(&options.PlanDir, "plan", "", "folder with the files for reaching the gateway")
	flags.StringVar(&options.ScratchDir, "scratch", "", "folder for responses that are kept as artifacts")
	flags.StringVar(&options.Plugin.Name, "plugin", "", "executor plugin to serve, in the place of HTTP calls")
	flags.IntVar(&options.Plugin.Port, "port", 0, "the plugin's port")
	flags.StringVar(&options.Plugin.TokenDir, "token-dir", "", "folder with the token that the plugin is called with")
	flags.StringVar(&options.Plugin.AccountDir, "account-dir", "", "folder for the token of the plugin's service account")
	prepare := flags.Bool(PrepareFlag[2:], false, "write the plugin's tokens, and end")
	_ = flags.Parse(args) // it exits on an error
	cluster, err := config.GetConfig()
	switch {
	case err != nil:
		return 0, err
	case *prepare:
		return 0, WritePluginTokens(ctx, cluster, options)
	}
	return 0, Run(ctx, cluster, options)
}

func newSender(ctx context.Context, mgr manager.Manager, options Options) (*sender, error) {
	gateway, err := gatewayclient.NewForPod(options.PlanDir)
	if err == nil && options.Plugin.Name != "" {
		var token []byte
		token, err = os.ReadFile(filepath.Join(options.Plugin.TokenDir, plugin.TokenFile))
		options.Plugin.token = string(token)
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := renewAccount(ctx, mgr.GetConfig(), options); err != nil {
				log.Log.Error(err, "The plugin's token was not renewed")
			}
		}, accountRenewal)
	}
	return &sender{
		Options: options, gateway: gateway, clients: newClients(), large: newLargeBodies(),
		secrets: &secrets{live: mgr.GetAPIReader(), namespace: options.Namespace, known: utilcache.NewLRUExpireCache(maxSecrets)},
	}, err
}

// finishedBytes is the memory for the TaskSets that have just completed.
const finishedBytes = 8 << 20

// Run serves a namespace until ctx ends, and then until the calls in flight are recorded.
func Run(ctx context.Context, cluster *rest.Config, options Options) error {
	serving, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	// An agent whose account or binding is gone ends, so that the manager makes them again.
	endIfDenied := func(err error) {
		if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			end(err)
		}
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme)); err != nil {
		return err
	}
	cluster = rest.CopyConfig(cluster)
	cluster.Wrap(listwatch.LimitJSONDepth)
	settings := manager.Options{
		Scheme:     scheme,
		NewClient:  statusclient.NewClient,
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: ctrlconfig.Controller{MaxConcurrentReconciles: 8, SkipNameValidation: new(true)},
		Cache: cache.Options{
			DefaultNamespaces:    map[string]cache.Config{options.Namespace: {}},
			DefaultLabelSelector: scope.Scope{Instance: options.Instance}.Restrict(labels.Everything()),
			DefaultWatchErrorHandler: func(ctx context.Context, reflector *toolscache.Reflector, err error) {
				toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
				endIfDenied(err)
			},
		},
	}
	summarycache.Install(&settings, finishedBytes)
	mgr, err := manager.New(cluster, settings)
	if err != nil {
		return err
	}
	sender, err := newSender(serving, mgr, options)
	if err != nil {
		return err
	}
	calls := newCalls()
	if err := setup(mgr, calls, sender, endIfDenied); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		calls.drain(DrainTimeout)
		end(nil)
	})()
	if err := mgr.Start(serving); err != nil || ctx.Err() != nil {
		return err
	}
	return context.Cause(serving)
}

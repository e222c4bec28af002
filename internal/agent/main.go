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
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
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
	"windlass.dev/windlass/internal/resource"
	"windlass.dev/windlass/internal/resource/act"
	"windlass.dev/windlass/internal/transfer"
)

const (
	// Program is the agent's name in the image.
	Program = "windlass-agent"
	// DrainTime is how long an agent that is told to stop waits for the calls that it has claimed.
	DrainTime = 80 * time.Second
)

// Main runs the program and returns its exit code.
func Main(args []string) int {
	log.SetLogger(zap.New())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if len(args) > 0 && args[0] == resource.Subcommand {
		code, err := act.Main(ctx, args[1:])
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
			return 1
		}
		return code
	}
	flags := flag.NewFlagSet(Program, flag.ExitOnError)
	namespace := flags.String("namespace", "default", "namespace whose TaskSets to serve")
	plan := flags.String("plan", "", "folder with the files for reaching the gateway")
	_ = flags.Parse(args) // it exits on an error
	cluster, err := config.GetConfig()
	gateway, unreachable := transfer.ForPod(*plan)
	if err = errors.Join(err, unreachable); err == nil {
		err = Run(ctx, cluster, *namespace, gateway)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return 1
	}
	return 0
}

// Run serves a namespace until ctx ends, and then until the calls in flight are recorded.
func Run(ctx context.Context, cluster *rest.Config, namespace string, gateway *transfer.Client) error {
	serving, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	// An agent whose account or binding is gone ends, so that the manager makes them again.
	endIfDenied := func(err error) {
		if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			end(err)
		}
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	mgr, err := manager.New(cluster, manager.Options{
		Scheme:     scheme,
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: ctrlconfig.Controller{MaxConcurrentReconciles: 8, SkipNameValidation: new(true)},
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{namespace: {}},
			DefaultTransform:  cache.TransformStripManagedFields(),
			DefaultWatchErrorHandler: func(ctx context.Context, reflector *toolscache.Reflector, err error) {
				toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
				endIfDenied(err)
			},
		},
	})
	if err != nil {
		return err
	}
	calls := newCalls()
	if err := setup(mgr, calls, newSender(namespace, gateway), endIfDenied); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		calls.drain(DrainTime)
		end(nil)
	})()
	if err := mgr.Start(serving); err != nil || ctx.Err() != nil {
		return err
	}
	return context.Cause(serving)
}

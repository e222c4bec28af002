// Package manager puts the reconcilers and the webhooks together. The manager's program, local
// mode and the tests all run what it builds.
package manager

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/controller/cabundle"
	"windlass.dev/windlass/internal/controller/gc"
	"windlass.dev/windlass/internal/controller/gc/remotepods"
	"windlass.dev/windlass/internal/controller/gc/stoppedpods"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/controller/restore"
	"windlass.dev/windlass/internal/controller/stage"
	"windlass.dev/windlass/internal/controller/taskset"
	"windlass.dev/windlass/internal/controller/workflow"
	"windlass.dev/windlass/internal/controller/workflowrun"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/kube/statusclient"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/webhook/receiver"
	webhooks "windlass.dev/windlass/internal/webhook/v1alpha1"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/pod"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
	"windlass.dev/windlass/internal/workload/remotepod"
)

// Options is what an operator is made from.
type Options struct {
	// Manager sets the servers, leader election and logging. Its scheme and cache are replaced.
	Manager manager.Options
	// Image holds the runner and the agent.
	Image pod.Image
	// Gateway keeps artifacts, large values and history.
	Gateway gatewayclient.Endpoint
	// IgnoreImages is for a node that runs no images: no registry is asked for an entrypoint.
	IgnoreImages bool
	// Namespace is the manager's own, whose plugins serve every namespace.
	Namespace string
	// Scope is which objects are reconciled.
	Scope scope.Scope
	// Agent is what agents are made from. By default they have Image, and stay up for five idle minutes.
	Agent taskset.AgentSettings
	// MaxActiveRuns is how many outermost runs may be under way in one namespace, or 0 for any number.
	MaxActiveRuns int32
	// CallbackURL is where delegates reach the gateway, if that is not at its own address.
	CallbackURL string
	// RemoteCleanupTimeout is how long a deleted Stage tries to delete its pods elsewhere, five minutes by default.
	RemoteCleanupTimeout time.Duration
	// TriggerClock tells triggers the time. It is the real clock by default.
	TriggerClock clock.PassiveClock
	// Memory is what work is held back by. By default it is this process's heap, against the Go runtime's limit.
	Memory memory.Gauge
}

const (
	defaultAgentIdle = 5 * time.Minute
	// workers is the number of objects of one kind that are reconciled at once. A worker mostly
	// waits for the API server.
	workers = 16
	// finishedFraction gives whole finished objects a sixteenth of the manager's memory.
	finishedFraction = 16
)

// Scheme returns a scheme with Windlass's kinds and Kubernetes' own.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return scheme
}

// New returns a manager with the four reconcilers and the webhooks, ready to be started.
func New(config *rest.Config, options Options) (manager.Manager, error) {
	options.Manager.Scheme, options.Manager.Cache = Scheme(), cacheOptions(options.Scope)
	options.Manager.Controller.MaxConcurrentReconciles = workers
	options.Manager.Controller.SkipNameValidation = new(true) // a test starts several in one process
	options.Manager.NewClient = statusclient.NewClient
	if options.Memory.Used == nil {
		options.Memory = memory.NewProcessGauge()
	}
	summarycache.Install(&options.Manager, options.Memory.CacheSize(finishedFraction))
	lanes, direct := throttle.NewScheduler(), config
	config = rest.CopyConfig(config)
	config.Wrap(listwatch.LimitJSONDepth)
	config.Wrap(lanes.WrapTransport)
	mgr, err := manager.New(config, options.Manager)
	if err != nil {
		return nil, err
	}
	// The context only registers indexes with a cache that has not started, so nothing waits on it.
	ctx, plans := context.Background(), compile.NewCache()
	webhooks.Setup(mgr, plans, options.Scope)
	triggerClock := cmp.Or[clock.PassiveClock](options.TriggerClock, clock.RealClock{})
	receiver.Setup(mgr, plans, triggerClock)
	var entrypoints *entrypoint.Finder
	catalog, calls := &plugin.Catalog{Cache: mgr.GetClient(), APIReader: mgr.GetAPIReader(), SharedNamespace: options.Namespace},
		call.Executor{Gateway: options.Gateway, CallbackURL: options.CallbackURL}
	options.Agent.Image, options.Agent.IdleTimeout = cmp.Or(options.Agent.Image, options.Image), cmp.Or(options.Agent.IdleTimeout, defaultAgentIdle)
	if options.Agent.Instance = options.Scope.Instance; options.Scope.Namespace != "" {
		catalog.SharedNamespace = ""
	}
	if !options.IgnoreImages {
		calls.Plugins = catalog
		entrypoints = entrypoint.NewFinder(mgr.GetAPIReader(), clock.RealClock{})
	}
	sites := &remotepod.Targets{LocalConfig: direct, Secrets: mgr.GetAPIReader(), UnreachableTimeout: cmp.Or(options.RemoteCleanupTimeout, remotepod.DefaultUnreachableTimeout)}
	stages := expectations.New(mgr.GetClient(), mgr.GetAPIReader())
	logs, err := podlogs.Setup(ctx, mgr, options.Gateway)
	if err != nil {
		return nil, err
	}
	desk, err := lockmanager.Setup(mgr, func(ctx context.Context) error { return stages.WaitForCache(ctx, options.Scope) })
	return mgr, errors.Join(err,
		ownerindex.Setup(ctx, mgr.GetFieldIndexer()),
		workflow.Setup(ctx, mgr, options.Scope, plans, triggerClock, options.Gateway),
		workflowrun.Setup(ctx, mgr, desk, lanes, stages, plans, workflowrun.Options{
			Gateway: options.Gateway, Logs: logs, MaxActive: options.MaxActiveRuns, Memory: options.Memory,
		}),
		stage.Setup(mgr, desk, lanes, stages, plans, pod.Executor{Image: options.Image, Gateway: options.Gateway, Entrypoints: entrypoints}, calls, sites, logs, options.Memory),
		remotepods.Setup(mgr, sites),
		stoppedpods.Setup(mgr),
		taskset.Setup(ctx, mgr, lanes, options.Agent, options.Gateway, catalog),
		gc.Setup(ctx, mgr, lanes, options.Gateway, logs),
		restore.Setup(ctx, mgr, options.Gateway),
		cabundle.Setup(mgr, options.Scope, options.Gateway),
		mgr.Add(telemetry.CollectActiveRuns(mgr.GetClient())),
	)
}

// cacheOptions keeps only a remit's work, its pods and claims, and plugins, in memory, and of the pods only what is read.
func cacheOptions(ours scope.Scope) cache.Options {
	claims, _ := labels.Parse(v1alpha1.LabelClaim) // a key alone is a valid selector
	var compactor pod.Compactor
	options := cache.Options{
		ByObject: map[client.Object]cache.ByObject{
			&v1alpha1.WorkflowRun{}:         {Label: ours.Restrict(labels.Everything())},
			&v1alpha1.Stage{}:               {Label: ours.Restrict(labels.Everything())},
			&v1alpha1.TaskSet{}:             {Label: ours.Restrict(labels.Everything())},
			&corev1.PersistentVolumeClaim{}: {Label: ours.Restrict(claims)},
			&corev1.ConfigMap{}:             {Label: plugin.ConfigMapLabels.AsSelector()},
			&corev1.Pod{}: {Label: ours.Restrict(scope.PodSelector()), Transform: func(object any) (any, error) {
				if cached, ok := object.(*corev1.Pod); ok {
					compactor.Compact(cached)
				}
				return object, nil
			}},
		},
	}
	if ours.Namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{ours.Namespace: {}}
	}
	return options
}

// Package manager wires the controllers and the webhooks into one controller-runtime manager. The manager's program
// (cmd/manager), local mode and the integration tests all run what New returns.
//
// Read setupControllers for the list of all controllers.
package manager

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/controller/cabundle"
	"windlass.dev/windlass/internal/controller/gc"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/controller/podpool"
	"windlass.dev/windlass/internal/controller/restore"
	"windlass.dev/windlass/internal/controller/stage"
	"windlass.dev/windlass/internal/controller/taskset"
	"windlass.dev/windlass/internal/controller/workflow"
	"windlass.dev/windlass/internal/controller/workflowrun"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/policies"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/kube/statusclient"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/webhook/receiver"
	webhooks "windlass.dev/windlass/internal/webhook/v1alpha1"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/pod"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
	"windlass.dev/windlass/internal/workload/pod/imagevolume"
	"windlass.dev/windlass/internal/workload/pod/kueue"
	"windlass.dev/windlass/internal/workload/remotepod"
	"windlass.dev/windlass/internal/workload/sharedpod"
)

const (
	// workersPerController is how many objects each controller reconciles at once. A worker spends most of its time
	// waiting for the API server.
	workersPerController = 16
	// finishedCacheDivisor gives the cache of whole finished objects a sixteenth of the manager's memory.
	finishedCacheDivisor = 16
)

// Scheme returns a scheme with Windlass's kinds and Kubernetes' own.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return scheme
}

// New returns a manager with all the controllers and webhooks, ready to be started.
func New(config *rest.Config, options Options) (manager.Manager, error) {
	options.setDefaults()

	managerOptions := options.Manager
	managerOptions.Scheme = Scheme()
	managerOptions.Cache = newCacheOptions(options.Scope)
	managerOptions.NewClient = statusclient.NewClient
	managerOptions.Controller.MaxConcurrentReconciles = workersPerController
	managerOptions.Controller.SkipNameValidation = new(true) // Tests start several managers in one process.
	summarycache.Install(&managerOptions, options.Memory.CacheSize(finishedCacheDivisor))

	scheduler := throttle.NewScheduler()
	scheduledConfig := rest.CopyConfig(config)
	scheduledConfig.Wrap(listwatch.LimitJSONDepth)
	scheduledConfig.Wrap(scheduler.WrapTransport)
	standard, err := manager.New(scheduledConfig, managerOptions)
	if err != nil {
		return nil, fmt.Errorf("creating the manager: %w", err)
	}
	mgr := eventLimitingManager{Manager: standard, scheduler: scheduler}

	policyResolver, err := policies.Setup(mgr, options.Namespace, options.Clock)
	if err != nil {
		return nil, err
	}

	shared := dependencies{
		scheduler: scheduler,
		programs:  compile.NewCache(),
		limiter:   &expr.Limiter{},
		policies:  policyResolver,
		pools:     sharedpod.NewPools(options.Clock),
		targets: &remotepod.Targets{
			LocalConfig:        config,
			Secrets:            mgr.GetAPIReader(),
			Gateway:            newRemoteGateway(mgr, options),
			UnreachableTimeout: options.RemoteCleanupTimeout,
		},
	}
	webhooks.Setup(mgr, shared.programs, options.Scope, shared.limiter, shared.policies)
	receiver.Setup(mgr, shared.programs, options.TriggerClock, shared.limiter)
	// The context is only used to register indexes with a cache that has not started, so nothing waits on it.
	if err := setupControllers(context.Background(), mgr, options, shared); err != nil {
		return nil, fmt.Errorf("setting up the controllers: %w", err)
	}
	return mgr, nil
}

// eventLimitingManager gives every controller an event recorder that the scheduler limits.
type eventLimitingManager struct {
	manager.Manager
	scheduler *throttle.Scheduler
}

func (m eventLimitingManager) GetEventRecorder(name string) recorder.EventRecorder {
	return m.scheduler.LimitEvents(m.Manager.GetEventRecorder(name))
}

// dependencies holds what several controllers and webhooks share.
type dependencies struct {
	scheduler *throttle.Scheduler
	programs  *compile.Cache
	limiter   *expr.Limiter
	policies  *policies.Resolver
	pools     *sharedpod.Pools
	targets   *remotepod.Targets
}

// setupControllers adds every controller to the manager.
func setupControllers(ctx context.Context, mgr manager.Manager, options Options, shared dependencies) error {
	// The run reconciler creates Stages and the Stage reconciler acts on them, so the two share one tracker.
	stageTracker := expectations.New(mgr.GetClient(), mgr.GetAPIReader()).WithClock(options.Clock)
	locks, err := lockmanager.Setup(mgr, options.Clock, func(ctx context.Context) error {
		return stageTracker.WaitForCache(ctx, options.Scope)
	})
	if err != nil {
		return err
	}
	logs, err := podlogs.Setup(ctx, mgr, options.Gateway, options.Clock)
	if err != nil {
		return err
	}

	plugins := newPluginCatalog(mgr, options)
	pods, err := newPodExecutor(ctx, mgr, options, shared.policies)
	if err != nil {
		return err
	}

	return errors.Join(
		ownerindex.Setup(ctx, mgr.GetFieldIndexer()),
		workflow.Setup(ctx, mgr, workflow.Options{
			Clock:    options.TriggerClock,
			Scope:    options.Scope,
			Programs: shared.programs,
			Limiter:  shared.limiter,
			Gateway:  options.Gateway,
		}),
		workflowrun.Setup(ctx, mgr, workflowrun.Options{
			Clock:        options.Clock,
			Locks:        locks,
			Scheduler:    shared.scheduler,
			StageTracker: stageTracker,
			Programs:     shared.programs,
			Limiter:      shared.limiter,
			Gateway:      options.Gateway,
			Logs:         logs,
			Policies:     shared.policies,
			MaxActive:    options.MaxActiveRuns,
			Memory:       options.Memory,
		}),
		stage.Setup(mgr, stage.Options{
			Clock:     options.Clock,
			Locks:     locks,
			Scheduler: shared.scheduler,
			Tracker:   stageTracker,
			Programs:  shared.programs,
			Limiter:   shared.limiter,
			Pods:      pods,
			Pools:     shared.pools,
			Calls:     newCallExecutor(options, plugins, shared.policies),
			Policies:  shared.policies,
			Targets:   shared.targets,
			Logs:      logs,
			Memory:    options.Memory,
		}),
		podpool.Setup(ctx, mgr, podpool.Options{
			Clock: options.Clock, Pools: shared.pools, Pods: pods, Locks: locks, Logs: logs, Address: options.Address,
		}),
		taskset.Setup(ctx, mgr, taskset.Options{
			Agent:     options.Agent,
			Gateway:   options.Gateway,
			Plugins:   plugins,
			Policies:  shared.policies,
			Scheduler: shared.scheduler,
			Clock:     options.Clock,
		}),
		setupHousekeeping(ctx, mgr, options, shared, logs),
		mgr.Add(telemetry.CollectActiveRuns(mgr.GetClient())),
		mgr.Add(telemetry.CollectLostLockHolders(locks.LostHolders)),
	)
}

// setupHousekeeping adds the controllers that start no work.
func setupHousekeeping(
	ctx context.Context, mgr manager.Manager, options Options, shared dependencies, logs *podlogs.Archiver,
) error {
	return errors.Join(
		gc.Setup(ctx, mgr, gc.Options{
			Gateway:     options.Gateway,
			Scheduler:   shared.scheduler,
			Clock:       options.Clock,
			Logs:        logs,
			Targets:     shared.targets,
			IsPodNeeded: stage.NeedsPod,
		}),
		restore.Setup(ctx, mgr, options.Gateway, options.Clock),
		cabundle.Setup(mgr, options.Scope, options.Gateway, options.Clock),
	)
}

// newRemoteGateway returns what remote pods need in order to use the gateway, or nil if there is no gateway.
func newRemoteGateway(mgr manager.Manager, options Options) *remotepod.Gateway {
	if options.Gateway.Address == "" {
		return nil
	}
	return &remotepod.Gateway{
		Internal:  options.Gateway,
		External:  options.ExternalGateway,
		Namespace: options.Namespace,
		APIReader: mgr.GetAPIReader(),
		Writer:    mgr.GetClient(),
	}
}

func newPluginCatalog(mgr manager.Manager, options Options) *plugin.Catalog {
	plugins := &plugin.Catalog{Cache: mgr.GetClient(), APIReader: mgr.GetAPIReader()}
	if options.Scope.Namespace == "" {
		plugins.SharedNamespace = options.Namespace
	}
	return plugins
}

// newPodExecutor returns the executor for pods. The Stage reconciler adds its clients.
func newPodExecutor(
	ctx context.Context, mgr manager.Manager, options Options, resolver *policies.Resolver,
) (pod.Executor, error) {
	placer, err := pod.NewPlacer(ctx, mgr.GetClient(), mgr.GetFieldIndexer())
	pods := pod.Executor{
		Image:    options.Image,
		Gateway:  options.Gateway,
		Policies: resolver,
		Placer:   placer,
		Kueue:    kueue.NewReasons(mgr.GetAPIReader(), mgr.GetRESTMapper(), options.Clock),
	}
	if !options.IgnoreImages {
		pods.Entrypoints = entrypoint.NewFinder(mgr.GetAPIReader(), options.Clock, options.CloudIdentity)
	}
	// A manager that serves one namespace may not list the nodes.
	if err == nil && options.UseImageVolumes && options.Scope.Namespace == "" {
		pods.ImageVolumes, err = imagevolume.Setup(mgr, options.Clock)
	}
	return pods, err
}

// newCallExecutor returns the executor for calls. The Stage reconciler adds its clients.
func newCallExecutor(options Options, plugins *plugin.Catalog, resolver *policies.Resolver) call.Executor {
	calls := call.Executor{Gateway: options.Gateway, CallbackURL: options.CallbackURL, Policies: resolver}
	if !options.IgnoreImages {
		calls.Plugins = plugins
	}
	return calls
}

// newCacheOptions limits the cache to the runs, Stages, TaskSets, pods and volume claims in a scope, and to the
// ConfigMaps that define plugins. Pods and namespaces are stripped to the fields that the controllers read.
func newCacheOptions(managed scope.Scope) cache.Options {
	var compactor pod.Compactor
	compactPod := func(object any) (any, error) {
		if cached, ok := object.(*corev1.Pod); ok {
			compactor.Compact(cached)
		}
		return object, nil
	}
	hasClaimLabel, _ := labels.Parse(v1alpha1.LabelClaim) // A key alone is a valid selector.
	options := cache.Options{
		ByObject: map[client.Object]cache.ByObject{
			&v1alpha1.WorkflowRun{}:         {Label: managed.Restrict(labels.Everything())},
			&v1alpha1.Stage{}:               {Label: managed.Restrict(labels.Everything())},
			&v1alpha1.TaskSet{}:             {Label: managed.Restrict(labels.Everything())},
			&corev1.PersistentVolumeClaim{}: {Label: managed.Restrict(hasClaimLabel)},
			&corev1.ConfigMap{}:             {Label: plugin.ConfigMapLabels.AsSelector()},
			&corev1.Namespace{}:             {Transform: policies.StripNamespace},
			&corev1.Pod{}:                   {Label: managed.Restrict(scope.PodSelector()), Transform: compactPod},
		},
	}
	if managed.Namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{managed.Namespace: {}}
	}
	return options
}

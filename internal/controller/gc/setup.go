package gc

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/podlogs"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/workload/remotepod"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=windlass.dev,resources=workflows;stages,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;delete

// runIndex finds both a run and its pods by the value that the pods have in v1alpha1.LabelRun.
const runIndex = "podGC"

// Options holds what the controllers need.
type Options struct {
	Gateway   gatewayclient.Endpoint
	Scheduler *throttle.Scheduler
	Clock     clock.PassiveClock
	// Logs is nil if there is no gateway.
	Logs *podlogs.Archiver
	// Targets reaches the remote pods.
	Targets *remotepod.Targets
	// IsPodNeeded reports whether a Stage has yet to record the outcome of one of its pods.
	// The Stage controller provides it, since that package imports this one.
	IsPodNeeded func(*v1alpha1.Stage, *corev1.Pod) bool
}

// Setup adds all the controllers of this package.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("indexing pods and runs by the run's name: %w", err)
	}
	return errors.Join(
		setupTTL(mgr, options),
		setupPods(mgr, options),
		setupClaims(mgr),
		setupRecords(mgr, options),
		setupRemotePods(mgr, options),
		setupStoppedPods(mgr, options),
	)
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	byRunLabel := func(pod client.Object) []string { return []string{pod.GetLabels()[v1alpha1.LabelRun]} }
	byOwnName := func(run client.Object) []string { return []string{names.LabelValue(run.GetName())} }
	return errors.Join(
		indexer.IndexField(ctx, &corev1.Pod{}, runIndex, byRunLabel),
		indexer.IndexField(ctx, &v1alpha1.WorkflowRun{}, runIndex, byOwnName))
}

// listByRun lists the pods of a run, or the run itself. The items share memory with the cache.
func listByRun(ctx context.Context, cache client.Reader, namespace, runLabel string, into client.ObjectList) error {
	err := cache.List(ctx, into, client.InNamespace(namespace),
		client.MatchingFields{runIndex: runLabel}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return fmt.Errorf("listing the objects of run %s: %w", runLabel, err)
	}
	return nil
}

// getObject reads an object, and reports whether it exists.
func getObject(
	ctx context.Context, reader client.Reader, key client.ObjectKey, into client.Object, options ...client.GetOption,
) (found bool, err error) {
	err = reader.Get(ctx, key, into, options...)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading %s: %w", key.Name, err)
	}
	return err == nil, nil
}

// whenBecomes returns a predicate that passes the events in which a condition becomes true for an object.
func whenBecomes[Object client.Object](condition func(Object) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return condition(e.Object.(Object)) },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return condition(e.ObjectNew.(Object)) && !condition(e.ObjectOld.(Object))
		},
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	})
}

func requestFor(object client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}
}

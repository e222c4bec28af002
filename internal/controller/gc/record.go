package gc

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/podlogs"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

const (
	// recordPatience is how long after its end a run that someone has deleted waits for the gateway.
	// It outlasts a restart of the gateway, and a gateway that never comes up does not keep runs for ever.
	recordPatience = 5 * time.Minute
	// namespaceRecheck is the pause between two looks at the namespace of such a run.
	namespaceRecheck = 3 * time.Second
	// slotRecheck is the pause between two looks at the Workflow of a run whose slot is not stored yet.
	slotRecheck = time.Second
)

// recordReleaser takes FinalizerRecord off a run once history has the run and its logs are archived.
// A schedule's run also waits until its Workflow has stored the slot, which would otherwise get a second run.
type recordReleaser struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	keeper   *values.AsyncStore
	logs     *podlogs.Watcher
	backlog  *throttle.Gate
	// started is when this manager began to ask the gateway.
	started func() time.Time
}

func setupRecords(mgr manager.Manager, lanes *throttle.Scheduler, gateway gatewayclient.Endpoint, logs *podlogs.Archiver) error {
	r := &recordReleaser{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("windlass.dev/history"),
		keeper: values.NewAsyncStore(gateway), logs: logs.NewWatcher(), backlog: lanes.NewGate(),
		started: sync.OnceValue(time.Now),
	}
	due := predicate.NewPredicateFuncs(func(run client.Object) bool {
		return awaitsRecord(run.(*v1alpha1.WorkflowRun))
	})
	return builder.ControllerManagedBy(mgr).Named("release-recorded-run").
		WatchesRawSource(r.keeper).WatchesRawSource(r.logs).WatchesRawSource(r.backlog).
		For(&v1alpha1.WorkflowRun{}, builder.WithPredicates(due)).
		Complete(r)
}

// awaitsRecord reports whether a run is over, and has not yet been seen to be recorded.
func awaitsRecord(run *v1alpha1.WorkflowRun) bool {
	over := run.IsFinished() || run.DeletionTimestamp != nil
	return over && controllerutil.ContainsFinalizer(run, v1alpha1.FinalizerRecord)
}

func (r *recordReleaser) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	started := r.started()
	var run v1alpha1.WorkflowRun
	err := r.client.Get(ctx, request.NamespacedName, &run, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !awaitsRecord(&run) || !r.backlog.AdmitCleanup(ctx, &run) {
		return reconcile.Result{}, nil
	}
	logs, err := r.logs.ArchiveRun(ctx, &run)
	if err != nil {
		return reconcile.Result{}, err
	}
	slotOpen, err := holdsSlot(ctx, r.client, &run)
	if err != nil {
		return reconcile.Result{}, err
	}
	if r.keeper.IsRecorded(&run, &run, r.recorder) && !logs.Any() && !slotOpen {
		return reconcile.Result{}, r.release(ctx, &run)
	}
	if run.DeletionTimestamp == nil && slotOpen {
		return reconcile.Result{RequeueAfter: slotRecheck}, nil
	}
	if run.DeletionTimestamp == nil {
		return reconcile.Result{}, nil
	}
	givesUp, err := r.givesUp(ctx, &run, started)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !givesUp {
		return reconcile.Result{RequeueAfter: namespaceRecheck}, nil
	}
	return reconcile.Result{}, r.release(ctx, &run)
}

// givesUp reports whether a deleted run is to go without its record: it has waited long enough, or its namespace is
// being deleted. A gateway that is up gets a moment in either case.
func (r *recordReleaser) givesUp(ctx context.Context, run *v1alpha1.WorkflowRun, started time.Time) (bool, error) {
	if min(time.Since(started), time.Since(run.DeletionTimestamp.Time)) < namespaceRecheck {
		return false, nil
	}
	if min(time.Since(started), time.Since(history.FinishedAt(run))) > recordPatience {
		return true, nil
	}
	var namespace corev1.Namespace
	if err := r.live.Get(ctx, client.ObjectKey{Name: run.Namespace}, &namespace); err != nil {
		return false, fmt.Errorf("reading namespace %s: %w", run.Namespace, err)
	}
	return namespace.DeletionTimestamp != nil, nil
}

// release removes the finalizer, unless the run has changed. It may have been rerun, and its event is on the way.
func (r *recordReleaser) release(ctx context.Context, run *v1alpha1.WorkflowRun) error {
	before := &metav1.PartialObjectMetadata{ObjectMeta: run.ObjectMeta}
	before.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	after := before.DeepCopy()
	controllerutil.RemoveFinalizer(after, v1alpha1.FinalizerRecord)
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	err := r.client.Patch(throttle.WithCleanupPriority(ctx), after, patch)
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("removing the finalizer of run %s: %w", run.Name, err)
}

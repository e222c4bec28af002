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
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/telemetry"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

const (
	// recordTimeout is how long after its end a deleted run waits for history. It is longer than a restart of the
	// gateway takes, and it keeps a gateway that never comes up from holding runs for ever.
	recordTimeout = 5 * time.Minute
	// deletedRunRecheckInterval is how often such a run is reconciled, to see whether its namespace is being deleted.
	deletedRunRecheckInterval = 3 * time.Second
	// slotRecheckInterval is how often a run is reconciled while its Workflow has not recorded the run's slot.
	slotRecheckInterval = time.Second
	// maxRunsInBacklog limits how many deleted runs are remembered to have waited in history's backlog.
	maxRunsInBacklog = 50_000
)

// recordReconciler removes FinalizerRecord from a run once history has the run and its logs are archived. The run of a
// cron trigger also waits until its Workflow has recorded the slot. Otherwise the slot would get a second run.
type recordReconciler struct {
	client    client.Client
	apiReader client.Reader
	recorder  events.EventRecorder
	clock     clock.PassiveClock
	history   historyChecker
	logs      *podlogs.Watcher
	gate      *throttle.Gate
	// leaderSince returns the time of the first reconcile. Time before that does not count towards giving up.
	leaderSince func() time.Time
	// lastInBacklog maps the UID of a deleted run to the time.Time at which history last said that it was only behind.
	// Time before that does not count either.
	lastInBacklog *lru.Cache
}

func setupRecords(mgr manager.Manager, options Options) error {
	store := values.NewAsyncStore(options.Gateway)
	r := &recordReconciler{
		client:        mgr.GetClient(),
		apiReader:     mgr.GetAPIReader(),
		recorder:      mgr.GetEventRecorder("windlass.dev/history"),
		clock:         options.Clock,
		history:       store,
		logs:          options.Logs.NewWatcher(),
		gate:          options.Scheduler.NewGate(),
		leaderSince:   sync.OnceValue(options.Clock.Now),
		lastInBacklog: lru.New(maxRunsInBacklog),
	}
	onlyAwaitingRecord := predicate.NewPredicateFuncs(func(run client.Object) bool {
		return awaitsRecord(run.(*v1alpha1.WorkflowRun))
	})
	return builder.ControllerManagedBy(mgr).
		Named("release-recorded-run").
		For(&v1alpha1.WorkflowRun{}, builder.WithPredicates(onlyAwaitingRecord)).
		WatchesRawSource(store).
		WatchesRawSource(r.logs).
		WatchesRawSource(r.gate).
		Complete(r)
}

// awaitsRecord reports whether a run has finished or is being deleted, and still has the finalizer.
func awaitsRecord(run *v1alpha1.WorkflowRun) bool {
	isOver := run.IsFinished() || run.DeletionTimestamp != nil
	return isOver && controllerutil.ContainsFinalizer(run, v1alpha1.FinalizerRecord)
}

func (r *recordReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	leaderSince := r.leaderSince()
	var run v1alpha1.WorkflowRun
	found, err := getObject(ctx, r.client, request.NamespacedName, &run,
		client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if !found || !awaitsRecord(&run) {
		return reconcile.Result{}, err
	}
	ctx = telemetry.WithRunLogger(ctx, &run)
	return requeue.Result(ctx, r.clock, r.releaseIfRecorded(ctx, &run, leaderSince))
}

func (r *recordReconciler) releaseIfRecorded(
	ctx context.Context, run *v1alpha1.WorkflowRun, leaderSince time.Time,
) error {
	if !r.gate.AdmitCleanup(ctx, run) {
		return requeue.OnEvent("the manager to be idle")
	}
	pendingLogs, err := r.logs.ArchiveRun(ctx, run)
	if err != nil {
		return err
	}
	isSlotOpen, err := isSlotUnrecorded(ctx, r.client, run)
	if err != nil {
		return err
	}
	isRecorded := r.history.IsRecorded(run, run, r.recorder)

	logger := log.FromContext(ctx).V(2)
	if isRecorded && !pendingLogs.Any() && !isSlotOpen {
		logger.Info("History has the run; removing its finalizer")
		return r.removeFinalizer(ctx, run)
	}
	logger.Info("Keeping the run's finalizer",
		"recorded", isRecorded, "logsArchived", !pendingLogs.Any(), "slotRecorded", !isSlotOpen)

	if run.DeletionTimestamp == nil {
		if isSlotOpen {
			return requeue.At(r.clock.Now().Add(slotRecheckInterval), "its Workflow to record the slot")
		}
		return requeue.OnEvent("history")
	}
	shouldGiveUp, err := r.shouldGiveUp(ctx, run, leaderSince)
	if err != nil {
		return err
	}
	if !shouldGiveUp {
		return requeue.At(r.clock.Now().Add(deletedRunRecheckInterval), "history")
	}
	logger.Info("Letting the deleted run go without its record")
	return r.removeFinalizer(ctx, run)
}

// shouldGiveUp reports whether a deleted run should go without its record, because it has waited for recordTimeout or
// its namespace is being deleted. In either case, the gateway first gets a moment to answer. A gateway that works, and
// is only behind, is waited for however long it takes.
func (r *recordReconciler) shouldGiveUp(
	ctx context.Context, run *v1alpha1.WorkflowRun, leaderSince time.Time,
) (bool, error) {
	if r.history.IsInBacklog(run) {
		r.lastInBacklog.Add(run.UID, r.clock.Now())
		return false, nil
	}
	timeWithoutAnswer := r.clock.Since(leaderSince)
	if answeredAt, found := r.lastInBacklog.Get(run.UID); found {
		timeWithoutAnswer = r.clock.Since(answeredAt.(time.Time))
	}
	if min(timeWithoutAnswer, r.clock.Since(run.DeletionTimestamp.Time)) < deletedRunRecheckInterval {
		return false, nil
	}
	if min(timeWithoutAnswer, r.clock.Since(history.FinishedAt(run))) > recordTimeout {
		return true, nil
	}
	var namespace corev1.Namespace
	if err := r.apiReader.Get(ctx, client.ObjectKey{Name: run.Namespace}, &namespace); err != nil {
		return false, fmt.Errorf("reading namespace %s: %w", run.Namespace, err)
	}
	return namespace.DeletionTimestamp != nil, nil
}

// removeFinalizer removes the finalizer only if the run has not changed, since someone may have asked for a rerun.
func (r *recordReconciler) removeFinalizer(ctx context.Context, run *v1alpha1.WorkflowRun) error {
	before := &metav1.PartialObjectMetadata{ObjectMeta: run.ObjectMeta}
	before.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	after := before.DeepCopy()
	controllerutil.RemoveFinalizer(after, v1alpha1.FinalizerRecord)
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	err := r.client.Patch(throttle.WithCleanupPriority(ctx), after, patch)
	if apierrors.IsConflict(err) {
		return requeue.ErrStale
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("removing the finalizer of run %s: %w", run.Name, err)
	}
	return nil
}

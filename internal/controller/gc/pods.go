package gc

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/finalizer"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/throttle"
)

// runIndex finds pods and runs by the value of LabelRun that ties them together.
const runIndex = "podGC"

// released reports whether a step's pod is no longer needed for its outcome.
func released(pod client.Object) bool {
	return pod.GetLabels()[v1alpha1.LabelComponent] == v1alpha1.ComponentStep && pod.GetDeletionTimestamp() == nil &&
		!controllerutil.ContainsFinalizer(pod, v1alpha1.FinalizerOutcome)
}

// runDiscards reports whether all the pods of a run are to go.
func runDiscards(run *v1alpha1.WorkflowRun) bool {
	return isFinished(run) && (run.Status.Frozen.PodGC == v1alpha1.PodGCOnRunCompletion ||
		run.Status.Frozen.PodGC == v1alpha1.PodGCOnRunSuccess && run.Status.Phase == v1alpha1.PhaseSucceeded)
}

func finishedShard(stage *v1alpha1.Stage) bool {
	return stage.Spec.Origin.Shard != nil && stage.Status.Phase.Ended()
}

// stageDiscards reports whether a released pod is to go, whatever becomes of the run.
func stageDiscards(stage *v1alpha1.Stage, pod string) bool {
	policy := stage.Spec.Origin.PodGC
	return policy == v1alpha1.PodGCOnPodCompletion || (policy == v1alpha1.PodGCOnPodSuccess || finishedShard(stage)) && succeeded(stage, pod)
}

// succeeded goes by the Stage's record, not by the pod: one that exits with 0 and leaves out an output
// has failed, and one whose injected proxy had to be killed has not.
func succeeded(stage *v1alpha1.Stage, pod string) bool {
	by := func(record *v1alpha1.ExecutionStatus) bool {
		return record.Launch.Name == pod && record.Phase == v1alpha1.PhaseSucceeded
	}
	for i := range stage.Status.Items {
		if by(&stage.Status.Items[i].ExecutionStatus) {
			return true
		}
	}
	return by(&stage.Status.ExecutionStatus)
}

// collector is keyed by the pod. A pod is looked at when it is released, and once more when its shard
// or its run ends, however often those are written meanwhile.
type collector struct {
	client  client.Client
	backlog *throttle.Gate
}

func setupPodGC(ctx context.Context, mgr manager.Manager, lanes *throttle.Scheduler) error {
	c := collector{client: mgr.GetClient(), backlog: lanes.NewGate()}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, runIndex, func(pod client.Object) []string {
			return []string{pod.GetLabels()[v1alpha1.LabelRun]}
		}),
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.WorkflowRun{}, runIndex, func(run client.Object) []string {
			return []string{names.LabelValue(run.GetName())}
		}),
		builder.ControllerManagedBy(mgr).Named("pod-gc").WatchesRawSource(c.backlog).
			For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(released))).
			Watches(&v1alpha1.Stage{}, handler.EnqueueRequestsFromMapFunc(c.ofStage), becomes(finishedShard)).
			Watches(&v1alpha1.WorkflowRun{}, handler.EnqueueRequestsFromMapFunc(c.ofRun), becomes(runDiscards)).
			Complete(c))
}

// becomes passes the events with which something comes to hold of an object.
func becomes[Object client.Object](holds func(Object) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return holds(e.Object.(Object)) },
		UpdateFunc: func(e event.UpdateEvent) bool { return holds(e.ObjectNew.(Object)) && !holds(e.ObjectOld.(Object)) },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	})
}

func (c collector) ofStage(ctx context.Context, stage client.Object) []reconcile.Request {
	var pods corev1.PodList
	_ = ownerindex.ListChildren(ctx, c.client, stage, &pods) // it fails only before the start, which visits every pod
	return requests(&pods)
}

func (c collector) ofRun(ctx context.Context, run client.Object) []reconcile.Request {
	var pods corev1.PodList
	_ = c.byRun(ctx, run.GetNamespace(), names.LabelValue(run.GetName()), &pods) // as in ofStage
	return requests(&pods)
}

func (c collector) byRun(ctx context.Context, namespace, label string, into client.ObjectList) error {
	return c.client.List(ctx, into, client.InNamespace(namespace), client.MatchingFields{runIndex: label}, client.UnsafeDisableDeepCopy)
}

func requests(pods *corev1.PodList) (requests []reconcile.Request) {
	for i := range pods.Items {
		if pod := &pods.Items[i]; released(pod) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pod)})
		}
	}
	return requests
}

func (c collector) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := c.client.Get(ctx, request.NamespacedName, &pod); err != nil || !released(&pod) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if discarded, err := c.discarded(ctx, &pod); !discarded || !c.backlog.AdmitCleanup(ctx, &pod) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, finalizer.DeleteAsCleanup(ctx, c.client, &pod)
}

// discarded leaves alone a pod whose Stage is gone: it goes with the Stage, or was orphaned on purpose.
func (c collector) discarded(ctx context.Context, pod *corev1.Pod) (bool, error) {
	stage, err := stageOf(ctx, c.client, pod)
	if stage == nil || stageDiscards(stage, pod.Name) {
		return stage != nil, err
	}
	var runs v1alpha1.WorkflowRunList
	err = c.byRun(ctx, pod.Namespace, pod.Labels[v1alpha1.LabelRun], &runs)
	return slices.ContainsFunc(runs.Items, func(run v1alpha1.WorkflowRun) bool { return runDiscards(&run) }), err
}

// stageOf returns a pod's Stage, which shares memory with the cache, or nil.
func stageOf(ctx context.Context, cache client.Reader, pod *corev1.Pod) (*v1alpha1.Stage, error) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return nil, nil
	}
	var stage v1alpha1.Stage
	key := client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}
	if err := cache.Get(ctx, key, &stage, client.UnsafeDisableDeepCopy); err != nil || stage.UID != owner.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return &stage, nil
}

// NewPodDeletionCheck returns a test of whether a pod whose outcome is recorded is to go, whatever becomes of the run.
func NewPodDeletionCheck(cache client.Reader) func(context.Context, *corev1.Pod) bool {
	return func(ctx context.Context, pod *corev1.Pod) bool {
		stage, _ := stageOf(ctx, cache, pod) // the collector looks at the pod again once it is released
		return stage != nil && stageDiscards(stage, pod.Name)
	}
}

// ShouldDeletePod reports whether podGC deletes a Stage's pod whose outcome is recorded, given the outermost run.
func ShouldDeletePod(run *v1alpha1.WorkflowRun, stage *v1alpha1.Stage, pod string) bool {
	return stageDiscards(stage, pod) || runDiscards(run)
}

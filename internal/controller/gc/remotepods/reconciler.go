// Package remotepods decides when a pod that runs elsewhere is released and deleted, and when its Stage
// may go. No garbage collector knows of such a pod, so its Stage is kept until it is gone.
package remotepods

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/workload/pod"
	"windlass.dev/windlass/internal/workload/remotepod"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=stages,verbs=get;list;watch;patch

// recheck is the pause before a Stage that is not done with is looked at again, should no event come.
const recheck = 2 * time.Second

type reconciler struct {
	client   client.Client
	sites    *remotepod.Targets
	recorder events.EventRecorder
	// began returns when this manager took over. The time before does not count against its patience.
	began func() time.Time
}

// Setup adds the controller.
func Setup(mgr manager.Manager, sites *remotepod.Targets) error {
	r := &reconciler{client: mgr.GetClient(), sites: sites, recorder: mgr.GetEventRecorder("windlass.dev/stage"), began: sync.OnceValue(time.Now)}
	elsewhere := predicate.NewPredicateFuncs(func(stage client.Object) bool { return stage.(*v1alpha1.Stage).Spec.Origin.Execution != nil })
	return builder.ControllerManagedBy(mgr).Named("remote-pods").For(&v1alpha1.Stage{}, builder.WithPredicates(elsewhere)).
		Watches(&v1alpha1.WorkflowRun{}, handler.EnqueueRequestsFromMapFunc(r.stagesOf)).WatchesRawSource(sites.Source()).Complete(r)
}

// stagesOf returns the Stages of a run that has ended, for its podGC.
func (r *reconciler) stagesOf(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	run := object.(*v1alpha1.WorkflowRun)
	if run.Spec.Execution == nil || !run.IsFinished() {
		return nil
	}
	var stages v1alpha1.StageList
	// It fails only before the start, which visits every Stage.
	_ = r.client.List(ctx, &stages, client.InNamespace(run.Namespace), client.MatchingLabels{v1alpha1.LabelRun: names.LabelValue(run.Name)}, client.UnsafeDisableDeepCopy)
	for i := range stages.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&stages.Items[i])})
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var (
		stage v1alpha1.Stage
		run   v1alpha1.WorkflowRun
	)
	if err := r.client.Get(ctx, request.NamespacedName, &stage, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	origin, began := &stage.Spec.Origin, r.began()
	if origin.Execution == nil || !slices.Contains(stage.Finalizers, v1alpha1.FinalizerRemotePods) {
		r.sites.Release(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: stage.Namespace, Name: origin.Root}, &run, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if run.UID != origin.RootUID {
		run = v1alpha1.WorkflowRun{}
	}
	site := r.sites.For(&stage, origin.Execution)
	state := tidy(site, &stage, &run)
	site.Retain(&stage, !stage.Status.Phase.Ended() || state.busy)
	if state.empty {
		return reconcile.Result{}, r.letGo(ctx, &stage)
	}
	if stage.DeletionTimestamp != nil && state.err != nil {
		if time.Since(stage.DeletionTimestamp.Time) >= r.sites.UnreachableTimeout && time.Since(began) >= r.sites.UnreachableTimeout {
			return reconcile.Result{}, r.giveUp(ctx, &stage, site, state.err)
		}
		return reconcile.Result{RequeueAfter: recheck}, nil
	}
	return expectations.RequeueAt(state.retryAt...), nil
}

// progress is how far the tidying after a Stage has come.
type progress struct {
	// empty is true once the Stage has ended, and none of its pods remains.
	empty bool
	// busy is true while there is something to do, or that is not known. err is what hinders it.
	busy    bool
	err     error
	retryAt []time.Time
}

func (p *progress) await(reply remotepod.Reply) {
	if reply.Succeeded() && reply.RetryAt.IsZero() { // in case the watch never shows its effect
		reply.RetryAt = time.Now().Add(time.Minute)
	}
	p.busy, p.err, p.retryAt = true, cmp.Or(p.err, reply.Err), append(p.retryAt, reply.RetryAt)
}

// tidy sends the requests that a Stage's pods call for.
func tidy(site *remotepod.Target, stage *v1alpha1.Stage, run *v1alpha1.WorkflowRun) (state progress) {
	reach, ended := site.WatchState(), stage.Status.Phase.Ended()
	if !reach.Synced {
		neverReached := errors.As(reach.Err, new(*remotepod.SecretError)) && !launched(stage)
		return progress{empty: ended && neverReached && !site.IsStartingWork(stage), busy: true, err: reach.Err}
	}
	starting := ended && site.IsStartingWork(stage)
	pods := site.Pods(stage)
	for _, seen := range pods {
		if todo := choreFor(seen, stage, run); todo != (chore{}) {
			state.await(site.SendIfDue(stage, todo.request(seen)))
		}
	}
	if !ended || slices.ContainsFunc(pods, remains) {
		return state
	}
	if state.busy = true; starting {
		return state
	}
	// The watch may be behind a pod that was made a moment ago.
	scope := []client.ListOption{client.InNamespace(stage.Spec.Origin.Execution.Namespace), client.MatchingLabels(pod.RemoteLabels(stage))}
	list := remotepod.Request{Key: "list", Do: func(ctx context.Context, server client.Client) ([]corev1.Pod, error) {
		var found corev1.PodList
		err := server.List(ctx, &found, scope...)
		return slices.DeleteFunc(found.Items, func(seen corev1.Pod) bool { return !pod.IsRemotePodOf(&seen, stage) || !remains(&seen) }), err
	}}
	reply := site.SendIfDue(stage, list)
	if reply.Succeeded() && len(reply.Pods) > 0 {
		if reply.RetryAt = reply.At.Add(recheck); time.Now().After(reply.RetryAt) {
			reply = site.Send(stage, list)
		}
	}
	state.await(reply)
	state.empty = reply.Succeeded() && len(reply.Pods) == 0
	return state
}

func (r *reconciler) letGo(ctx context.Context, stage *v1alpha1.Stage) error {
	err := r.client.Patch(ctx, stage.DeepCopy(), without(stage, v1alpha1.FinalizerRemotePods))
	if apierrors.IsInvalid(err) { // the finalizers have changed, and that event is on its way
		return nil
	}
	return client.IgnoreNotFound(err)
}

// giveUp also logs, since a namespace that is being deleted takes no events.
func (r *reconciler) giveUp(ctx context.Context, stage *v1alpha1.Stage, site *remotepod.Target, cause error) error {
	selector := v1alpha1.LabelStageUID + "=" + string(stage.UID)
	logf.FromContext(ctx).Error(cause, "Gave up deleting a Stage's pods", "place", site.String(), "selector", selector)
	r.recorder.Eventf(stage, nil, corev1.EventTypeWarning, v1alpha1.ReasonPodsLeftBehind, "Delete",
		"gave up on %s: %.300v; delete its pods with the label %s, and take off their finalizer", site, cause, selector)
	return r.letGo(ctx, stage)
}

package recorder

import (
	"context"
	"io"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/listwatch"
)

// capturers is more than one, so that a long run does not hold up the rest.
const capturers = 3

// watch puts a record into the spool for each round of an outermost run that ends, or in which the run is deleted.
func (r *Recorder) watch(ctx context.Context) {
	outermost := func(options metav1.ListOptions) *client.ListOptions {
		options.LabelSelector = "!" + v1alpha1.LabelRun
		return &client.ListOptions{Namespace: r.namespace, Raw: &options, Limit: options.Limit, Continue: options.Continue}
	}
	page := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		runs := &v1alpha1.WorkflowRunList{}
		return runs, r.cluster.List(ctx, runs, outermost(options))
	}
	changed := func(before, run *v1alpha1.WorkflowRun) {
		if over(run) || run.Status.Round.Number != before.Status.Round.Number {
			r.queue.Add(subject{client.ObjectKeyFromObject(run), string(run.UID)})
		}
	}
	seen, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &v1alpha1.WorkflowRun{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				return listwatch.ListInPages(ctx, page, func(run runtime.Object) runtime.Object {
					return watched(run.(*v1alpha1.WorkflowRun))
				})
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return r.cluster.Watch(ctx, &v1alpha1.WorkflowRunList{}, outermost(options))
			},
		},
		Transform: func(object any) (any, error) { return watched(object.(*v1alpha1.WorkflowRun)), nil },
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(run any) { changed(&v1alpha1.WorkflowRun{}, run.(*v1alpha1.WorkflowRun)) },
			UpdateFunc: func(before, run any) { changed(before.(*v1alpha1.WorkflowRun), run.(*v1alpha1.WorkflowRun)) },
		},
	})
	var workers sync.WaitGroup
	defer workers.Wait()
	for range capturers {
		workers.Go(func() {
			for run, closed := r.queue.Get(); !closed && ctx.Err() == nil; run, closed = r.queue.Get() {
				if err := r.capture(ctx, run, seen); err == nil {
					r.queue.Forget(run)
				} else if ctx.Err() == nil {
					r.log.Error(err, "A run could not be recorded, and will be tried again", "run", run.NamespacedName)
					r.queue.AddRateLimited(run)
				}
				r.queue.Done(run)
			}
		})
	}
	informer.RunWithContext(ctx)
}

// watched returns as much of a run as is needed to tell whether it is due to be recorded.
func watched(run *v1alpha1.WorkflowRun) *v1alpha1.WorkflowRun {
	return &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: run.Namespace, Name: run.Name, UID: run.UID, ResourceVersion: run.ResourceVersion,
			CreationTimestamp: run.CreationTimestamp, DeletionTimestamp: run.DeletionTimestamp,
			Finalizers:  run.Finalizers,
			Annotations: map[string]string{v1alpha1.AnnotationStartedAs: run.Annotations[v1alpha1.AnnotationStartedAs]},
		},
		Status: v1alpha1.WorkflowRunStatus{
			State: v1alpha1.State{Phase: run.Status.Phase}, FinishedAt: run.Status.FinishedAt,
			Round: v1alpha1.RoundStatus{Number: run.Status.Round.Number},
		},
	}
}

// over reports whether a run's current round has ended, or was cut short by a deletion that waits for its record.
func over(run *v1alpha1.WorkflowRun) bool {
	waits := run.DeletionTimestamp != nil && slices.Contains(run.Finalizers, v1alpha1.FinalizerRecord)
	return run.Status.Phase.Ended() || waits
}

// capture puts into the spool each round of a run that is over and has no record, the earliest first.
func (r *Recorder) capture(ctx context.Context, due subject, seen cache.Store) error {
	object, _, _ := seen.GetByKey(due.String()) // it is a map
	summary, found := object.(*v1alpha1.WorkflowRun)
	if !found || string(summary.UID) != due.uid || !history.IsRecordable(summary) {
		return nil
	}
	latest := roundOf(summary)
	if !over(summary) {
		latest = protocol.FinishedRound{Number: latest.Number - 1, Finished: r.clock.Now()}
	}
	if latest.Number < 0 || r.captured(ctx, summary, latest) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	var run v1alpha1.WorkflowRun
	if err := r.cluster.Get(ctx, due.NamespacedName, &run); err != nil || run.UID != summary.UID {
		return client.IgnoreNotFound(err)
	}
	missing, err := r.missingRounds(ctx, &run)
	if err != nil {
		return err
	}
	for _, round := range slices.Backward(missing) {
		write := func(file io.Writer) error { return history.Write(ctx, file, r.cluster, round) }
		if err := r.spool.add(due.uid, round.Status.Round.Number, write); err != nil {
			return err
		}
	}
	return nil
}

// missingRounds returns a run as it was at the end of each round that has no record, the latest first.
func (r *Recorder) missingRounds(ctx context.Context, run *v1alpha1.WorkflowRun) ([]*v1alpha1.WorkflowRun, error) {
	var missing []*v1alpha1.WorkflowRun
	for run != nil {
		if over(run) {
			if r.captured(ctx, run, roundOf(run)) {
				break
			}
			missing = append(missing, run)
		}
		earlier, err := history.GetPreviousRound(ctx, r.cluster, run)
		if err != nil {
			return nil, err
		}
		run = earlier
	}
	return missing, nil
}

// captured reports whether a round is in the spool or needs nothing more. During an outage of the database, a round
// that is not in the spool is taken to be unrecorded.
func (r *Recorder) captured(ctx context.Context, run *v1alpha1.WorkflowRun, round protocol.FinishedRound) bool {
	uid := string(run.UID)
	if r.spool.hasRound(uid, round.Number) {
		return true
	}
	recorded, _ := r.recorded(ctx, run.Namespace, uid, round)
	return recorded
}

func roundOf(run *v1alpha1.WorkflowRun) protocol.FinishedRound {
	return protocol.FinishedRound{Number: run.Status.Round.Number, Finished: history.FinishedAt(run)}
}

package recorder

import (
	"context"
	"io"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/history"
)

// capturers is more than one, so that a long run does not hold up the rest.
const capturers = 3

// watch puts the record of each outermost run that comes to rest into the spool.
func (r *Recorder) watch(ctx context.Context) {
	outermost := func(options metav1.ListOptions) *client.ListOptions {
		options.LabelSelector = "!" + v1alpha1.LabelRun
		return &client.ListOptions{Namespace: r.namespace, Raw: &options, Limit: options.Limit, Continue: options.Continue}
	}
	changed := func(object any) {
		if run := object.(*v1alpha1.WorkflowRun); run.AtRest() {
			r.queue.Add(subject{client.ObjectKeyFromObject(run), string(run.UID)})
		}
	}
	seen, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &v1alpha1.WorkflowRun{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				runs := &v1alpha1.WorkflowRunList{}
				return runs, r.cluster.List(ctx, runs, outermost(options))
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return r.cluster.Watch(ctx, &v1alpha1.WorkflowRunList{}, outermost(options))
			},
		},
		Transform: func(object any) (any, error) { return history.Summary(object.(*v1alpha1.WorkflowRun)), nil },
		Handler:   cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }},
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

func (r *Recorder) capture(ctx context.Context, due subject, seen cache.Store) error {
	object, _, _ := seen.GetByKey(due.String()) // it is a map
	summary, found := object.(*v1alpha1.WorkflowRun)
	if !found || string(summary.UID) != due.uid || !summary.AtRest() || r.spool.hasRound(due.uid, summary.Status.Round.Number) {
		return nil
	}
	// During an outage the run is taken to be unrecorded.
	if recorded, _ := r.recorded(ctx, due.uid, wire.Round{Number: summary.Status.Round.Number, Finished: history.Finished(summary)}); recorded {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	// The run is read once its file exists. So whoever finds the run deleted, and then no file, knows that none is to come.
	return r.spool.add(due.uid, func(file io.Writer) (bool, error) {
		var run v1alpha1.WorkflowRun
		if err := r.cluster.Get(ctx, due.NamespacedName, &run); err != nil || run.UID != summary.UID || !run.AtRest() {
			return false, client.IgnoreNotFound(err)
		}
		return true, history.Write(ctx, file, r.cluster, &run)
	})
}

// Package live decides what the UI keeps in memory. It watches objects for as long as a page asks for
// them, so that a page which asks each second costs the API server next to nothing.
package live

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/view/runtree"
)

// idle is how long objects that no page asks for are still watched.
const idle = 30 * time.Second

// Cluster has the objects that have been asked for lately. What it returns is shared, and must not be changed.
type Cluster struct {
	client client.WithWatch
	life   context.Context

	mutex   sync.Mutex
	watched map[choice]*collection
}

type choice struct{ kind, namespace, selector string }

type collection struct {
	store  cache.Store
	synced func() bool
	// failure is why it is not current, or nil.
	failure atomic.Pointer[error]
	expiry  *time.Timer
}

// New returns a cluster whose watches end with ctx.
func New(ctx context.Context, objects client.WithWatch) *Cluster {
	return &Cluster{client: objects, life: ctx, watched: map[choice]*collection{}}
}

// Runs returns the summaries of a namespace's outermost runs.
func (c *Cluster) Runs(ctx context.Context, namespace string) ([]*v1alpha1.WorkflowRun, error) {
	outermost := choice{v1alpha1.KindWorkflowRun, namespace, "!" + v1alpha1.LabelRun}
	return items(ctx, c, outermost, &v1alpha1.WorkflowRunList{}, summary)
}

// summary keeps what a list shows of a run, including whether it is stopping.
func summary(run *v1alpha1.WorkflowRun) *v1alpha1.WorkflowRun {
	kept := history.Summary(run)
	kept.DeletionTimestamp = run.DeletionTimestamp
	kept.Spec.Cancel = run.Spec.Cancel
	kept.Status.Round.Interruption = run.Status.Round.Interruption
	return kept
}

// Workflows returns those of a namespace.
func (c *Cluster) Workflows(ctx context.Context, namespace string) ([]*v1alpha1.Workflow, error) {
	return items(ctx, c, choice{v1alpha1.KindWorkflow, namespace, ""}, &v1alpha1.WorkflowList{}, trimmed[*v1alpha1.Workflow])
}

// Snapshot returns a run with its Stages and nested runs, and no Program.
func (c *Cluster) Snapshot(ctx context.Context, run *v1alpha1.WorkflowRun) (*runtree.Snapshot, error) {
	snapshot, family := runtree.NewSnapshot(run), labels.Set(runtree.DescendantLabels(run)).String()
	stages, err := items(ctx, c, choice{v1alpha1.KindStage, run.Namespace, family}, &v1alpha1.StageList{}, trimmed[*v1alpha1.Stage])
	for _, stage := range stages {
		snapshot.Put(stage)
	}
	if err != nil {
		return snapshot, err
	}
	nested, err := items(ctx, c, choice{v1alpha1.KindWorkflowRun, run.Namespace, family}, &v1alpha1.WorkflowRunList{}, trimmed[*v1alpha1.WorkflowRun])
	for _, run := range nested {
		snapshot.Put(run)
	}
	return snapshot, err
}

func trimmed[Object client.Object](object Object) Object {
	object.SetManagedFields(nil)
	return object
}

// items waits for the first list. It fails while the objects cannot be watched, since they may be out of date.
func items[T any, Object interface {
	*T
	client.Object
}](ctx context.Context, c *Cluster, chosen choice, list client.ObjectList, keep func(Object) Object) (objects []Object, err error) {
	selector, err := labels.Parse(chosen.selector)
	if err != nil {
		return nil, err
	}
	source := listwatch.Feed{Client: c.client, Object: Object(new(T)), List: list, Namespace: chosen.namespace, Filter: client.MatchingLabelsSelector{Selector: selector}}
	watched := c.watch(chosen, source, func(object any) (any, error) { return keep(object.(Object)), nil })
	if err := wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		return watched.synced() || watched.failure.Load() != nil, nil
	}); err != nil {
		return nil, err
	}
	if failure := watched.failure.Load(); failure != nil {
		return nil, *failure
	}
	for _, object := range watched.store.List() {
		objects = append(objects, object.(Object))
	}
	return objects, nil
}

func (c *Cluster) watch(chosen choice, source listwatch.Feed, keep cache.TransformFunc) *collection {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if known := c.watched[chosen]; known != nil && known.expiry.Stop() {
		known.expiry.Reset(idle)
		return known
	}
	fresh := &collection{}
	source.OnStatus = func(err error) {
		if err == nil {
			fresh.failure.Store(nil)
		} else {
			fresh.failure.Store(&err)
		}
	}
	var run func(context.Context)
	fresh.store, run, fresh.synced = source.NewInformer(cache.ResourceEventHandlerFuncs{}, keep)
	ctx, stop := context.WithCancel(c.life)
	fresh.expiry = time.AfterFunc(idle, func() {
		stop()
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.watched[chosen] == fresh {
			delete(c.watched, chosen)
		}
	})
	c.watched[chosen] = fresh
	go run(ctx)
	return fresh
}

package listwatch

import (
	"context"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Feed describes the objects of one kind that the CLI or the UI follows. Its informer starts with a list that is never
// stale, so it includes an object that the user has just created. It then watches, and resumes the watch if it breaks.
type Feed struct {
	Client client.WithWatch
	// Object and List are an empty object and an empty list of the kind.
	Object client.Object
	List   client.ObjectList
	// Namespace is empty for all namespaces.
	Namespace string
	// Filter selects the objects, by label or by field.
	Filter client.ListOption
	// OnList, if it is set, is called with the result of each list.
	OnList func(client.ObjectList)
	// OnStatus is called with the error when a list or a watch fails, and with nil when a watch has started.
	OnStatus func(error)
}

// NewInformer returns a store, and a function that keeps it up to date until its context ends.
// The handler and the transform work as they do for any informer.
func (f Feed) NewInformer(
	handler cache.ResourceEventHandler, transform cache.TransformFunc,
) (store cache.Store, run func(context.Context), hasSynced func() bool) {
	noLog := logr.Discard() // Errors go to OnStatus, and must not appear on the user's terminal.
	listWatch := &cache.ListWatch{ListWithContextFunc: f.listLatest, WatchFuncWithContext: f.watch}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger:        &noLog,
		ObjectType:    f.Object,
		Handler:       handler,
		Transform:     transform,
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(listWatch, f),
	})
	run = func(ctx context.Context) { informer.RunWithContext(logr.NewContext(ctx, noLog)) }
	return store, run, informer.HasSynced
}

// IsWatchListSemanticsUnSupported tells client-go to start with a list, and not to stream the first objects.
func (Feed) IsWatchListSemanticsUnSupported() bool { return true }

// listLatest ignores the informer's resourceVersion, so that the API server returns the latest state.
func (f Feed) listLatest(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list := f.List.DeepCopyObject().(client.ObjectList)
	if err := f.Client.List(ctx, list, client.InNamespace(f.Namespace), f.Filter); err != nil {
		f.reportStatus(ctx, err)
		return nil, err
	}
	if f.OnList != nil {
		f.OnList(list)
	}
	return list, nil
}

func (f Feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watchOptions := &client.ListOptions{Raw: &options}
	watcher, err := f.Client.Watch(ctx, f.List, client.InNamespace(f.Namespace), f.Filter, watchOptions)
	f.reportStatus(ctx, err)
	return watcher, err
}

// reportStatus calls OnStatus. It skips an expired resourceVersion, which the informer handles by listing again.
func (f Feed) reportStatus(ctx context.Context, err error) {
	if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
		f.OnStatus(err)
	}
}

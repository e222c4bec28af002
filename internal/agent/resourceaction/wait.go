package resourceaction

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"windlass.dev/windlass/api/v1alpha1"
)

// waitForObject checks the conditions on every version of an object after start. So it also notices an object that
// succeeds and is deleted right away. If start is nil, it first waits for the object to exist.
func (a *action) waitForObject(ctx context.Context, start *unstructured.Unstructured) error {
	var uid types.UID
	if start != nil {
		uid = start.GetUID()
	} else {
		a.waitingFor = a.target.describe() + " to exist"
	}
	errDeleted := failedf(v1alpha1.ReasonResourceMissing,
		"%s was deleted before successCondition held", a.target.describe())
	return a.watchUntil(ctx, start, nil, func(event watch.Event) (bool, error) {
		object := event.Object.(*unstructured.Unstructured)
		uid = cmp.Or(uid, object.GetUID())
		if object.GetUID() != uid {
			return false, errDeleted // Another object has taken its name.
		}
		done, err := a.checkConditions(object.Object)
		if !done && err == nil && event.Type == watch.Deleted {
			return false, errDeleted
		}
		return done, err
	})
}

// waitForList calls isDone with all of the target's objects, and again whenever they change, until it returns true.
func (a *action) waitForList(ctx context.Context, isDone func(objectList) (bool, error)) error {
	var store cache.Store
	var checked map[runtime.Object]bool
	checkStore := func() (bool, error) {
		var objects objectList
		checked = map[runtime.Object]bool{}
		for _, stored := range store.List() {
			object := stored.(*unstructured.Unstructured)
			objects = append(objects, object)
			checked[object] = true
		}
		return isDone(objects)
	}
	onSync := func(synced cache.Store) (bool, error) {
		store = synced
		return checkStore()
	}
	onEvent := func(event watch.Event) (bool, error) {
		// The store is updated before the events arrive, and the first events repeat its whole content. Skipping the
		// versions that have been checked avoids checking the whole list once for each object.
		if checked[event.Object] && event.Type != watch.Deleted {
			return false, nil
		}
		return checkStore()
	}
	return a.watchUntil(ctx, nil, onSync, onEvent)
}

// watchUntil watches the target until onSync or onEvent returns true or an error. If start is set, the watch begins at
// that version of the object.
//
// The watch resumes after a lost connection, and lists again if it has fallen too far behind. It gives up only on an
// error that a retry would repeat, such as a missing permission.
func (a *action) watchUntil(
	ctx context.Context,
	start *unstructured.Unstructured,
	onSync watchtools.PreconditionFunc,
	onEvent watchtools.ConditionFunc,
) error {
	fmt.Println("waiting for", a.waitingFor)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopIfPermanent := func(err error) error {
		isDenied := apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
		if isDenied || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
			cancel(err)
		}
		return err
	}
	listWatch := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if start != nil {
				// The first list is made up from start, so that the watch misses no version after it.
				list := &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*start}}
				list.SetResourceVersion(start.GetResourceVersion())
				start = nil
				return list, nil
			}
			list, err := a.target.client.List(ctx, a.target.restrict(options))
			return list, stopIfPermanent(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := a.target.client.Watch(ctx, a.target.restrict(options))
			return watcher, stopIfPermanent(err)
		},
	}
	_, err := watchtools.UntilWithSync(ctx, listThenWatch{listWatch}, &unstructured.Unstructured{}, onSync, onEvent)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// restrict limits an informer's list or watch to the target's objects.
func (t *target) restrict(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = t.Selector
	if t.Selector == "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", t.Name).String()
	}
	// An informer asks for version "0", which allows an old list, even one from before the action. Ask for the latest.
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
	return options
}

// listThenWatch makes an informer call the list function first. By default it would get its first list from the watch,
// which starts at the current version and so would skip the versions since the action.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

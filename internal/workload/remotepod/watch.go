package remotepod

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload/pod"
)

const ownerIndex = "owner"

// watch is an informer that ends at its first failed request. Left to itself, it would keep trying
// with the same credentials, and not say that it is behind. A nil watch is none.
type watch struct {
	link    *link
	scope   []client.ListOption
	began   time.Time
	fail    context.CancelCauseFunc
	done    <-chan struct{}
	failure func() error
}

// watch returns once the pods have been listed.
func (s *Target) watch(ctx context.Context, link *link) (*watch, error) {
	quiet := logr.Discard() // the informer's errors name the server
	ctx, fail := context.WithCancelCause(logr.NewContext(ctx, quiet))
	w := &watch{
		link: link, scope: []client.ListOption{client.InNamespace(s.namespace), client.MatchingLabels{v1alpha1.LabelStageNamespace: s.home}},
		began: time.Now(), fail: fail, done: ctx.Done(), failure: func() error { return context.Cause(ctx) },
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger: &quiet, ObjectType: &corev1.Pod{}, Indexers: cache.Indexers{ownerIndex: owners},
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.follow}, w),
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: s.notice, UpdateFunc: func(old, _ any) { s.notice(old) }, DeleteFunc: s.notice},
		Transform: func(object any) (any, error) {
			if seen, ok := object.(*corev1.Pod); ok {
				pod.Strip(seen)
			}
			return object, nil
		},
	})
	go informer.RunWithContext(ctx)
	select {
	case <-informer.HasSyncedChecker().Done():
		s.report(store.(cache.Indexer), nil)
		return w, nil
	case <-ctx.Done():
		return nil, w.failure()
	}
}

func owners(object any) ([]string, error) {
	if owner := pod.RemoteOwner(object.(*corev1.Pod)); owner != nil {
		return []string{string(owner.UID)}, nil
	}
	return nil, nil
}

// notice wakes a pod's Stage. Whatever the pod claims, that is one of the site's home.
func (s *Target) notice(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if seen, ok := object.(*corev1.Pod); ok {
		if owner := pod.RemoteOwner(seen); owner != nil {
			s.all.waker.Wake(client.ObjectKey{Namespace: s.home, Name: owner.Name})
		}
	}
}

// IsWatchListSemanticsUnSupported makes the informer begin with list, which can be timed.
func (w *watch) IsWatchListSemanticsUnSupported() bool { return true }

func (w *watch) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var pods corev1.PodList
	err := w.link.List(ctx, &pods, w.scope...)
	if err != nil {
		w.fail(plain(err))
	}
	return &pods, err
}

func (w *watch) follow(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	defer time.AfterFunc(requestTimeout, func() { w.fail(errSlow) }).Stop()
	events, err := w.link.Watch(ctx, &corev1.PodList{}, append([]client.ListOption{&client.ListOptions{Raw: &options}}, w.scope...)...)
	if err != nil {
		w.fail(plain(err))
	}
	return events, err
}

func (w *watch) broken() <-chan struct{} {
	if w == nil {
		return nil
	}
	return w.done
}

// lasted tells a watch that has worked from one that is refused each time.
func (w *watch) lasted() bool { return time.Since(w.began) > maxPause }

func (w *watch) stop() {
	if w != nil {
		w.fail(errors.New("it is no longer watched"))
	}
}

package follow

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// event is an object as it is now, or as it was last seen if it is gone.
type event struct {
	object client.Object
	gone   bool
}

// watch delivers the changes of the subject and of what it makes, until ctx ends. It calls abort
// if the subject may not be watched; without the rest, its end can still be told.
func (s *session) watch(ctx context.Context, abort func(error)) <-chan event {
	events := make(chan event)
	send := func(e event) {
		select {
		case events <- e:
		case <-ctx.Done():
		}
	}
	own := &source{what: title(s.subject), object: &v1alpha1.WorkflowRun{}, list: &v1alpha1.WorkflowRunList{}, denied: abort}
	if _, alone := s.subject.(*v1alpha1.Stage); alone {
		own.object, own.list = &v1alpha1.Stage{}, &v1alpha1.StageList{}
	}
	own.filter = client.MatchingFields{"metadata.name": s.subject.GetName()}
	// An informer says nothing of an object that went before its first list, or that was replaced.
	own.listed = func(items []runtime.Object) {
		if len(items) == 0 || items[0].(client.Object).GetUID() != s.subject.GetUID() {
			send(event{object: s.subject, gone: true})
		}
	}
	for _, source := range []*source{
		own,
		{what: "nested runs", object: &v1alpha1.WorkflowRun{}, list: &v1alpha1.WorkflowRunList{}, filter: s.selector()},
		{what: "stages", object: &v1alpha1.Stage{}, list: &v1alpha1.StageList{}, filter: s.selector()},
		{what: "pods", object: &corev1.Pod{}, list: &corev1.PodList{}, filter: s.selector()},
	} {
		if _, pods := source.object.(*corev1.Pod); pods && s.OpenLog == nil {
			continue
		}
		source.Follower, source.namespace = s.Follower, client.InNamespace(s.namespaceOf(source.list))
		s.workers.Go(func() { source.run(ctx, send) })
	}
	return events
}

// source lists and watches one kind, for an informer, which resumes a watch that breaks.
type source struct {
	Follower
	what              string
	object            client.Object
	list              client.ObjectList
	namespace, filter client.ListOption
	listed            func([]runtime.Object)
	denied            func(error)
	// failing makes an outage one warning.
	failing atomic.Bool
}

func (s *source) run(ctx context.Context, send func(event)) {
	quiet := logr.Discard()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger:        &quiet,
		ObjectType:    s.object,
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: s.listNow, WatchFuncWithContext: s.watchFrom}, s),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { send(event{object: object.(client.Object)}) },
			UpdateFunc: func(_, object any) { send(event{object: object.(client.Object)}) },
			DeleteFunc: func(object any) {
				if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = missed.Obj
				}
				send(event{object: object.(client.Object), gone: true})
			},
		},
	})
	informer.RunWithContext(logr.NewContext(ctx, quiet))
}

// IsWatchListSemanticsUnSupported makes the informer begin with listNow.
func (s *source) IsWatchListSemanticsUnSupported() bool { return true }

// listNow names no resourceVersion, so it is never answered from before the subject was made.
func (s *source) listNow(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list := s.list.DeepCopyObject().(client.ObjectList)
	if err := s.Client.List(ctx, list, s.namespace, s.filter); err != nil {
		s.complain(ctx, err)
		return nil, err
	}
	items, err := meta.ExtractList(list)
	if err == nil && s.listed != nil {
		s.listed(items)
	}
	return list, err
}

func (s *source) watchFrom(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := s.Client.Watch(ctx, s.list, s.namespace, s.filter, &client.ListOptions{Raw: &options})
	if err != nil {
		s.complain(ctx, err)
		return nil, err
	}
	s.failing.Store(false)
	return watcher, nil
}

func (s *source) complain(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil, apierrors.IsResourceExpired(err):
	case apierrors.IsForbidden(err) && s.denied != nil:
		s.denied(fmt.Errorf("cannot follow %s: %w", s.what, err))
	case !s.failing.Swap(true):
		s.Console.Warn(fmt.Sprintf("cannot watch %s, and will keep trying: %v", s.what, err))
	}
}

package follow

import (
	"context"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/listwatch"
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
	own := listwatch.Feed{Object: &v1alpha1.WorkflowRun{}, List: &v1alpha1.WorkflowRunList{}, OnStatus: s.complaints(title(s.subject), abort)}
	if _, alone := s.subject.(*v1alpha1.Stage); alone {
		own.Object, own.List = &v1alpha1.Stage{}, &v1alpha1.StageList{}
	}
	own.Filter = client.MatchingFields{"metadata.name": s.subject.GetName()}
	// An informer says nothing of an object that went before its first list, or that was replaced.
	own.OnList = func(list client.ObjectList) {
		if items, _ := meta.ExtractList(list); len(items) == 0 || items[0].(client.Object).GetUID() != s.subject.GetUID() {
			send(event{object: s.subject, gone: true})
		}
	}
	for _, source := range []listwatch.Feed{
		own,
		{Object: &v1alpha1.WorkflowRun{}, List: &v1alpha1.WorkflowRunList{}, Filter: s.selector(), OnStatus: s.complaints("nested runs", nil)},
		{Object: &v1alpha1.Stage{}, List: &v1alpha1.StageList{}, Filter: s.selector(), OnStatus: s.complaints("stages", nil)},
		{Object: &corev1.Pod{}, List: &corev1.PodList{}, Filter: s.selector(), OnStatus: s.complaints("pods", nil)},
	} {
		if _, pods := source.Object.(*corev1.Pod); pods && s.OpenLog == nil {
			continue
		}
		source.Client, source.Namespace = s.Client, s.namespaceOf(source.List)
		_, run, _ := source.NewInformer(sending(send), nil)
		s.workers.Go(func() { run(ctx) })
	}
	return events
}

func sending(send func(event)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { send(event{object: object.(client.Object)}) },
		UpdateFunc: func(_, object any) { send(event{object: object.(client.Object)}) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			send(event{object: object.(client.Object), gone: true})
		},
	}
}

// complaints makes an outage one warning. It passes a refusal to denied, if that is set.
func (s *session) complaints(what string, denied func(error)) func(error) {
	var failing atomic.Bool
	return func(err error) {
		switch {
		case err == nil:
			failing.Store(false)
		case apierrors.IsForbidden(err) && denied != nil:
			denied(fmt.Errorf("cannot follow %s: %w", what, err))
		case !failing.Swap(true):
			s.Console.Warn(fmt.Sprintf("cannot watch %s, and will keep trying: %v", what, err))
		}
	}
}

package follow

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/kube/names"
)

// event carries the latest version of an object. If the object has been deleted, that is the last version seen.
type event struct {
	object  client.Object
	deleted bool
}

// startWatches returns a channel with the changes of the subject and of its descendants, until ctx ends. It calls abort
// if the user may not watch the subject. If the user may not watch the descendants, it only warns, because the
// subject's end can still be reported.
func (s *session) startWatches(ctx context.Context, abort func(error)) <-chan event {
	events := make(chan event)
	send := func(e event) {
		select {
		case events <- e:
		case <-ctx.Done():
		}
	}
	feeds := []listwatch.Feed{
		s.subjectFeed(send, abort),
		s.descendantFeed("nested runs", &v1alpha1.WorkflowRun{}, &v1alpha1.WorkflowRunList{}),
		s.descendantFeed("stages", &v1alpha1.Stage{}, &v1alpha1.StageList{}),
	}
	if s.OpenLog != nil {
		feeds = append(feeds, s.descendantFeed("pods", &corev1.Pod{}, &corev1.PodList{}))
	}
	for _, feed := range feeds {
		_, runInformer, _ := feed.NewInformer(newEventHandler(send), nil)
		s.goroutines.Go(func() { runInformer(ctx) })
	}
	return events
}

func (s *session) subjectFeed(send func(event), abort func(error)) listwatch.Feed {
	feed := listwatch.Feed{
		Client:    s.Client,
		Object:    &v1alpha1.WorkflowRun{},
		List:      &v1alpha1.WorkflowRunList{},
		Namespace: s.subject.GetNamespace(),
		Filter:    client.MatchingFields{"metadata.name": s.subject.GetName()},
		OnStatus:  s.newWatchErrorHandler(Title(s.subject), abort),
	}
	if isStandaloneStage(s.subject) {
		feed.Object = &v1alpha1.Stage{}
		feed.List = &v1alpha1.StageList{}
	}
	// An informer reports no deletion of an object that was deleted before its first list, or replaced by another.
	feed.OnList = func(list client.ObjectList) {
		items, _ := meta.ExtractList(list)
		if len(items) == 0 || items[0].(client.Object).GetUID() != s.subject.GetUID() {
			send(event{object: s.subject, deleted: true})
		}
	}
	return feed
}

func (s *session) descendantFeed(description string, object client.Object, list client.ObjectList) listwatch.Feed {
	return listwatch.Feed{
		Client:    s.Client,
		Object:    object,
		List:      list,
		Namespace: s.namespaceOf(list),
		Filter:    s.descendantSelector(),
		OnStatus:  s.newWatchErrorHandler(description, nil),
	}
}

// descendantSelector matches the subject's descendants. It also matches other objects, such as those left by an earlier
// subject of the same name, and descendants.locate filters those out.
func (s *session) descendantSelector() client.MatchingLabels {
	stage, isStage := s.subject.(*v1alpha1.Stage)
	if !isStage {
		return client.MatchingLabels{v1alpha1.LabelRun: names.LabelValue(s.subject.GetName())}
	}
	if stage.Spec.Uses != nil {
		// The descendants of the Stage's nested runs have the labels of those runs, and none of the Stage's.
		return client.MatchingLabels{}
	}
	if stageName, found := stage.Labels[v1alpha1.LabelStage]; found {
		return client.MatchingLabels{v1alpha1.LabelStage: stageName}
	}
	return client.MatchingLabels{v1alpha1.LabelStage: names.LabelValue(stage.Name)}
}

func newEventHandler(send func(event)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { send(event{object: object.(client.Object)}) },
		UpdateFunc: func(_, object any) { send(event{object: object.(client.Object)}) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			send(event{object: object.(client.Object), deleted: true})
		},
	}
}

// newWatchErrorHandler returns a function that takes the result of each attempt to list or watch. It warns once for
// each outage. If onForbidden is set, a Forbidden error goes to that instead.
func (s *session) newWatchErrorHandler(description string, onForbidden func(error)) func(error) {
	var isFailing atomic.Bool
	return func(err error) {
		if apierrors.IsForbidden(err) && onForbidden != nil {
			onForbidden(fmt.Errorf("cannot follow %s: %w", description, err))
			return
		}
		wasFailing := isFailing.Swap(err != nil)
		if err != nil && !wasFailing {
			s.Console.Warn(fmt.Sprintf("cannot watch %s, and will keep trying: %v", description, err))
		}
	}
}

// listDescendants reads the nested runs, the pods and the Stages from the API server. The Stages come last and are
// sorted by when they ended, so that their final lines are printed in that order, after their logs.
func (s *session) listDescendants(ctx context.Context) []client.Object {
	var (
		runs   v1alpha1.WorkflowRunList
		pods   corev1.PodList
		stages v1alpha1.StageList
	)
	s.listOrWarn(ctx, &runs)
	if s.OpenLog != nil {
		s.listOrWarn(ctx, &pods)
	}
	s.listOrWarn(ctx, &stages)
	slices.SortStableFunc(stages.Items, func(a, b v1alpha1.Stage) int { return finishedAt(&a).Compare(finishedAt(&b)) })

	var objects []client.Object
	for i := range runs.Items {
		objects = append(objects, &runs.Items[i])
	}
	for i := range pods.Items {
		objects = append(objects, &pods.Items[i])
	}
	for i := range stages.Items {
		objects = append(objects, &stages.Items[i])
	}
	return objects
}

func (s *session) listOrWarn(ctx context.Context, list client.ObjectList) {
	err := s.Client.List(ctx, list, client.InNamespace(s.namespaceOf(list)), s.descendantSelector())
	if err != nil && ctx.Err() == nil {
		s.Console.Warn(fmt.Sprintf("the last lines of %s may be missing: %v", Title(s.subject), err))
	}
}

func finishedAt(stage *v1alpha1.Stage) time.Time {
	if stage.Status.FinishedAt == nil {
		return time.Time{}
	}
	return stage.Status.FinishedAt.Time
}

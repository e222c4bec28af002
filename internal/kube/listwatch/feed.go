// Package listwatch decides how a person's program keeps up with objects: by a list that is never stale,
// and then a watch that is resumed when it breaks.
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

// Feed is some objects of one kind.
type Feed struct {
	Client client.WithWatch
	// Object and List are empty ones of the kind.
	Object client.Object
	List   client.ObjectList
	// Namespace is empty for all.
	Namespace string
	Filter    client.ListOption
	// Listed, if set, is shown each whole list.
	OnList func(client.ObjectList)
	// OnStatus is told of each failure to list or to watch, and with nil of each watch that has begun.
	OnStatus func(error)
}

// NewInformer returns one that keeps its store current while it runs. The handler and transform are as for any informer.
func (s Feed) NewInformer(handler cache.ResourceEventHandler, transform cache.TransformFunc) (cache.Store, func(context.Context), func() bool) {
	quiet := logr.Discard()
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger: &quiet, ObjectType: s.Object, Handler: handler, Transform: transform,
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: s.listNow, WatchFuncWithContext: s.watchFrom}, s),
	})
	return store, func(ctx context.Context) { informer.RunWithContext(logr.NewContext(ctx, quiet)) }, informer.HasSynced
}

// IsWatchListSemanticsUnSupported makes the informer begin with listNow.
func (Feed) IsWatchListSemanticsUnSupported() bool { return true }

// listNow names no resourceVersion, so it is never answered from before an object that the caller has just made.
func (s Feed) listNow(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list := s.List.DeepCopyObject().(client.ObjectList)
	if err := s.Client.List(ctx, list, client.InNamespace(s.Namespace), s.Filter); err != nil {
		s.report(ctx, err)
		return nil, err
	}
	if s.OnList != nil {
		s.OnList(list)
	}
	return list, nil
}

func (s Feed) watchFrom(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := s.Client.Watch(ctx, s.List, client.InNamespace(s.Namespace), s.Filter, &client.ListOptions{Raw: &options})
	s.report(ctx, err)
	return watcher, err
}

func (s Feed) report(ctx context.Context, err error) {
	if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
		s.OnStatus(err)
	}
}

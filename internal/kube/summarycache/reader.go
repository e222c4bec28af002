package summarycache

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// AllowSummary lets Get answer for a finished object with its summary, which never takes a request. The summary of
// an evicted object has only its name and resourceVersion. The caller tells a summary by IsSummary.
var AllowSummary client.GetOption = allowSummary{}

type allowSummary struct{}

func (allowSummary) ApplyToGet(*client.GetOptions) {}

// WithEvictedStages makes a List of Stages also return the evicted ones of the run or loop with this UID.
// They share memory with the cache.
type WithEvictedStages types.UID

// ApplyToList implements client.ListOption.
func (WithEvictedStages) ApplyToList(*client.ListOptions) {}

// reader is what the manager's client reads the cache through.
type reader struct {
	*store
	cache, live client.Reader
}

func (r *reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	id := objectID{reflect.TypeOf(into), key}
	err := r.cache.Get(ctx, key, into, options...)
	if evicted := r.evicted[id.kind]; evicted != nil && apierrors.IsNotFound(err) {
		version, found := evicted.version(key)
		if !found {
			return err
		}
		reflect.ValueOf(into).Elem().SetZero()
		into.SetNamespace(key.Namespace)
		into.SetName(key.Name)
		into.SetResourceVersion(version)
		into.SetManagedFields(summaryMark)
		err = nil
	}
	if err != nil || !IsSummary(into) || slices.Contains(options, AllowSummary) {
		return err
	}
	whole, err := r.whole(ctx, id, into.GetResourceVersion())
	if err != nil {
		reflect.ValueOf(into).Elem().SetZero()
		return err
	}
	if !ptr.Deref((&client.GetOptions{}).ApplyOptions(options).UnsafeDisableDeepCopy, false) {
		whole = whole.DeepCopyObject().(client.Object)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(whole).Elem())
	return nil
}

// whole returns a finished object at a version, or at a later one.
func (r *reader) whole(ctx context.Context, id objectID, resourceVersion string) (client.Object, error) {
	if recent, found := r.recent.Get(id); found && recent.GetResourceVersion() == resourceVersion {
		return recent, nil
	}
	object := reflect.New(id.kind.Elem()).Interface().(client.Object)
	if err := r.live.Get(ctx, id.key, object); err != nil {
		return nil, fmt.Errorf("reading the finished %s %s: %w", id.kind.Elem().Name(), id.key.Name, err)
	}
	r.remember(object)
	return object, nil
}

func (r *reader) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	if err := r.cache.List(ctx, into, options...); err != nil {
		return err
	}
	for _, option := range options {
		if owner, wanted := option.(WithEvictedStages); wanted {
			namespace := (&client.ListOptions{}).ApplyOptions(options).Namespace
			return r.addEvicted(ctx, into.(*v1alpha1.StageList), namespace, types.UID(owner))
		}
	}
	return nil
}

func (r *reader) addEvicted(ctx context.Context, stages *v1alpha1.StageList, namespace string, owner types.UID) error {
	evicted := sets.New(r.evicted[reflect.TypeFor[*v1alpha1.Stage]()].namesOf(owner)...)
	for i := range stages.Items {
		evicted.Delete(stages.Items[i].Name) // the informer may be behind the index
	}
	for name := range evicted {
		var stage v1alpha1.Stage
		err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &stage, client.UnsafeDisableDeepCopy)
		if err == nil {
			stages.Items = append(stages.Items, stage)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

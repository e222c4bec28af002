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

// AllowSummary lets Get return the summary of a finished object, which never costs an API request. The summary of an
// evicted object has only a name and a resourceVersion. Use IsSummary to check what was returned.
var AllowSummary client.GetOption = allowSummary{}

type allowSummary struct{}

func (allowSummary) ApplyToGet(*client.GetOptions) {}

// WithEvictedStages makes a List of Stages also return the evicted Stages of the run or loop with this UID.
// They share memory with the cache, so do not change them.
type WithEvictedStages types.UID

// ApplyToList implements client.ListOption.
func (WithEvictedStages) ApplyToList(*client.ListOptions) {}

// reader sits between the manager's client and the cache. It turns summaries back into whole objects.
type reader struct {
	*store
	cache     client.Reader
	apiReader client.Reader
}

func (r *reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	id := objectID{reflect.TypeOf(into), key}
	err := r.cache.Get(ctx, key, into, options...)
	if apierrors.IsNotFound(err) {
		if version, isEvicted := r.evictedVersion(id); isEvicted {
			setEvictedSummary(into, key, version)
			err = nil
		}
	}
	if err != nil || !IsSummary(into) || slices.Contains(options, AllowSummary) {
		return err
	}

	whole, err := r.getWhole(ctx, id, into.GetResourceVersion())
	if err != nil {
		reflect.ValueOf(into).Elem().SetZero()
		return err
	}
	getOptions := (&client.GetOptions{}).ApplyOptions(options)
	if !ptr.Deref(getOptions.UnsafeDisableDeepCopy, false) {
		whole = whole.DeepCopyObject().(client.Object)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(whole).Elem())
	return nil
}

// evictedVersion returns the resourceVersion of an object if it has been evicted.
func (r *reader) evictedVersion(id objectID) (resourceVersion string, isEvicted bool) {
	index := r.evicted[id.kind]
	if index == nil {
		return "", false
	}
	return index.resourceVersionOf(id.key)
}

// setEvictedSummary overwrites an object with all that is known about an evicted one.
func setEvictedSummary(object client.Object, key client.ObjectKey, resourceVersion string) {
	reflect.ValueOf(object).Elem().SetZero()
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	object.SetResourceVersion(resourceVersion)
	object.SetManagedFields(summaryMark)
}

// getWhole returns a finished object at the given resourceVersion or a later one.
func (r *reader) getWhole(ctx context.Context, id objectID, resourceVersion string) (client.Object, error) {
	if recent, found := r.recent.Get(id); found && recent.GetResourceVersion() == resourceVersion {
		return recent, nil
	}
	object := reflect.New(id.kind.Elem()).Interface().(client.Object)
	if err := r.apiReader.Get(ctx, id.key, object); err != nil {
		return nil, fmt.Errorf("reading the finished %s %s: %w", id.kind.Elem().Name(), id.key.Name, err)
	}
	r.addRecent(object)
	return object, nil
}

func (r *reader) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	if err := r.cache.List(ctx, into, options...); err != nil {
		return err
	}
	for _, option := range options {
		if owner, ok := option.(WithEvictedStages); ok {
			namespace := (&client.ListOptions{}).ApplyOptions(options).Namespace
			return r.appendEvictedStages(ctx, into.(*v1alpha1.StageList), namespace, types.UID(owner))
		}
	}
	return nil
}

func (r *reader) appendEvictedStages(
	ctx context.Context, stages *v1alpha1.StageList, namespace string, owner types.UID,
) error {
	evictedNames := sets.New(r.evicted[reflect.TypeFor[*v1alpha1.Stage]()].namesOf(owner)...)
	// The informer may still hold a Stage that the index already has.
	for i := range stages.Items {
		evictedNames.Delete(stages.Items[i].Name)
	}
	for name := range evictedNames {
		var stage v1alpha1.Stage
		err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &stage, client.UnsafeDisableDeepCopy)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		stages.Items = append(stages.Items, stage)
	}
	return nil
}

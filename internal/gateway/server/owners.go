package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

var (
	// ownerResources has the resource for each kind of owner.
	ownerResources = map[string]schema.GroupVersionResource{
		protocol.OwnerKindRun:   v1alpha1.GroupVersion.WithResource("workflowruns"),
		protocol.OwnerKindStage: v1alpha1.GroupVersion.WithResource("stages"),
	}
	// ownerSelectors leaves out the Stages that belong to a run. They own no files, and there are many of them.
	ownerSelectors = map[string]string{protocol.OwnerKindStage: "!" + v1alpha1.LabelRun}

	crdResource = schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	}
)

// ownerWatcher watches the metadata of the objects that can own files, which are runs and standalone Stages, and of
// their CRDs. It implements retention.Owners.
type ownerWatcher struct {
	metadata metadata.Interface
	// Both maps are keyed by the kind of owner.
	ownerInformers map[string]cache.SharedIndexInformer
	crdInformers   map[string]cache.SharedIndexInformer
}

// deletedOwner is an owner that the watch has seen being deleted.
type deletedOwner struct {
	keys.Owner
	createdAt time.Time
}

func newOwnerWatcher(metadataClient metadata.Interface, watchNamespace string) *ownerWatcher {
	w := &ownerWatcher{
		metadata:       metadataClient,
		ownerInformers: map[string]cache.SharedIndexInformer{},
		crdInformers:   map[string]cache.SharedIndexInformer{},
	}
	for kind, resource := range ownerResources {
		owners := metadataClient.Resource(resource).Namespace(watchNamespace)
		w.ownerInformers[kind] = newMetadataInformer(owners, ownerSelectors[kind], "")
		byName := fields.OneTermEqualSelector("metadata.name", crdName(kind))
		w.crdInformers[kind] = newMetadataInformer(metadataClient.Resource(crdResource), "", byName.String())
	}
	return w
}

func crdName(kind string) string { return ownerResources[kind].GroupResource().String() }

func newMetadataInformer(
	objects metadata.ResourceInterface, labelSelector, fieldSelector string,
) cache.SharedIndexInformer {
	withSelectors := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector = labelSelector
		options.FieldSelector = fieldSelector
		return options
	}
	listWatch := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return objects.List(ctx, withSelectors(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return objects.Watch(ctx, withSelectors(options))
		},
	}
	return cache.NewSharedIndexInformer(listWatch, &metav1.PartialObjectMetadata{}, 0, nil)
}

// start runs the informers until ctx ends, and calls onDelete for each owner that is deleted.
func (w *ownerWatcher) start(ctx context.Context, tasks *sync.WaitGroup, onDelete func(deletedOwner)) error {
	for kind, informer := range w.ownerInformers {
		_, handlerErr := informer.AddEventHandler(deletionHandler(kind, onDelete))
		if err := errors.Join(handlerErr, informer.SetTransform(trimMetadata)); err != nil {
			return fmt.Errorf("setting up the watch of %s: %w", kind, err)
		}
		tasks.Go(func() { informer.RunWithContext(ctx) })
		tasks.Go(func() { w.crdInformers[kind].RunWithContext(ctx) })
	}
	return nil
}

func deletionHandler(kind string, onDelete func(deletedOwner)) cache.ResourceEventHandler {
	handleDelete := func(object any) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		deleted := object.(*metav1.PartialObjectMetadata)
		if isNestedRun(deleted) {
			return
		}
		for _, uid := range ownedUIDs(deleted) {
			owner := keys.Owner{Namespace: deleted.Namespace, Kind: kind, Name: deleted.Name, UID: uid}
			onDelete(deletedOwner{Owner: owner, createdAt: deleted.CreationTimestamp.Time})
		}
	}
	return cache.ResourceEventHandlerFuncs{
		DeleteFunc: handleDelete,
		UpdateFunc: func(oldObject, newObject any) {
			// If an object is deleted and another takes its name while the watch is down, that arrives as an update.
			if oldObject.(metav1.Object).GetUID() != newObject.(metav1.Object).GetUID() {
				handleDelete(oldObject)
			}
		},
	}
}

// ownedUIDs returns the UIDs under which an object's files are stored. An object that was restored from a backup has
// a new UID, and also owns the files of its original.
func ownedUIDs(object metav1.Object) []string {
	return slices.Compact([]string{string(object.GetUID()), string(v1alpha1.OriginalUID(object))})
}

// isNestedRun reports whether a run is a child of another. Its files then belong to the outermost run.
func isNestedRun(run metav1.Object) bool {
	return run.GetLabels()[v1alpha1.LabelRun] != "" && len(run.GetOwnerReferences()) > 0
}

// trimMetadata saves memory in the informer's cache, by dropping the metadata that this file does not read.
func trimMetadata(object any) (any, error) {
	partial, ok := object.(*metav1.PartialObjectMetadata)
	if !ok {
		return object, nil
	}
	trimmed := metav1.ObjectMeta{
		Namespace:         partial.Namespace,
		Name:              partial.Name,
		UID:               partial.UID,
		ResourceVersion:   partial.ResourceVersion,
		CreationTimestamp: partial.CreationTimestamp,
	}
	if v1alpha1.IsRestored(partial) {
		startedAs := partial.Annotations[v1alpha1.AnnotationStartedAs]
		metav1.SetMetaDataAnnotation(&trimmed, v1alpha1.AnnotationStartedAs, startedAs)
	}
	if isNestedRun(partial) {
		metav1.SetMetaDataLabel(&trimmed, v1alpha1.LabelRun, partial.Labels[v1alpha1.LabelRun])
		trimmed.OwnerReferences = partial.OwnerReferences
	}
	partial.ObjectMeta = trimmed
	return partial, nil
}

// waitForSync waits until every informer has its first list. It returns false if ctx ends before that.
func (w *ownerWatcher) waitForSync(ctx context.Context) bool {
	var checkers []cache.DoneChecker
	for kind := range ownerResources {
		checkers = append(checkers, w.ownerInformers[kind].HasSyncedChecker(), w.crdInformers[kind].HasSyncedChecker())
	}
	return cache.WaitFor(ctx, "", checkers...)
}

// getCached returns an object from an informer's cache, or nil.
func getCached(informer cache.SharedIndexInformer, key string) metav1.Object {
	object, found, _ := informer.GetStore().GetByKey(key) // An in-memory store returns no errors.
	if !found {
		return nil
	}
	return object.(metav1.Object)
}

// HasCRDSince implements retention.Owners.
func (w *ownerWatcher) HasCRDSince(kind string, since time.Time) bool {
	crd := getCached(w.crdInformers[kind], crdName(kind))
	return crd != nil && crd.GetDeletionTimestamp() == nil && !crd.GetCreationTimestamp().After(since)
}

// IsInCache implements retention.Owners.
func (w *ownerWatcher) IsInCache(owner keys.Owner) bool {
	object := getCached(w.ownerInformers[owner.Kind], owner.Namespace+"/"+owner.Name)
	return object != nil && slices.Contains(ownedUIDs(object), owner.UID)
}

// IsGone implements retention.Owners.
func (w *ownerWatcher) IsGone(ctx context.Context, owner keys.Owner) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	objects := w.metadata.Resource(ownerResources[owner.Kind]).Namespace(owner.Namespace)
	object, err := objects.Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		return !slices.Contains(ownedUIDs(object), owner.UID), nil
	case isObjectNotFound(err, owner.Name):
		return true, nil
	}
	return false, fmt.Errorf("asking the API server for %s: %w", owner.Folder(), err)
}

// isObjectNotFound reports whether the API server itself says that the named object does not exist. A 404 from a proxy,
// or for a resource that is not being served at the moment, says nothing about the object.
func isObjectNotFound(err error, name string) bool {
	statusErr, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := statusErr.Status().Details
	return details != nil && details.Name == name
}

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
	resources = map[string]schema.GroupVersionResource{
		protocol.OwnerKindRun:   v1alpha1.GroupVersion.WithResource("workflowruns"),
		protocol.OwnerKindStage: v1alpha1.GroupVersion.WithResource("stages"),
	}
	crds = schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	}
	// The Stages of a run own nothing, and are many.
	selectors = map[string]string{protocol.OwnerKindStage: "!" + v1alpha1.LabelRun}
)

// owners watches the names of runs, and of Stages that stand alone.
type owners struct {
	client metadata.Interface
	// informers watch the owners of each kind, and definitions the CRD of each kind.
	informers, definitions map[string]cache.SharedIndexInformer
}

func newOwners(client metadata.Interface, namespace string) *owners {
	o := &owners{
		client:    client,
		informers: map[string]cache.SharedIndexInformer{}, definitions: map[string]cache.SharedIndexInformer{},
	}
	for kind, resource := range resources {
		o.informers[kind] = metadataInformer(client.Resource(resource).Namespace(namespace), selectors[kind], "")
		named := fields.OneTermEqualSelector("metadata.name", resource.GroupResource().String())
		o.definitions[kind] = metadataInformer(client.Resource(crds), "", named.String())
	}
	return o
}

func metadataInformer(objects metadata.ResourceInterface, byLabels, byFields string) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector, options.FieldSelector = byLabels, byFields
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = byLabels, byFields
			return objects.Watch(ctx, options)
		},
	}, &metav1.PartialObjectMetadata{}, 0, nil)
}

// watch tells deleted of each owner that it sees go.
func (o *owners) watch(ctx context.Context, tasks *sync.WaitGroup, deleted func(deletedOwner)) error {
	for kind, informer := range o.informers {
		left := func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			meta := object.(*metav1.PartialObjectMetadata)
			if isNested(meta) {
				return
			}
			for _, uid := range ownedUIDs(meta) {
				owner := keys.Owner{Namespace: meta.Namespace, Kind: kind, Name: meta.Name, UID: uid}
				deleted(deletedOwner{Owner: owner, created: meta.CreationTimestamp.Time})
			}
		}
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			DeleteFunc: left,
			UpdateFunc: func(before, after any) {
				// A namesake may have come while the watch was broken.
				if before.(metav1.Object).GetUID() != after.(metav1.Object).GetUID() {
					left(before)
				}
			},
		})
		if err := errors.Join(err, informer.SetTransform(keepName)); err != nil {
			return err
		}
		tasks.Go(func() { informer.RunWithContext(ctx) })
		tasks.Go(func() { o.definitions[kind].RunWithContext(ctx) })
	}
	return nil
}

// ownedUIDs returns the UIDs under which an object's files lie. One that was restored also owns those of its original.
func ownedUIDs(object metav1.Object) []string {
	return slices.Compact([]string{string(object.GetUID()), string(v1alpha1.OriginalUID(object))})
}

// isNested reports whether a run is part of another, which then owns its files.
func isNested(run metav1.Object) bool {
	return run.GetLabels()[v1alpha1.LabelRun] != "" && len(run.GetOwnerReferences()) > 0
}

// keepName drops the metadata that this file does not read.
func keepName(object any) (any, error) {
	meta, ok := object.(*metav1.PartialObjectMetadata)
	if !ok {
		return object, nil
	}
	kept := metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID,
		ResourceVersion: meta.ResourceVersion, CreationTimestamp: meta.CreationTimestamp,
	}
	if v1alpha1.IsRestored(meta) {
		startedAs := meta.Annotations[v1alpha1.AnnotationStartedAs]
		metav1.SetMetaDataAnnotation(&kept, v1alpha1.AnnotationStartedAs, startedAs)
	}
	if isNested(meta) {
		metav1.SetMetaDataLabel(&kept, v1alpha1.LabelRun, meta.Labels[v1alpha1.LabelRun])
		kept.OwnerReferences = meta.OwnerReferences
	}
	meta.ObjectMeta = kept
	return meta, nil
}

// synced waits until every owner has been seen, or ctx has ended.
func (o *owners) synced(ctx context.Context) bool {
	var checkers []cache.DoneChecker
	for kind := range resources {
		checkers = append(checkers, o.informers[kind].HasSyncedChecker(), o.definitions[kind].HasSyncedChecker())
	}
	return cache.WaitFor(ctx, "", checkers...)
}

// HasCRDSince implements retention.Owners.
func (o *owners) HasCRDSince(kind string, at time.Time) bool {
	object, found, _ := o.definitions[kind].GetStore().GetByKey(resources[kind].GroupResource().String()) // it is a map
	if !found {
		return false
	}
	crd := object.(metav1.Object)
	return crd.GetDeletionTimestamp() == nil && !crd.GetCreationTimestamp().After(at)
}

// IsInCache implements retention.Owners.
func (o *owners) IsInCache(owner keys.Owner) bool {
	object, found, _ := o.informers[owner.Kind].GetStore().GetByKey(owner.Namespace + "/" + owner.Name) // it is a map
	return found && slices.Contains(ownedUIDs(object.(metav1.Object)), owner.UID)
}

// IsGone implements retention.Owners.
func (o *owners) IsGone(ctx context.Context, owner keys.Owner) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	object, err := o.client.Resource(resources[owner.Kind]).Namespace(owner.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return !slices.Contains(ownedUIDs(object), owner.UID), nil
	// A 404 from a proxy, or for a kind that is not being served, says nothing about the owner.
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.Status().Details != nil && status.Status().Details.Name == owner.Name:
		return true, nil
	}
	return false, fmt.Errorf("asking the API server for %s: %w", owner.Folder(), err)
}

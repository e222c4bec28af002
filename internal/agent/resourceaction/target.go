package resourceaction

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/suggest"
)

type objectList = []*unstructured.Unstructured

// target is the object, or the selection of objects, that a job acts on, together with the clients for it.
type target struct {
	// ResourceTarget has no namespace if the kind is cluster-scoped.
	v1alpha1.ResourceTarget
	resource schema.GroupResource
	client   dynamic.ResourceInterface
	// restClient and collectionPath are for a delete, whose response the dynamic client would discard.
	restClient     rest.Interface
	collectionPath string
}

// discoverTarget finds the resource for the target's kind. It asks the API server only about that kind's API group.
func discoverTarget(ctx context.Context, restConfig *rest.Config, spec v1alpha1.ResourceTarget) (*target, error) {
	groupVersion, err := schema.ParseGroupVersion(spec.APIVersion)
	if err != nil {
		return nil, err
	}
	restClient, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(restConfig))
	if err != nil {
		return nil, err
	}
	basePath := path.Join("/apis", spec.APIVersion)
	if groupVersion.Group == "" {
		basePath = path.Join("/api", spec.APIVersion)
	}
	var served metav1.APIResourceList
	err = decodeResponse(restClient.Get().AbsPath(basePath).Do(ctx), &served)
	if apierrors.IsNotFound(err) || (groupVersion.Group == "" && groupVersion.Version != "v1") {
		return nil, failedf(v1alpha1.ReasonBadResponse,
			"the cluster does not serve %s: correct the apiVersion, or install its CustomResourceDefinition",
			groupVersion)
	}
	if err != nil {
		return nil, err
	}
	apiResource, err := findResource(served, groupVersion.WithKind(spec.Kind))
	if err != nil {
		return nil, err
	}
	if apiResource.Namespaced {
		basePath = path.Join(basePath, "namespaces", spec.Namespace)
	} else {
		spec.Namespace = ""
	}
	resource := groupVersion.WithResource(apiResource.Name)
	return &target{
		ResourceTarget: spec,
		resource:       resource.GroupResource(),
		client:         dynamic.New(restClient).Resource(resource).Namespace(spec.Namespace),
		restClient:     restClient,
		collectionPath: path.Join(basePath, apiResource.Name),
	}, nil
}

func findResource(served metav1.APIResourceList, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	var servedKinds []string
	for _, resource := range served.APIResources {
		if strings.Contains(resource.Name, "/") {
			continue // It is a subresource, such as pods/status.
		}
		if resource.Kind == kind.Kind {
			return resource, nil
		}
		servedKinds = append(servedKinds, resource.Kind)
	}
	return metav1.APIResource{}, failedf(v1alpha1.ReasonBadResponse,
		"%s has no kind %s: %s", kind.GroupVersion(), kind.Kind, suggest.Advice(kind.Kind, servedKinds))
}

func decodeResponse(response rest.Result, into any) error {
	if err := response.Error(); err != nil {
		return err
	}
	data, _ := response.Raw() // Its error has just been checked.
	return json.Unmarshal(data, into)
}

// describe names the target in a message.
func (t *target) describe() string {
	if t.Selector != "" {
		return fmt.Sprintf("each %s with %s", t.Kind, t.Selector)
	}
	return t.Kind + " " + t.Name
}

// listSelected returns the objects that match the selector.
func (t *target) listSelected(ctx context.Context) (objectList, error) {
	list, err := t.client.List(ctx, metav1.ListOptions{LabelSelector: t.Selector})
	if err != nil {
		return nil, err
	}
	var objects objectList
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	fmt.Printf("%s selects %d of kind %s\n", t.Selector, len(objects), t.Kind)
	return objects, nil
}

// listNames returns the target's one name or, if it has a selector, the names of the objects that match.
func (t *target) listNames(ctx context.Context) ([]string, error) {
	if t.Selector == "" {
		return []string{t.Name}, nil
	}
	objects, err := t.listSelected(ctx)
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names, err
}

// deleteObject deletes an object. It returns the object's metadata if a finalizer or a grace period still keeps it,
// and nil if it is gone.
func (t *target) deleteObject(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	// Without a propagation policy, deleting a Job would leave its pods behind.
	request := t.restClient.Delete().
		AbsPath(t.collectionPath, name).
		Param("propagationPolicy", string(metav1.DeletePropagationBackground))
	var deleted metav1.PartialObjectMetadata
	err := decodeResponse(request.Do(ctx), &deleted)
	if apierrors.IsNotFound(err) {
		fmt.Println(t.Kind, name, "is already absent")
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	fmt.Println(t.Kind, name, "deleted")
	hasFinalizers := len(deleted.Finalizers) > 0 || deleted.Kind == "Namespace" // A Namespace has them in its spec.
	hasGracePeriod := ptr.Deref(deleted.DeletionGracePeriodSeconds, 0) > 0
	if deleted.DeletionTimestamp != nil && (hasFinalizers || hasGracePeriod) {
		return &deleted.ObjectMeta, nil
	}
	return nil, nil
}

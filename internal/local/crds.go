package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// installCRDs returns once each kind is served, and as promptly as it will be from then on.
func installCRDs(ctx context.Context, config *rest.Config, crds []*apiextensionsv1.CustomResourceDefinition) error {
	server, err := clientset.NewForConfig(config)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	var resources []schema.GroupVersionResource
	for _, crd := range crds {
		resource := schema.GroupVersionResource{Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Resource: crd.Spec.Names.Plural}
		resources = append(resources, resource)
		group.Go(func() error {
			if _, err := server.ApiextensionsV1().CustomResourceDefinitions().Create(ctx, crd, metav1.CreateOptions{}); err != nil {
				return err
			}
			if err := warm(ctx, server, resource); err != nil {
				return fmt.Errorf("waiting for %s: %w", crd.Name, err)
			}
			return backdate(ctx, server, crd.Name)
		})
	}
	group.Go(func() error { return awaitDiscovery(ctx, server, resources) })
	return group.Wait()
}

// warm has the API server fill its cache of a kind. It starts to at the first request, and meanwhile
// tells each client to come back in a second.
func warm(ctx context.Context, server clientset.Interface, resource schema.GroupVersionResource) error {
	return await(ctx, func(ctx context.Context) (bool, error) {
		err := server.Discovery().RESTClient().Get().AbsPath("apis", resource.Group, resource.Version, resource.Resource).
			Param("resourceVersion", "0").MaxRetries(0).Do(ctx).Error()
		if apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
}

// backdate makes a CRD look old. For five seconds after one is established, the API server holds
// each create of its kind for two, so that other servers can catch up. Here there are no others.
func backdate(ctx context.Context, server clientset.Interface, name string) error {
	crds := server.ApiextensionsV1().CustomResourceDefinitions()
	return await(ctx, func(ctx context.Context) (bool, error) {
		crd, err := crds.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return false, err
		}
		apihelpers.FindCRDCondition(crd, apiextensionsv1.Established).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
		if _, err = crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
			return false, nil
		}
		return true, err
	})
}

// awaitDiscovery waits until the resources are listed. The API server's check of owner references
// reads that list once in 30 seconds, and refuses an owner whose kind was not in it.
func awaitDiscovery(ctx context.Context, server clientset.Interface, wanted []schema.GroupVersionResource) error {
	return await(ctx, func(context.Context) (bool, error) {
		_, lists, err := server.Discovery().ServerGroupsAndResources()
		if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
			return false, err
		}
		listed, err := discovery.GroupVersionResources(lists)
		return !slices.ContainsFunc(wanted, func(resource schema.GroupVersionResource) bool {
			_, found := listed[resource]
			return !found
		}), err
	})
}

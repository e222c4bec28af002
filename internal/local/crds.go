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

// installCRDs creates the CRDs, and returns when the API server serves each kind without its startup delays.
func installCRDs(ctx context.Context, config *rest.Config, crds []*apiextensionsv1.CustomResourceDefinition) error {
	server, err := clientset.NewForConfig(config)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	var resources []schema.GroupVersionResource
	for _, crd := range crds {
		resource := schema.GroupVersionResource{
			Group:    crd.Spec.Group,
			Version:  crd.Spec.Versions[0].Name,
			Resource: crd.Spec.Names.Plural,
		}
		resources = append(resources, resource)
		group.Go(func() error {
			_, err := server.ApiextensionsV1().CustomResourceDefinitions().Create(ctx, crd, metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("creating CRD %s: %w", crd.Name, err)
			}
			if err := warmCache(ctx, server, resource); err != nil {
				return fmt.Errorf("waiting for %s: %w", crd.Name, err)
			}
			return backdateCRD(ctx, server, crd.Name)
		})
	}
	group.Go(func() error { return waitForDiscovery(ctx, server, resources) })
	return group.Wait()
}

// warmCache waits until the API server has filled its watch cache for a kind. The server starts to fill it at the
// first request, and until it is done, it tells every client to try again in a second.
func warmCache(ctx context.Context, server clientset.Interface, resource schema.GroupVersionResource) error {
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		err := server.Discovery().RESTClient().Get().
			AbsPath("apis", resource.Group, resource.Version, resource.Resource).
			Param("resourceVersion", "0").MaxRetries(0).Do(ctx).Error()
		if apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
}

// backdateCRD makes a CRD look as if it had been established a minute ago. During a CRD's first five seconds, the API
// server delays each create of its kind by two seconds, so that other API servers can catch up. Here there are none.
func backdateCRD(ctx context.Context, server clientset.Interface, name string) error {
	crds := server.ApiextensionsV1().CustomResourceDefinitions()
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		crd, err := crds.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return false, err
		}
		established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
		established.LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
		_, err = crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
		if apierrors.IsConflict(err) {
			return false, nil
		}
		return true, err
	})
}

// waitForDiscovery waits until discovery lists the resources. The API server's check of owner references refreshes its
// copy of that list only every 30 seconds, and refuses an owner whose kind is not in it.
func waitForDiscovery(ctx context.Context, server clientset.Interface, resources []schema.GroupVersionResource) error {
	return pollUntil(ctx, func(context.Context) (bool, error) {
		_, lists, err := server.Discovery().ServerGroupsAndResources()
		if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
			return false, err
		}
		listed, err := discovery.GroupVersionResources(lists)
		return !slices.ContainsFunc(resources, func(resource schema.GroupVersionResource) bool {
			_, found := listed[resource]
			return !found
		}), err
	})
}

package local

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"windlass.dev/windlass/internal/kube/manifests"
)

// installation holds the objects of config/default, except those that run the manager and the gateway in pods.
type installation struct {
	crds         []*apiextensionsv1.CustomResourceDefinition
	mutating     []*admissionv1.MutatingWebhookConfiguration
	validating   []*admissionv1.ValidatingWebhookConfiguration
	otherObjects []*unstructured.Unstructured
}

func buildManifests() (*installation, error) {
	objects, err := manifests.BuildDefault()
	if err != nil {
		return nil, err
	}
	result := &installation{}
	for _, object := range objects {
		err = errors.Join(err, result.add(object))
	}
	return result, err
}

func (i *installation) add(object *unstructured.Unstructured) error {
	switch object.GetKind() {
	case "Deployment", "Service", "PersistentVolumeClaim":
		return nil
	case "CustomResourceDefinition":
		return convertInto(&i.crds, object)
	case "MutatingWebhookConfiguration":
		return convertInto(&i.mutating, object)
	case "ValidatingWebhookConfiguration":
		return convertInto(&i.validating, object)
	}
	i.otherObjects = append(i.otherObjects, object)
	return nil
}

// convertInto converts object to its typed form, and appends that to list.
func convertInto[T any](list *[]*T, object *unstructured.Unstructured) error {
	typed := new(T)
	*list = append(*list, typed)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

// install creates the objects, and the CRDs last. The API server learns about roles and webhooks through its own
// watches, which a client cannot wait for. By the time it serves the CRDs, those watches have caught up.
func (i *installation) install(ctx context.Context, controlPlane *envtest.Environment) error {
	webhooks := &controlPlane.WebhookInstallOptions
	webhooks.MutatingWebhooks = i.mutating
	webhooks.ValidatingWebhooks = i.validating
	if err := webhooks.ModifyWebhookDefinitions(); err != nil {
		return fmt.Errorf("pointing the webhooks at this process: %w", err)
	}
	if err := webhooks.Install(controlPlane.Config); err != nil {
		return fmt.Errorf("creating the webhook configurations: %w", err)
	}
	admin, err := client.New(controlPlane.Config, client.Options{})
	if err != nil {
		return err
	}
	for _, object := range i.otherObjects {
		if err := admin.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if err := aggregateUserRoles(ctx, admin); err != nil {
		return err
	}
	return installCRDs(ctx, controlPlane.Config, i.crds)
}

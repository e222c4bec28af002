package local

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"windlass.dev/windlass/internal/kube/manifests"
)

// installation is config/default, less what runs the manager and the gateway in pods.
type installation struct {
	crds       []*apiextensionsv1.CustomResourceDefinition
	mutating   []*admissionv1.MutatingWebhookConfiguration
	validating []*admissionv1.ValidatingWebhookConfiguration
	others     []*unstructured.Unstructured
}

func buildManifests() (*installation, error) {
	objects, err := manifests.BuildDefault()
	built := &installation{}
	for _, object := range objects {
		err = errors.Join(err, built.add(object))
	}
	return built, err
}

func (m *installation) add(object *unstructured.Unstructured) error {
	switch object.GetKind() {
	case "Deployment", "Service", "PersistentVolumeClaim":
		return nil
	case "CustomResourceDefinition":
		return convertInto(&m.crds, object)
	case "MutatingWebhookConfiguration":
		return convertInto(&m.mutating, object)
	case "ValidatingWebhookConfiguration":
		return convertInto(&m.validating, object)
	}
	m.others = append(m.others, object)
	return nil
}

func convertInto[T any](list *[]*T, object *unstructured.Unstructured) error {
	typed := new(T)
	*list = append(*list, typed)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

// install creates the CRDs last. The API server learns of the rest through watches of its own, which
// no client can wait for, and has done so by the time that it has taken in the CRDs.
func (m *installation) install(ctx context.Context, plane *envtest.Environment) error {
	hooks := &plane.WebhookInstallOptions
	hooks.MutatingWebhooks, hooks.ValidatingWebhooks = m.mutating, m.validating
	if err := hooks.ModifyWebhookDefinitions(); err != nil {
		return err
	}
	if err := hooks.Install(plane.Config); err != nil {
		return err
	}
	admin, err := client.New(plane.Config, client.Options{})
	if err != nil {
		return err
	}
	for _, object := range m.others {
		if err := admin.Create(ctx, object); err != nil {
			return err
		}
	}
	if err := fillUserRoles(ctx, admin); err != nil {
		return err
	}
	return installCRDs(ctx, plane.Config, m.crds)
}

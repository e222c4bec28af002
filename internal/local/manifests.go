package local

import (
	"context"
	"fmt"
	"io/fs"
	"path"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"windlass.dev/windlass/config"
)

// manifests is config/default, less what runs the manager and the gateway in pods.
type manifests struct {
	crds       []*apiextensionsv1.CustomResourceDefinition
	mutating   []*admissionv1.MutatingWebhookConfiguration
	validating []*admissionv1.ValidatingWebhookConfiguration
	others     []*unstructured.Unstructured
}

func buildManifests() (*manifests, error) {
	files := filesys.MakeFsInMemory()
	err := fs.WalkDir(config.FS, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(config.FS, name)
		if err != nil {
			return err
		}
		return files.WriteFile(path.Join("/config", name), content)
	})
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // a namespace comes before what is in it
	resources, err := krusty.MakeKustomizer(options).Run(files, "/config/default")
	if err != nil {
		return nil, err
	}
	built := &manifests{}
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err == nil {
			err = built.add(resource.GetKind(), data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", resource.CurId(), err)
		}
	}
	return built, nil
}

func (m *manifests) add(kind string, data []byte) error {
	switch kind {
	case "Deployment", "Service", "PersistentVolumeClaim":
		return nil
	case "CustomResourceDefinition":
		return decodeInto(&m.crds, data)
	case "MutatingWebhookConfiguration":
		return decodeInto(&m.mutating, data)
	case "ValidatingWebhookConfiguration":
		return decodeInto(&m.validating, data)
	}
	return decodeInto(&m.others, data)
}

func decodeInto[T any](list *[]*T, data []byte) error {
	object := new(T)
	*list = append(*list, object)
	return json.Unmarshal(data, object)
}

// install creates the CRDs last. The API server learns of the rest through watches of its own, which
// no client can wait for, and has done so by the time that it has taken in the CRDs.
func (m *manifests) install(ctx context.Context, plane *envtest.Environment) error {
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

package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"windlass.dev/windlass/config"
)

// manifests is config/default, less what runs the manager in a pod.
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
	case "Deployment", "Service":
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
	_, err = envtest.InstallCRDs(plane.Config, envtest.CRDInstallOptions{CRDs: m.crds, PollInterval: startPoll, MaxTime: startTimeout})
	if err != nil {
		return err
	}
	extensions, err := apiextensions.NewForConfig(plane.Config)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, crd := range m.crds {
		group.Go(func() error {
			return errors.Join(backdate(ctx, extensions.CustomResourceDefinitions(), crd.Name), warm(ctx, extensions.RESTClient(), crd))
		})
	}
	return group.Wait()
}

// warm has the API server fill its cache of a kind. It starts to at the first request, and meanwhile
// tells each client to come back in a second.
func warm(ctx context.Context, server rest.Interface, crd *apiextensionsv1.CustomResourceDefinition) error {
	return wait.PollUntilContextTimeout(ctx, startPoll, startTimeout, true, func(ctx context.Context) (bool, error) {
		err := server.Get().AbsPath("apis", crd.Spec.Group, crd.Spec.Versions[0].Name, crd.Spec.Names.Plural).
			Param("resourceVersion", "0").MaxRetries(0).Do(ctx).Error()
		if apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
}

// backdate makes a CRD look old. For five seconds after one is established, the API server holds
// each create of its kind for two, so that other servers can catch up. Here there are no others.
func backdate(ctx context.Context, crds apiextensions.CustomResourceDefinitionInterface, name string) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		crd, err := crds.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for i := range crd.Status.Conditions {
			crd.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
		}
		_, err = crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
		return err
	})
}

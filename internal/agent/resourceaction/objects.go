package resourceaction

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/suggest"
)

// objects reaches what a job acts on.
type objects struct {
	// subject has no namespace if its kind has none.
	subject v1alpha1.ResourceTarget
	client  dynamic.ResourceInterface
	// raw and collection are for a delete, whose answer the dynamic client drops.
	raw        rest.Interface
	collection string
}

// locate asks the server about the one API group that has the subject's kind.
func locate(ctx context.Context, cluster *rest.Config, subject v1alpha1.ResourceTarget) (*objects, error) {
	version, err := schema.ParseGroupVersion(subject.APIVersion)
	if err != nil {
		return nil, err
	}
	raw, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(cluster))
	if err != nil {
		return nil, err
	}
	root := path.Join("/apis", subject.APIVersion)
	if version.Group == "" {
		root = path.Join("/api", subject.APIVersion)
	}
	var group metav1.APIResourceList
	switch err := decode(raw.Get().AbsPath(root).Do(ctx), &group); {
	case apierrors.IsNotFound(err), version.Group == "" && version.Version != "v1":
		return nil, failed(v1alpha1.ReasonBadResponse, "the cluster does not serve %s: correct the apiVersion, or install its CustomResourceDefinition", version)
	case err != nil:
		return nil, err
	}
	var kinds []string
	for _, each := range group.APIResources {
		if strings.Contains(each.Name, "/") { // a subresource
			continue
		}
		if kinds = append(kinds, each.Kind); each.Kind != subject.Kind {
			continue
		}
		if each.Namespaced {
			root = path.Join(root, "namespaces", subject.Namespace)
		} else {
			subject.Namespace = ""
		}
		client := dynamic.New(raw).Resource(version.WithResource(each.Name)).Namespace(subject.Namespace)
		return &objects{subject: subject, client: client, raw: raw, collection: path.Join(root, each.Name)}, nil
	}
	return nil, failed(v1alpha1.ReasonBadResponse, "%s has no kind %s: %s", version, subject.Kind, suggest.Advice(subject.Kind, kinds))
}

func decode(answer rest.Result, into any) error {
	if err := answer.Error(); err != nil {
		return err
	}
	data, _ := answer.Raw() // its error is the same
	return json.Unmarshal(data, into)
}

// describe names the subject in a message.
func (o *objects) describe() string {
	if o.subject.Selector != "" {
		return fmt.Sprintf("each %s with %s", o.subject.Kind, o.subject.Selector)
	}
	return o.subject.Kind + " " + o.subject.Name
}

// remove deletes an object, and returns it if a finalizer or a grace period keeps it for now.
func (o *objects) remove(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	var answer metav1.PartialObjectMetadata
	// Without a policy, a Job would leave its pods behind.
	request := o.raw.Delete().AbsPath(o.collection, name).Param("propagationPolicy", string(metav1.DeletePropagationBackground))
	switch err := decode(request.Do(ctx), &answer); {
	case apierrors.IsNotFound(err):
		fmt.Println(o.subject.Kind, name, "is already absent")
		return nil, nil
	case err != nil:
		return nil, err
	}
	fmt.Println(o.subject.Kind, name, "deleted")
	// A namespace keeps its finalizers in its spec.
	held := len(answer.Finalizers) > 0 || ptr.Deref(answer.DeletionGracePeriodSeconds, 0) > 0 || answer.Kind == "Namespace"
	if answer.DeletionTimestamp == nil || !held {
		return nil, nil
	}
	return &answer.ObjectMeta, nil
}

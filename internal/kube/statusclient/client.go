// Package statusclient decides what travels in a status write. The API server ignores the spec in one, and
// the writer needs only the new version back, so neither is sent: a spec may be most of an object.
package statusclient

import (
	"context"
	"encoding/json"
	"strings"

	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

const onlyMetadata = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// NewClient is a client.NewClientFunc. Its Status().Update of a run, a Stage or a TaskSet, if it has no options,
// changes nothing in the object but the resourceVersion.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	whole, err := client.New(config, options)
	if err != nil {
		return nil, err
	}
	config = metadata.ConfigFor(config)
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = metainternalscheme.Codecs.WithoutConversion()
	api, err := rest.RESTClientForConfigAndClient(config, options.HTTPClient)
	return terseClient{whole, api}, err
}

type terseClient struct {
	client.Client
	api rest.Interface
}

func (c terseClient) Status() client.SubResourceWriter { return statusWriter{c.Client.Status(), c.api} }

type statusWriter struct {
	client.SubResourceWriter
	api rest.Interface
}

func (w statusWriter) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	// The options, such as a dry run, are rare enough to take the ordinary way.
	if len(options) > 0 {
		return w.SubResourceWriter.Update(ctx, object, options...)
	}
	switch typed := object.(type) {
	case *v1alpha1.WorkflowRun:
		return put(ctx, w.api, v1alpha1.KindWorkflowRun, &typed.ObjectMeta, &typed.Status)
	case *v1alpha1.Stage:
		return put(ctx, w.api, v1alpha1.KindStage, &typed.ObjectMeta, &typed.Status)
	case *v1alpha1.TaskSet:
		return put(ctx, w.api, v1alpha1.KindTaskSet, &typed.ObjectMeta, &typed.Status)
	}
	return w.SubResourceWriter.Update(ctx, object)
}

func put[Status any](ctx context.Context, api rest.Interface, kind string, meta *metav1.ObjectMeta, status *Status) error {
	body, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata *metav1.ObjectMeta `json:"metadata"`
		Status   *Status            `json:"status"`
	}{metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind}, meta, status})
	if err != nil {
		return err
	}
	var stored metav1.PartialObjectMetadata
	err = api.Put().Namespace(meta.Namespace).Resource(strings.ToLower(kind)+"s").Name(meta.Name).SubResource("status").
		SetHeader("Content-Type", "application/json").SetHeader("Accept", onlyMetadata).Body(body).Do(ctx).Into(&stored)
	if err == nil {
		meta.ResourceVersion = stored.ResourceVersion
	}
	return err
}

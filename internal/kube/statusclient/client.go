// Package statusclient provides the client of the manager and the agent, whose status updates leave out the spec.
//
// The API server ignores the spec in a status update, and the writer only needs the new resourceVersion in return.
// The spec can be most of an object, so this client neither sends it nor asks for it in the response.
package statusclient

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// acceptMetadataOnly is the Accept header that asks the API server to respond with an object's metadata alone.
const acceptMetadataOnly = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// NewClient is a client.NewClientFunc. The client differs from the usual one only in Status().Update of a run, a Stage
// or a TaskSet without options. That call updates the object's resourceVersion, and leaves the rest of it unchanged.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	standard, err := client.New(config, options)
	if err != nil {
		return nil, fmt.Errorf("creating the client: %w", err)
	}
	config = metadata.ConfigFor(config)
	config.APIPath = "/apis"
	config.GroupVersion = &v1alpha1.GroupVersion
	config.NegotiatedSerializer = metainternalscheme.Codecs.WithoutConversion()
	restClient, err := rest.RESTClientForConfigAndClient(config, options.HTTPClient)
	if err != nil {
		return nil, fmt.Errorf("creating the client for status updates: %w", err)
	}
	return statusClient{Client: standard, restClient: restClient}, nil
}

type statusClient struct {
	client.Client
	restClient rest.Interface
}

func (c statusClient) Status() client.SubResourceWriter {
	return statusWriter{SubResourceWriter: c.Client.Status(), restClient: c.restClient}
}

type statusWriter struct {
	client.SubResourceWriter
	restClient rest.Interface
}

func (w statusWriter) Update(
	ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption,
) error {
	// Options, such as a dry run, are rare enough to leave to the standard client.
	if len(options) > 0 {
		return w.SubResourceWriter.Update(ctx, object, options...)
	}
	switch typed := object.(type) {
	case *v1alpha1.WorkflowRun:
		return putStatus(ctx, w.restClient, v1alpha1.KindWorkflowRun, &typed.ObjectMeta, &typed.Status)
	case *v1alpha1.Stage:
		return putStatus(ctx, w.restClient, v1alpha1.KindStage, &typed.ObjectMeta, &typed.Status)
	case *v1alpha1.TaskSet:
		return putStatus(ctx, w.restClient, v1alpha1.KindTaskSet, &typed.ObjectMeta, &typed.Status)
	}
	return w.SubResourceWriter.Update(ctx, object)
}

// objectWithoutSpec is the body of a status update.
type objectWithoutSpec[Status any] struct {
	metav1.TypeMeta
	Metadata *metav1.ObjectMeta `json:"metadata"`
	Status   *Status            `json:"status"`
}

// putStatus writes a status, and stores the new resourceVersion in meta.
func putStatus[Status any](
	ctx context.Context, restClient rest.Interface, kind string, meta *metav1.ObjectMeta, status *Status,
) error {
	body, err := json.Marshal(objectWithoutSpec[Status]{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind},
		Metadata: meta,
		Status:   status,
	})
	if err != nil {
		return fmt.Errorf("encoding the status of %s %s: %w", kind, meta.Name, err)
	}
	var stored metav1.PartialObjectMetadata
	err = restClient.Put().
		Namespace(meta.Namespace).Resource(strings.ToLower(kind)+"s").Name(meta.Name).SubResource("status").
		SetHeader("Content-Type", "application/json").
		SetHeader("Accept", acceptMetadataOnly).
		Body(body).
		Do(ctx).
		Into(&stored)
	if err != nil {
		return err // Like the standard client, it returns the API server's error as it is.
	}
	meta.ResourceVersion = stored.ResourceVersion
	return nil
}

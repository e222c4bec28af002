// Package namespacestest provides a fake API server that has only namespaces, for unit tests.
package namespacestest

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is a client.Reader whose only objects are the namespaces in the map, keyed by name.
type Cluster map[string]*corev1.Namespace

// Create adds a namespace with a new UID, replacing any other of that name, and returns the UID.
func (c Cluster) Create(name string, at time.Time) string {
	c[name] = &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(at)},
	}
	return string(c[name].UID)
}

// Get implements client.Reader.
func (c Cluster) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	namespace, isNamespace := object.(*corev1.Namespace)
	if !isNamespace || c[key.Name] == nil {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), key.Name)
	}
	c[key.Name].DeepCopyInto(namespace)
	return nil
}

// List implements client.Reader. It always fails, because the gateway is not allowed to list namespaces.
func (c Cluster) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return apierrors.NewMethodNotSupported(corev1.Resource("namespaces"), "list")
}

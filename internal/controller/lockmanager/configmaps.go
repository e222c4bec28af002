package lockmanager

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get

// ConfigMapReader reads the ConfigMaps that hold the limits of locks and the values of params.
// It is for one reconcile, and reads each ConfigMap at most once.
type ConfigMapReader struct {
	// Err is the first failure to read a ConfigMap. If it is set, discard whatever was computed from the lookups.
	Err error

	get        func(name string, into *corev1.ConfigMap) error
	dataByName map[string]map[string]string
}

// NewConfigMapReader returns a reader for the ConfigMaps of one namespace.
func NewConfigMapReader(ctx context.Context, apiReader client.Reader, namespace string) *ConfigMapReader {
	get := func(name string, into *corev1.ConfigMap) error {
		err := apiReader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading ConfigMap %s: %w", name, err)
		}
		return nil
	}
	return &ConfigMapReader{get: get, dataByName: map[string]map[string]string{}}
}

// Lookup returns the value of one key of a ConfigMap. It is a locks.ConfigMapLookup.
func (r *ConfigMapReader) Lookup(ref v1alpha1.KeyRef) (value string, found bool) {
	if _, wasRead := r.dataByName[ref.Name]; !wasRead && r.Err == nil {
		var configMap corev1.ConfigMap
		r.Err = r.get(ref.Name, &configMap)
		r.dataByName[ref.Name] = configMap.Data
	}
	value, found = r.dataByName[ref.Name][ref.Key]
	return value, found
}

// WasUsed reports whether Lookup has been called.
func (r *ConfigMapReader) WasUsed() bool { return len(r.dataByName) > 0 }

// Package plugin decides which executor plugins a namespace has, and what their replies mean. The
// ConfigMaps and the protocol are those of Argo Workflows.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=list;watch

// NameSuffix ends the name of a plugin's ConfigMap, and that of its service account.
const NameSuffix = "-executor-plugin"

// ConfigMapLabels marks a plugin's ConfigMap.
var ConfigMapLabels = labels.Set{"workflows.argoproj.io/configmap-type": "ExecutorPlugin"}

// Plugin is what a ConfigMap declares.
type Plugin struct {
	Name      string
	Container corev1.Container
	// WantsAccountToken gives the container the token of the account with the plugin's name and Suffix.
	WantsAccountToken bool
}

// Catalog finds plugins: those of a namespace, and then those of the manager's own.
type Catalog struct {
	// Cache may lag behind Live.
	Cache, APIReader client.Reader
	// SharedNamespace is the manager's namespace.
	SharedNamespace string
}

func (c Catalog) list(ctx context.Context, reader client.Reader, namespace string) (map[string]*corev1.ConfigMap, error) {
	found := map[string]*corev1.ConfigMap{}
	for _, in := range slices.DeleteFunc([]string{c.SharedNamespace, namespace}, func(name string) bool { return name == "" }) {
		var declared corev1.ConfigMapList
		if err := reader.List(ctx, &declared, client.InNamespace(in), client.MatchingLabels(ConfigMapLabels)); err != nil {
			return nil, err
		}
		for i := range declared.Items {
			if name, named := strings.CutSuffix(declared.Items[i].Name, NameSuffix); named {
				found[name] = &declared.Items[i]
			}
		}
	}
	return found, nil
}

// Candidates returns the plugins that a task with a key is offered to: the one of that name, or else all.
func (c Catalog) Candidates(ctx context.Context, namespace, key string) (names []string, err error) {
	var found map[string]*corev1.ConfigMap
	for _, reader := range []client.Reader{c.Cache, c.APIReader} { // it may have been applied along with the run
		if found, err = c.list(ctx, reader, namespace); err != nil || found[key] != nil {
			return []string{key}, err
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// ErrUnusable marks a plugin that does not exist, or whose ConfigMap has a mistake.
var ErrUnusable = errors.New("the plugin cannot be used")

// Find returns a plugin.
func (c Catalog) Find(ctx context.Context, namespace, name string) (*Plugin, error) {
	found, err := c.list(ctx, c.Cache, namespace)
	if err != nil {
		return nil, err
	}
	declared := found[name]
	if declared == nil {
		return nil, fmt.Errorf("%w: there is no ConfigMap %s with the label %s", ErrUnusable, name+NameSuffix, ConfigMapLabels)
	}
	plugin := &Plugin{Name: name, WantsAccountToken: strings.TrimSpace(declared.Data["sidecar.automountServiceAccountToken"]) == "true"}
	if err = yaml.Unmarshal([]byte(declared.Data["sidecar.container"]), &plugin.Container); err == nil && len(plugin.Container.Ports) == 0 {
		err = errors.New("give the container a port to be called at")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: ConfigMap %s/%s: sidecar.container: %w", ErrUnusable, declared.Namespace, declared.Name, err)
	}
	return plugin, nil
}

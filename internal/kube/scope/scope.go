// Package scope says which objects belong to a manager. That matters when a manager serves only one namespace, or when
// several managers share a cluster, each as an instance with its own value of the label windlass.dev/instance.
// The package uses no Kubernetes client, so the engine may import it.
package scope

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxInstanceLength leaves room for the rest of an agent's pod name, which starts with the instance.
const maxInstanceLength = 30

// Scope is the part of a cluster that a manager serves. The zero value covers the objects in all namespaces that have
// no instance label.
type Scope struct {
	// Namespace, if it is set, is the only namespace that the manager serves. The methods below do not check it:
	// the caller limits its cache and its requests to the namespace.
	Namespace string
	// Instance is the value of v1alpha1.LabelInstance on the manager's objects.
	Instance string
}

// ValidateInstance returns an error for users if id cannot be the name of an instance.
func ValidateInstance(id string) error {
	if len(id) > maxInstanceLength || len(validation.IsDNS1123Label(id)) > 0 {
		return errors.New(
			"an instance is named by 1 to 30 lower-case letters, digits and dashes, with no dash at either end")
	}
	return nil
}

// Restrict returns a selector that matches what the given one does, but only among this instance's objects.
func (s Scope) Restrict(selector labels.Selector) labels.Selector {
	if s.Instance == "" {
		return selector.Add(instanceRequirement(selection.DoesNotExist))
	}
	return selector.Add(instanceRequirement(selection.Equals, s.Instance))
}

// OtherInstances returns a selector for the objects of every other instance.
func (s Scope) OtherInstances() labels.Selector {
	if s.Instance == "" {
		return labels.Everything().Add(instanceRequirement(selection.Exists))
	}
	return labels.Everything().Add(instanceRequirement(selection.NotEquals, s.Instance))
}

func instanceRequirement(operator selection.Operator, values ...string) labels.Requirement {
	// This cannot fail for a value that ValidateInstance accepts.
	requirement, _ := labels.NewRequirement(v1alpha1.LabelInstance, operator, values)
	return *requirement
}

// Contains reports whether an object belongs to this instance. An object with an empty instance label belongs to none.
func (s Scope) Contains(object metav1.Object) bool {
	instance, hasLabel := object.GetLabels()[v1alpha1.LabelInstance]
	if s.Instance == "" {
		return !hasLabel
	}
	return instance == s.Instance
}

// PodSelector returns a selector for the pods that Windlass creates, whichever instance they belong to.
func PodSelector() labels.Selector {
	selector, _ := labels.Parse(v1alpha1.LabelComponent) // A key alone is a valid selector.
	return selector
}

// InstanceOf returns the instance that an object belongs to, or "" for the default one.
func InstanceOf(object metav1.Object) string { return object.GetLabels()[v1alpha1.LabelInstance] }

// AddInstanceLabel adds the instance label to the labels of a new object, and returns the same map.
// It adds nothing for the default instance.
func AddInstanceLabel(objectLabels map[string]string, instance string) map[string]string {
	if instance != "" {
		objectLabels[v1alpha1.LabelInstance] = instance
	}
	return objectLabels
}

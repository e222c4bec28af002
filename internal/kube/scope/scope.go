// Package scope decides which objects are a manager's, where several share a cluster or one is kept to a namespace.
package scope

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxInstance leaves room for what follows an instance in the names of its agents.
const maxInstance = 30

// Scope is a manager's share of a cluster. The zero value is every namespace's objects that name no instance.
type Scope struct {
	// Namespace, if set, is the only one that is served.
	Namespace string
	// Instance is the value of v1alpha1.LabelInstance on its objects.
	Instance string
}

// ValidateInstance says why a text cannot name an instance.
func ValidateInstance(id string) error {
	if len(id) > maxInstance || len(validation.IsDNS1123Label(id)) > 0 {
		return errors.New("an instance is named by 1 to 30 lower-case letters, digits and dashes, with no dash at either end")
	}
	return nil
}

// Restrict keeps a selector to the instance's objects.
func (r Scope) Restrict(selector labels.Selector) labels.Selector {
	return r.add(selector, selection.DoesNotExist, selection.Equals)
}

// OtherInstances selects the objects of every other instance.
func (r Scope) OtherInstances() labels.Selector {
	return r.add(labels.Everything(), selection.Exists, selection.NotEquals)
}

func (r Scope) add(selector labels.Selector, unnamed, named selection.Operator) labels.Selector {
	operator, values := named, []string{r.Instance}
	if r.Instance == "" {
		operator, values = unnamed, nil
	}
	requirement, _ := labels.NewRequirement(v1alpha1.LabelInstance, operator, values) // ValidateInstance has passed the value
	return selector.Add(*requirement)
}

// List keeps a request to those objects of the remit that a selector takes.
func (r Scope) List(selector labels.Selector) client.ListOption {
	return &client.ListOptions{Namespace: r.Namespace, LabelSelector: r.Restrict(selector)}
}

// Contains reports whether an object is the instance's.
func (r Scope) Contains(object metav1.Object) bool {
	instance, labelled := object.GetLabels()[v1alpha1.LabelInstance]
	return instance == r.Instance && labelled == (instance != "")
}

// PodSelector selects the pods that any manager watches.
func PodSelector() labels.Selector {
	selector, _ := labels.Parse(v1alpha1.LabelComponent) // a key alone is a valid selector
	return selector
}

// InstanceOf returns an object's instance.
func InstanceOf(object metav1.Object) string { return object.GetLabels()[v1alpha1.LabelInstance] }

// AddInstanceLabel adds an instance to the labels of a new object, and returns them.
func AddInstanceLabel(set map[string]string, instance string) map[string]string {
	if instance != "" {
		set[v1alpha1.LabelInstance] = instance
	}
	return set
}

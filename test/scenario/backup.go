package scenario

import (
	"context"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// Backup holds a namespace's step pods and Windlass objects, in the order in which Velero restores them. Unlike a
// Velero backup, it also includes the pods that have ended or are labelled for exclusion.
type Backup []unstructured.Unstructured

// RestoreOptions describes how a backup tool differs from Velero with its default settings.
type RestoreOptions struct {
	// KeepsOwners keeps the owner references, which still have the UIDs from before the backup.
	KeepsOwners bool
	// KeepsStatus writes the saved status to each Windlass object after creating it.
	KeepsStatus bool
	// OwnersFirst restores in the opposite order.
	OwnersFirst bool
}

// conflictBackoff retries long enough to outlast the few writes that the manager makes to a restored object.
var conflictBackoff = wait.Backoff{Steps: 50, Duration: 10 * time.Millisecond}

// Backup returns a backup of the namespace.
func (ns *Namespace) Backup() (saved Backup) {
	ginkgo.GinkgoHelper()
	saved = ns.listObjects(corev1.SchemeGroupVersion.WithKind("Pod"), client.HasLabels{v1alpha1.LabelStage})
	kinds := []string{v1alpha1.KindStage, v1alpha1.KindTaskSet, v1alpha1.KindWorkflowRun, v1alpha1.KindWorkflow}
	for _, kind := range kinds {
		saved = append(saved, ns.listObjects(v1alpha1.GroupVersion.WithKind(kind))...)
	}
	return saved
}

func (ns *Namespace) listObjects(kind schema.GroupVersionKind, options ...client.ListOption) Backup {
	ginkgo.GinkgoHelper()
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	gomega.Expect(ns.List(context.Background(), &list, options...)).To(gomega.Succeed())
	return list.Items
}

// DeleteAllWork deletes every object that Backup would save, and waits until they are gone.
func (ns *Namespace) DeleteAllWork() {
	ginkgo.GinkgoHelper()
	for _, object := range slices.Backward(ns.Backup()) {
		gomega.Expect(client.IgnoreNotFound(ns.Delete(context.Background(), &object))).To(gomega.Succeed())
	}
	gomega.Eventually(ns.Backup).Should(gomega.BeEmpty())
}

// Restore creates the objects of a backup in this namespace. The backup may come from another namespace.
func (ns *Namespace) Restore(saved Backup, options RestoreOptions) {
	ginkgo.GinkgoHelper()
	if options.OwnersFirst {
		saved = slices.Clone(saved)
		slices.Reverse(saved)
	}
	for _, original := range saved {
		object := original.DeepCopy()
		for _, field := range []string{"generateName", "uid", "resourceVersion", "generation", "creationTimestamp"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		delete(object.Object, "status")
		object.SetNamespace(ns.Name)
		if !options.KeepsOwners {
			object.SetOwnerReferences(nil)
		}
		gomega.Expect(ns.Create(context.Background(), object)).To(gomega.Succeed())
		if status, has := original.Object["status"]; has && options.KeepsStatus && object.GetKind() != "Pod" {
			err := retry.RetryOnConflict(conflictBackoff, func() error {
				if err := ns.Get(context.Background(), client.ObjectKeyFromObject(object), object); err != nil {
					return err
				}
				object.Object["status"] = status
				return ns.Status().Update(context.Background(), object)
			})
			// The garbage collector deletes an object whose owner has a UID from before the backup.
			gomega.Expect(client.IgnoreNotFound(err)).To(gomega.Succeed())
		}
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

func pollUntil(ctx context.Context, isDone func() (bool, error)) error {
	condition := func(context.Context) (bool, error) { return isDone() }
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 10*time.Minute, true, condition)
}

// inNewNamespace creates a namespace, calls use with its name, and then empties it.
func (b *bench) inNewNamespace(ctx context.Context, use func(namespace string) error) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
	if err := b.Create(ctx, namespace); err != nil {
		return fmt.Errorf("creating a namespace: %w", err)
	}
	b.namespaces = append(b.namespaces, namespace)
	// The API server refuses pods until Kubernetes has created the namespace's default ServiceAccount.
	err := pollUntil(ctx, func() (bool, error) {
		err := b.Get(ctx, client.ObjectKey{Namespace: namespace.Name, Name: "default"}, &corev1.ServiceAccount{})
		return err == nil, client.IgnoreNotFound(err)
	})
	if err == nil {
		err = use(namespace.Name)
	}
	return errors.Join(err, b.emptyNamespace(context.WithoutCancel(ctx), namespace.Name))
}

// emptyNamespace deletes the kinds of which there are many objects. It does so concurrently, which is faster than
// leaving them to the garbage collector.
func (b *bench) emptyNamespace(ctx context.Context, namespace string) error {
	inBackground := client.PropagationPolicy(metav1.DeletePropagationBackground)
	for _, listKind := range []schema.GroupVersionKind{
		v1alpha1.GroupVersion.WithKind("WorkflowRunList"),
		batchv1.SchemeGroupVersion.WithKind("JobList"),
		v1alpha1.GroupVersion.WithKind("StageList"),
		v1alpha1.GroupVersion.WithKind("TaskSetList"),
		corev1.SchemeGroupVersion.WithKind("PodList"),
		corev1.SchemeGroupVersion.WithKind("EventList"),
	} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(listKind)
		if err := b.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return fmt.Errorf("reading the %s of namespace %s: %w", listKind.Kind, namespace, err)
		}
		err := runConcurrently(ctx, len(list.Items), func(index int) error {
			return client.IgnoreNotFound(b.Delete(ctx, &list.Items[index], inBackground))
		})
		if err != nil {
			return fmt.Errorf("emptying namespace %s: %w", namespace, err)
		}
	}
	return nil
}

// close deletes the namespaces and stops the fakes. The namespaces are kept until the end, because Kubernetes takes
// five seconds to delete each one.
func (b *bench) close() {
	defer b.stopFakes()
	for _, namespace := range b.namespaces {
		if err := b.Delete(context.Background(), namespace); err != nil {
			log.Print(err)
		}
	}
}

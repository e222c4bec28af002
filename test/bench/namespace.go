package main

import (
	"context"
	"errors"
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

func until(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 10*time.Minute, true, func(context.Context) (bool, error) { return done() })
}

// inNamespace does something in a new namespace, and empties that afterwards.
func (b *bench) inNamespace(ctx context.Context, do func(namespace string) error) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
	if err := b.Create(ctx, namespace); err != nil {
		return err
	}
	b.used = append(b.used, namespace)
	err := until(ctx, func() (bool, error) {
		err := b.Get(ctx, client.ObjectKey{Namespace: namespace.Name, Name: "default"}, &corev1.ServiceAccount{})
		return err == nil, client.IgnoreNotFound(err)
	})
	if err == nil {
		err = do(namespace.Name)
	}
	return errors.Join(err, b.empty(context.WithoutCancel(ctx), namespace))
}

// empty deletes the numerous kinds itself, which the garbage collector would do one by one.
func (b *bench) empty(ctx context.Context, namespace *corev1.Namespace) error {
	for _, kind := range []schema.GroupVersionKind{
		v1alpha1.GroupVersion.WithKind("WorkflowRunList"), batchv1.SchemeGroupVersion.WithKind("JobList"),
		v1alpha1.GroupVersion.WithKind("StageList"), v1alpha1.GroupVersion.WithKind("TaskSetList"),
		corev1.SchemeGroupVersion.WithKind("PodList"), corev1.SchemeGroupVersion.WithKind("EventList"),
	} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind)
		if err := b.List(ctx, &list, client.InNamespace(namespace.Name)); err != nil {
			return err
		}
		if err := each(ctx, len(list.Items), func(index int) error {
			return client.IgnoreNotFound(b.Delete(ctx, &list.Items[index], client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}); err != nil {
			return err
		}
	}
	return nil
}

// close deletes the namespaces only now, since each takes Kubernetes five seconds.
func (b *bench) close() {
	defer b.stop()
	for _, namespace := range b.used {
		if err := b.Delete(context.Background(), namespace); err != nil {
			log.Print(err)
		}
	}
}

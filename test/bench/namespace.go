package main

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	err := until(ctx, func() (bool, error) {
		err := b.Get(ctx, client.ObjectKey{Namespace: namespace.Name, Name: "default"}, &corev1.ServiceAccount{})
		return err == nil, client.IgnoreNotFound(err)
	})
	if err == nil {
		err = do(namespace.Name)
	}
	return errors.Join(err, b.remove(context.WithoutCancel(ctx), namespace))
}

// remove deletes the numerous kinds itself, which the namespace controller would do one by one.
func (b *bench) remove(ctx context.Context, namespace *corev1.Namespace) error {
	for _, kind := range []schema.GroupVersionKind{
		v1alpha1.GroupVersion.WithKind("WorkflowRunList"), batchv1.SchemeGroupVersion.WithKind("JobList"),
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
	if err := b.Delete(ctx, namespace); err != nil {
		return err
	}
	return until(ctx, func() (bool, error) {
		err := b.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

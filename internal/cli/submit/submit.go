// Package submit decides what `windlass run` puts into a cluster, in which order, and what it
// says when the cluster will not have it.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/view/runtree"
)

const fieldOwner = client.FieldOwner("windlass")

// Submitter puts objects into one cluster.
type Submitter struct {
	Client client.Client
	// Namespace is for the objects that name none. If it is Enforced, none may name another.
	Namespace        string
	EnforceNamespace bool
	// CreateNamespaces is for a cluster that starts empty.
	CreateNamespaces bool
	// Apply lets existing objects be changed, and Workflows with triggers be stored.
	Apply bool
	Hints console.Hints
	// Note is told of each Workflow that is not stored as the files have it.
	Note func(string)
}

// Submit stores the objects, and creates the runs last. It returns the runs that it has started,
// also with an error.
func (s Submitter) Submit(ctx context.Context, objects []manifest.Object) (started []manifest.Object, err error) {
	objects = slices.Clone(objects)
	slices.SortStableFunc(objects, func(a, b manifest.Object) int { return cmp.Compare(rank(a), rank(b)) })
	if err := s.check(ctx, objects); err != nil {
		return nil, err
	}
	if !s.Apply {
		objects, err = s.try(ctx, objects)
		if err != nil {
			return nil, err
		}
	}
	for _, object := range objects {
		if err := s.write(ctx, object); err != nil {
			return started, s.explain(object, err)
		}
		if object.IsRunOrStage() {
			started = append(started, object)
		}
	}
	return started, nil
}

// StripClusterMetadata removes what a file has from having been saved from a cluster. The API server would refuse such an
// object, or the manager would take it for one that was restored and must not run.
func StripClusterMetadata(object manifest.Object) {
	for _, field := range []string{"resourceVersion", "uid", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	for _, key := range backup.StartAnnotationKeys {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
	}
}

// rank puts an object after those that it may need.
func rank(object manifest.Object) int {
	switch {
	case object.GetKind() == "Namespace":
		return 0
	case !object.IsWindlass():
		return 1
	case object.Is(v1alpha1.KindWorkflow):
		return 2
	}
	return 3
}

func runsOnce(object manifest.Object) bool {
	return object.IsRunOrStage() || object.Is(v1alpha1.KindTaskSet)
}

// CheckInstalled says why Windlass cannot be used in a cluster, if it cannot.
func CheckInstalled(mapper meta.RESTMapper) error {
	kind := v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun)
	_, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster does not have Windlass installed: install it with `kubectl apply -k config/default` in Windlass's source, or try it without a cluster with `windlass run --local` or `windlass dev`")
	}
	if err != nil {
		return fmt.Errorf("cannot reach the cluster (%w): choose one with --kubeconfig or --context, or do without one with `windlass run --local` or `windlass dev`", err)
	}
	return nil
}

// check gives each object its namespace, and finds what it can before anything has been changed.
func (s Submitter) check(ctx context.Context, objects []manifest.Object) error {
	files := map[string]string{}
	for _, object := range objects {
		if err := s.place(object); err != nil {
			return err
		}
		if !object.IsWindlass() || object.GetName() == "" {
			continue
		}
		key := object.GetKind() + "/" + client.ObjectKeyFromObject(object).String()
		if first, found := files[key]; found {
			return runtree.UserErrorf("%s: %s has one of the same name: rename one of them", object, first)
		}
		files[key] = object.File
		if runsOnce(object) && s.Client.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopy()) == nil {
			return s.exists(object)
		}
	}
	return nil
}

func (s Submitter) place(object manifest.Object) error {
	namespaced, err := s.Client.IsObjectNamespaced(object.Unstructured)
	switch own := object.GetNamespace(); {
	case err != nil:
		return s.explain(object, err)
	case !namespaced:
		object.SetNamespace("")
	case own == "":
		object.SetNamespace(s.Namespace)
	case s.EnforceNamespace && own != s.Namespace:
		return runtree.UserErrorf("%s: metadata.namespace is %q, but --namespace is %q: remove one of them", object, own, s.Namespace)
	}
	return nil
}

func (s Submitter) write(ctx context.Context, object manifest.Object) error {
	if name := object.GetNamespace(); s.CreateNamespaces && name != "" {
		err := s.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if runsOnce(object) || object.GetName() == "" {
		return s.Client.Create(ctx, object.Unstructured, fieldOwner)
	}
	return s.apply(ctx, object)
}

func (s Submitter) exists(object manifest.Object) error {
	return runtree.UserErrorf("%s already exists, and runs only once: delete it with `%s`, or write metadata.generateName in place of metadata.name",
		object, s.Hints.Delete(object.GetKind(), object))
}

func (s Submitter) explain(object manifest.Object, err error) error {
	switch {
	case apierrors.IsAlreadyExists(err) && runsOnce(object):
		return s.exists(object)
	case meta.IsNoMatchError(err):
		return runtree.UserErrorf("%s: the cluster has no such kind in %s: correct apiVersion and kind, or install what defines it", object, object.GetAPIVersion())
	case apierrors.IsNotFound(err):
		return runtree.UserErrorf("%s: %w: create it, or choose another with --namespace", object, err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err), apierrors.IsRequestEntityTooLargeError(err):
		return runtree.UserErrorf("%s: %w", object, err)
	// The API server gives these two causes in words only.
	case strings.Contains(err.Error(), "failed to create typed patch object"):
		return runtree.UserErrorf("%s: %w", object, err)
	case object.IsWindlass() && strings.Contains(err.Error(), "failed calling webhook"):
		return fmt.Errorf("%s: %w: check that Windlass's manager is running and ready", object, err)
	}
	return fmt.Errorf("%s: %w", object, err)
}

//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// restoreRun backs up one run with its parts and pods, deletes it, and restores it. It may have ended or not.
func (w *world) restoreRun(ctx context.Context, dice *rand.Rand) bool {
	r := w.runs[fmt.Sprint("run-", max(0, len(w.runs)-1-dice.IntN(2*atOnce)))]
	if r.gone || r.restored || r.lostNamespace {
		return false
	}
	saved := w.backUp(ctx, r)
	if saved == nil {
		return false
	}
	r.cut = true
	w.insist(ctx, func() error { return client.IgnoreNotFound(w.Delete(ctx, r.object())) })
	w.awaitGone(ctx, client.InNamespace(r.namespace), client.MatchingLabels{v1alpha1.LabelRun: r.name})
	w.insist(ctx, func() error {
		if err := w.Get(ctx, client.ObjectKeyFromObject(r.object()), r.object()); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("run %s is still there", r.name)
	})
	w.restore(ctx, dice, r, saved)
	return true
}

// restoreNamespace is the loss of a namespace, and its restore from a backup of the runs that were under way.
func (w *world) restoreNamespace(ctx context.Context, dice *rand.Rand) bool {
	name := w.namespaces[dice.IntN(len(w.namespaces))]
	backups := map[*run][]unstructured.Unstructured{}
	for _, r := range w.live {
		if r.namespace == name && !r.gone {
			backups[r] = w.backUp(ctx, r)
		}
	}
	w.remake(ctx, dice, name)
	for r, saved := range backups {
		if saved != nil {
			w.restore(ctx, dice, r, saved)
		}
	}
	return true
}

func (w *world) remakeNamespace(ctx context.Context, dice *rand.Rand) bool {
	w.remake(ctx, dice, w.namespaces[dice.IntN(len(w.namespaces))])
	return true
}

// remake deletes a namespace, waits until it is empty, and makes another of the same name.
func (w *world) remake(ctx context.Context, dice *rand.Rand, name string) {
	w.empty(ctx, dice, name)
	w.insist(ctx, func() error {
		// The manager may have made something just before the namespace stopped taking new objects.
		for _, kind := range made {
			w.deleteAll(ctx, kind, name)
		}
		return w.noneLeft(ctx, client.InNamespace(name))
	})
	w.insist(ctx, func() error {
		var namespace corev1.Namespace
		if err := w.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil {
			return client.IgnoreNotFound(err)
		}
		namespace.Spec.Finalizers = nil
		return client.IgnoreNotFound(w.SubResource("finalize").Update(ctx, &namespace))
	})
	// Creation times are in whole seconds, and a real namespace takes longer than that to go.
	time.Sleep(time.Second)
	w.createNamespace(ctx, name)
}

func (w *world) noneLeft(ctx context.Context, options ...client.ListOption) error {
	for _, kind := range made {
		left, err := w.list(ctx, kind, options...)
		if err != nil {
			return err
		}
		if len(left) > 0 {
			return fmt.Errorf("%s %s is left, with the finalizers %v", kind.Kind, left[0].Name, left[0].Finalizers)
		}
	}
	return nil
}

func (w *world) awaitGone(ctx context.Context, options ...client.ListOption) {
	w.insist(ctx, func() error { return w.noneLeft(ctx, options...) })
}

// backUp saves a run with its pods, Stages, TaskSets and nested runs. It saves nothing of a run that has not
// started, since no backup can show that such a run has started afterwards.
func (w *world) backUp(ctx context.Context, r *run) (saved []unstructured.Unstructured) {
	var root unstructured.Unstructured
	root.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	if w.Get(ctx, client.ObjectKeyFromObject(r.object()), &root) != nil {
		return nil
	}
	if _, started, _ := unstructured.NestedString(root.Object, "status", "startedAt"); !started {
		return nil
	}
	saved = append(saved, root)
	for _, kind := range made {
		if kind.Kind != "Pod" && kind.Group != v1alpha1.GroupVersion.Group {
			continue
		}
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		w.insist(ctx, func() error {
			return w.List(ctx, &list, client.InNamespace(r.namespace), client.MatchingLabels{v1alpha1.LabelRun: r.name})
		})
		saved = append(saved, list.Items...)
	}
	return saved
}

// restore creates saved objects in any order, as Velero does: with a new UID, and without status or owners.
func (w *world) restore(ctx context.Context, dice *rand.Rand, r *run, saved []unstructured.Unstructured) {
	dice.Shuffle(len(saved), func(i, j int) { saved[i], saved[j] = saved[j], saved[i] })
	for _, object := range saved {
		delete(object.Object, "status")
		for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "ownerReferences"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		w.insist(ctx, func() error { return client.IgnoreAlreadyExists(w.Create(ctx, object.DeepCopy())) })
	}
	if r.status.Phase.Ended() {
		r.beforeRestore = r.status.DeepCopy()
	}
	r.restored, r.gone, r.status = true, false, v1alpha1.WorkflowRunStatus{}
	if !slices.Contains(w.live, r) {
		w.live = append(w.live, r)
	}
}

func (r *run) object() *v1alpha1.WorkflowRun {
	return &v1alpha1.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name}}
}

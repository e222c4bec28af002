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
	"windlass.dev/windlass/internal/workload/pod"
)

// backup is a copy of a run, its children and its pods.
type backup []unstructured.Unstructured

// restoreRun backs up one of the latest runs, deletes it, and restores it. The run may or may not have ended.
func (h *harness) restoreRun(ctx context.Context, random *rand.Rand) bool {
	number := max(0, len(h.runs)-1-random.IntN(2*concurrentRuns))
	run := h.runs[fmt.Sprint("run-", number)]
	if run.deleted || run.restored || run.namespaceDeleted {
		return false
	}
	objects := h.backUp(ctx, run)
	if objects == nil {
		return false
	}
	run.mayFail = true
	h.retry(ctx, func() error { return client.IgnoreNotFound(h.Delete(ctx, run.newObject())) })
	h.retry(ctx, func() error { return h.requireNoObjects(ctx, run.selectChildren()...) })
	h.retry(ctx, func() error {
		if err := h.Get(ctx, run.objectKey(), run.newObject()); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("run %s is still there", run.name)
	})
	h.restore(ctx, random, run, objects)
	return true
}

// restoreNamespace backs up the active runs of a namespace, recreates the namespace, and restores those runs.
func (h *harness) restoreNamespace(ctx context.Context, random *rand.Rand) bool {
	name := pick(random, h.namespaces)
	backups := map[*trackedRun]backup{}
	for _, run := range h.activeRuns {
		if run.namespace == name && !run.deleted {
			backups[run] = h.backUp(ctx, run)
		}
	}
	h.recreateNamespace(ctx, random, name)
	for run, objects := range backups {
		if objects != nil {
			h.restore(ctx, random, run, objects)
		}
	}
	return true
}

// replaceNamespace deletes a namespace, and uses one with a new name in its place.
func (h *harness) replaceNamespace(ctx context.Context, random *rand.Rand) bool {
	index := random.IntN(len(h.namespaces))
	h.emptyNamespace(ctx, random, h.namespaces[index])
	h.namespaces[index] = h.addNamespace(ctx)
	return true
}

func (h *harness) recreateRandomNamespace(ctx context.Context, random *rand.Rand) bool {
	h.recreateNamespace(ctx, random, pick(random, h.namespaces))
	return true
}

// emptyNamespace starts the deletion of a namespace, and then does the work of Kubernetes' namespace controller: it
// deletes the pods first, and the other kinds in a random order.
func (h *harness) emptyNamespace(ctx context.Context, random *rand.Rand, name string) {
	for _, finished := range h.listPods(ctx, pod.IsTerminal) {
		h.runOfPod(&finished).finishedPodName = finished.Name
	}
	h.retry(ctx, func() error { return h.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}) })
	for _, run := range h.runs {
		if run.namespace == name {
			run.namespaceDeleted = true
		}
	}
	for _, run := range h.activeRuns {
		if run.namespace == name {
			run.mayFail = true
			run.deleted = true
			run.agentKilled = true
		}
	}
	kinds := slices.Clone(runObjectKinds)
	shuffle(random, kinds[1:])
	for _, kind := range kinds {
		h.deleteAll(ctx, kind, name)
	}
}

func shuffle[T any](random *rand.Rand, values []T) {
	random.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
}

// recreateNamespace deletes a namespace, waits until it is empty, and creates another with the same name.
func (h *harness) recreateNamespace(ctx context.Context, random *rand.Rand, name string) {
	h.emptyNamespace(ctx, random, name)
	h.retry(ctx, func() error {
		// The manager may have created something just before the namespace stopped accepting new objects.
		for _, kind := range runObjectKinds {
			h.deleteAll(ctx, kind, name)
		}
		return h.requireNoObjects(ctx, client.InNamespace(name))
	})
	h.retry(ctx, func() error {
		var namespace corev1.Namespace
		if err := h.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil {
			return client.IgnoreNotFound(err)
		}
		namespace.Spec.Finalizers = nil
		return client.IgnoreNotFound(h.SubResource("finalize").Update(ctx, &namespace))
	})
	// Creation times are in whole seconds. Deleting a real namespace takes longer than that, so the two always differ.
	time.Sleep(time.Second)
	h.createNamespace(ctx, name)
}

// requireNoObjects returns an error if any object of the runObjectKinds matches the options.
func (h *harness) requireNoObjects(ctx context.Context, options ...client.ListOption) error {
	for _, kind := range runObjectKinds {
		objects, err := h.listMetadata(ctx, kind, options...)
		if err != nil {
			return fmt.Errorf("listing objects of kind %s: %w", kind.Kind, err)
		}
		if len(objects) > 0 {
			first := objects[0]
			return fmt.Errorf("%s %s is left, with the finalizers %v", kind.Kind, first.Name, first.Finalizers)
		}
	}
	return nil
}

// backUp copies a run with its pods, Stages, TaskSets and nested runs. It returns nil for a run that has not started.
// Such a backup could not show that the run started afterwards, so the restored run would repeat its steps.
func (h *harness) backUp(ctx context.Context, run *trackedRun) backup {
	var root unstructured.Unstructured
	root.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	if err := h.Get(ctx, run.objectKey(), &root); err != nil {
		return nil
	}
	if _, started, _ := unstructured.NestedString(root.Object, "status", "startedAt"); !started {
		return nil
	}
	objects := backup{root}
	for _, kind := range runObjectKinds {
		if kind.Kind != "Pod" && kind.Group != v1alpha1.GroupVersion.Group {
			continue
		}
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		h.retry(ctx, func() error { return h.List(ctx, &list, run.selectChildren()...) })
		objects = append(objects, list.Items...)
	}
	return objects
}

// restore creates a backup's objects as Velero does: in any order, with new UIDs, and without status or owners.
func (h *harness) restore(ctx context.Context, random *rand.Rand, run *trackedRun, objects backup) {
	droppedMetadata := []string{"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "ownerReferences"}
	shuffle(random, objects)
	for _, object := range objects {
		delete(object.Object, "status")
		for _, field := range droppedMetadata {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		h.retry(ctx, func() error { return client.IgnoreAlreadyExists(h.Create(ctx, object.DeepCopy())) })
	}
	if run.status.Phase.Ended() {
		run.statusBeforeRestore = run.status.DeepCopy()
	}
	run.restored = true
	run.deleted = false
	run.status = v1alpha1.WorkflowRunStatus{}
	if !slices.Contains(h.activeRuns, run) {
		h.activeRuns = append(h.activeRuns, run)
	}
}

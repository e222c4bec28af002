package stage

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/shelf"
	"windlass.dev/windlass/internal/workload/pod"
)

// archivist holds a pod back from podGC until its logs are kept. Its outcome has been recorded by then,
// so no stage waits for this.
type archivist struct {
	keeper   *shelf.Keeper
	recorder events.EventRecorder
}

func (a archivist) lingers(_ context.Context, step *corev1.Pod) bool {
	var where v1alpha1.Shelf
	// The kubelet removes the logs of a pod that is being deleted, finalizer or not.
	if step.DeletionTimestamp != nil || json.Unmarshal([]byte(step.Annotations[v1alpha1.AnnotationLogs]), &where) != nil {
		return false
	}
	if !pod.Terminal(step) {
		return true
	}
	err := a.keeper.View(step, where).ArchiveLogs(step.Name)
	if err != nil && !errors.Is(err, shelf.ErrPending) {
		a.recorder.Eventf(step, nil, corev1.EventTypeWarning, "LogsNotArchived", "ArchiveLogs", "%.500v", err)
	}
	return errors.Is(err, shelf.ErrPending)
}

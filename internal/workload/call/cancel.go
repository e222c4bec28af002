package call

import (
	"context"
	"fmt"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload"
)

// CancelAll cancels every unfinished task of a TaskSet, which also closes the callbacks of its delegates.
func CancelAll(ctx context.Context, writer client.Writer, taskSet *v1alpha1.TaskSet) error {
	return cancelOpenTasks(ctx, writer, taskSet, func(string) bool { return true })
}

// cancelOpenTasks cancels those of the selected tasks that are still open.
func cancelOpenTasks(
	ctx context.Context, writer client.Writer, taskSet *v1alpha1.TaskSet, isSelected func(taskName string) bool,
) error {
	var indexes []int
	for i := range taskSet.Spec.Tasks {
		task := &taskSet.Spec.Tasks[i]
		if isSelected(task.Name) && isOpen(task, taskSet.Status.Result(task.Name)) {
			indexes = append(indexes, i)
		}
	}
	if indexes == nil {
		return nil
	}
	_, err := cancelTasks(ctx, writer, taskSet, indexes)
	return client.IgnoreNotFound(err)
}

// isOpen reports whether cancelling a task would still have an effect. The result may be nil.
func isOpen(task *v1alpha1.Task, result *v1alpha1.TaskResult) bool {
	// A delegate may report before it has answered the POST. That request is then left to finish.
	if task.Cancel || task.Report != nil {
		return false
	}
	// A delegate's callback stays open after the POST has ended.
	return task.Callback != nil || result == nil || !result.Phase.Ended()
}

// cancelTasks sets `cancel` on the tasks at some indexes, and returns the TaskSet as the API server then has it.
func cancelTasks(
	ctx context.Context, writer client.Writer, taskSet *v1alpha1.TaskSet, indexes []int,
) (*v1alpha1.TaskSet, error) {
	var operations []jsonpatch.Operation
	for _, i := range indexes {
		operations = append(operations, jsonpatch.NewOperation("add", fmt.Sprintf("/spec/tasks/%d/cancel", i), true))
	}
	latest := &v1alpha1.TaskSet{ObjectMeta: metav1.ObjectMeta{Namespace: taskSet.Namespace, Name: taskSet.Name}}
	if err := writer.Patch(ctx, latest, workload.JSONPatch(operations...)); err != nil {
		return nil, fmt.Errorf("cancelling tasks of TaskSet %s: %w", taskSet.Name, err)
	}
	return latest, nil
}

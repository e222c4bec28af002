// Package call is the `http`, `plugin` and `delegate` workloads. It decides what task a launch is, and
// what became of it. The agent makes the call.
package call

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/engine/attempt"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/workload"
)

// Executor makes a call through a TaskSet: one of its own, or the one that its record names as its batch.
type Executor struct {
	workload.Clients
	// Plugins is nil where images are ignored.
	Plugins *plugin.Catalog
	// Gateway takes the callbacks of delegates, at CallbackURL if that is set.
	Gateway     gatewayclient.Endpoint
	CallbackURL string
}

func setName(launch attempt.Launch) string {
	if launch.Status.Batch != "" {
		return launch.Status.Batch
	}
	return launch.ObjectMeta().Name
}

func taskName(launch attempt.Launch) string {
	if launch.Status.Batch == "" {
		return "call"
	}
	return fmt.Sprintf("item-%d", *launch.Index)
}

func taskIndex(set *v1alpha1.TaskSet, launch attempt.Launch) int {
	name := taskName(launch)
	return slices.IndexFunc(set.Spec.Tasks, func(task v1alpha1.Task) bool { return task.Name == name })
}

// find is Clients.Find for the TaskSet of a launch. That shares memory with the cache, since each item
// of a batch looks at it.
func (w Executor) find(ctx context.Context, launch attempt.Launch) (*v1alpha1.TaskSet, error) {
	set, key := &v1alpha1.TaskSet{}, client.ObjectKey{Namespace: launch.Stage.Namespace, Name: setName(launch)}
	err := w.Get(ctx, key, set, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) && launch.Status.Name != "" {
		err = w.APIReader.Get(ctx, key, set)
	}
	if err != nil || !metav1.IsControlledBy(set, launch.Stage) || taskIndex(set, launch) < 0 {
		return nil, client.IgnoreNotFound(err)
	}
	return set, nil
}

// Start implements workload.Executor.
func (w Executor) Start(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	seen, err := w.StartAll(ctx, []attempt.Launch{launch})
	return seen[0], err
}

// Observe implements workload.Executor.
func (w Executor) Observe(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	if launch.Index != nil && launch.Status.Batch == "" && kinds.Of(launch.Work).IsBatched {
		return attempt.Observation{}, nil
	}
	set, err := w.find(ctx, launch)
	switch {
	case set != nil:
		return w.judge(ctx, set, launch)
	case err != nil || launch.Status.Name == "":
		return attempt.Observation{}, err
	case launch.Status.Stop != nil && launch.Status.Stop.Phase == v1alpha1.PhaseCancelled:
		return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: launch.Status.Stop.State}}, nil
	}
	inDoubt := true
	if call := kinds.Request(launch.Work); call != nil {
		method, _ := launch.Vars.Render(call.Method) // it rendered once, so it renders again
		inDoubt = !httpcall.IsIdempotent(&v1alpha1.HTTP{Method: method, Idempotent: call.Idempotent, PollInterval: call.PollInterval})
	}
	state := deleted(launch.Status.Name, inDoubt)
	return attempt.EndedInError(state.Reason, state.Message), nil
}

// Stop implements workload.Executor.
func (w Executor) Stop(ctx context.Context, launch attempt.Launch) error {
	return w.StopAll(ctx, []attempt.Launch{launch})
}

// StopAll implements workload.BatchExecutor.
func (w Executor) StopAll(ctx context.Context, launches []attempt.Launch) error {
	set, err := w.find(ctx, launches[0])
	if set == nil {
		return err
	}
	var names []string
	for _, launch := range launches {
		names = append(names, taskName(launch))
	}
	return cancel(ctx, w.Client, set, func(task *v1alpha1.Task) bool { return slices.Contains(names, task.Name) })
}

// CancelAll cancels the calls of a Stage's TaskSet that are not over, and closes its callbacks.
func CancelAll(ctx context.Context, writer client.Writer, set *v1alpha1.TaskSet) error {
	return cancel(ctx, writer, set, func(*v1alpha1.Task) bool { return true })
}

func cancel(ctx context.Context, writer client.Writer, set *v1alpha1.TaskSet, meant func(*v1alpha1.Task) bool) error {
	var indexes []int
	for i := range set.Spec.Tasks {
		task := &set.Spec.Tasks[i]
		result := set.Status.Result(task.Name)
		// A delegate that has reported from within its call is left to answer that.
		open := task.Report == nil && (task.Callback != nil || !cmp.Or(result, &v1alpha1.TaskResult{}).Phase.Ended())
		if open && !task.Cancel && meant(task) {
			indexes = append(indexes, i)
		}
	}
	if indexes == nil {
		return nil
	}
	_, err := cancelTasks(ctx, writer, set, indexes)
	return client.IgnoreNotFound(err)
}

// cancelTasks sets cancel on some of a TaskSet's tasks, and returns the TaskSet as it is then stored.
func cancelTasks(
	ctx context.Context, writer client.Writer, set *v1alpha1.TaskSet, indexes []int,
) (*v1alpha1.TaskSet, error) {
	var operations []string
	for _, i := range indexes {
		operations = append(operations, fmt.Sprintf(`{"op":"add","path":"/spec/tasks/%d/cancel","value":true}`, i))
	}
	patch := client.RawPatch(types.JSONPatchType, []byte("["+strings.Join(operations, ",")+"]"))
	latest := &v1alpha1.TaskSet{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name}}
	return latest, writer.Patch(ctx, latest, patch)
}

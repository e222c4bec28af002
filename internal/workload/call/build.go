package call

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/locks"
)

// maxTasksSize limits the bytes that the tasks of a batch take. Their results take about as much again.
const maxTasksSize = 96 << 10

// taskBuilder builds the tasks of one TaskSet. It holds what they have in common, which is looked up only once.
type taskBuilder struct {
	// pluginCandidates names the plugins that may take a `plugin` task.
	pluginCandidates []string
	// delegateRequest and callback are set for a `delegate`.
	delegateRequest *delegateRequest
	callback        v1alpha1.Callback
}

// newTaskBuilder returns a builder for the tasks of a launch's batch. If none of them can be started, it returns the
// observation that says why.
func (e Executor) newTaskBuilder(
	ctx context.Context, launch attempt.Launch,
) (taskBuilder, *attempt.Observation, error) {
	switch {
	case launch.Work.Delegate != nil:
		return e.newDelegateBuilder(ctx, launch)
	case launch.Work.Plugin != nil:
		return e.newPluginBuilder(ctx, launch)
	default:
		return taskBuilder{}, nil, nil
	}
}

// buildTaskSet returns a TaskSet with the tasks of some launches, and an observation for each launch. That is Ended if
// the task cannot be rendered, has NeedsNewBatch if the TaskSet is full, and is otherwise empty.
func (b taskBuilder) buildTaskSet(launches []attempt.Launch) (*v1alpha1.TaskSet, []attempt.Observation) {
	first := launches[0]
	taskSet := &v1alpha1.TaskSet{ObjectMeta: first.ObjectMeta()}
	if first.Status.Batch != "" {
		taskSet.ObjectMeta = attempt.ChildObjectMeta(first.Stage, first.Status.Batch)
	}
	if slices.ContainsFunc(launches, isUnderLock) {
		metav1.SetMetaDataAnnotation(&taskSet.ObjectMeta, httpcall.UnderLockAnnotation, "true")
	}
	observations := make([]attempt.Observation, len(launches))
	size := 0
	for i, launch := range launches {
		if size > maxTasksSize {
			observations[i].NeedsNewBatch = true
			continue
		}
		task, err := b.buildTask(launch)
		if err != nil {
			observations[i] = attempt.EndedInError(v1alpha1.ReasonExpression, err.Error())
			continue
		}
		taskSet.Spec.Tasks = append(taskSet.Spec.Tasks, *task.DeepCopy())
		encoded, _ := json.Marshal(task) // It was rendered from JSON, so it encodes.
		size += len(encoded)
	}
	return taskSet, observations
}

func isUnderLock(launch attempt.Launch) bool { return locks.OnlyLocks(launch.HeldPermits) != nil }

// CheckRenders returns the error that rendering a launch's request would give, if any.
func CheckRenders(launch attempt.Launch) error {
	request := &delegateRequest{}
	request.Stage.Stage = &v1alpha1.Stage{}
	_, err := taskBuilder{delegateRequest: request}.buildTask(launch)
	return err
}

// buildTask returns the task of a launch, with its request rendered.
func (b taskBuilder) buildTask(launch attempt.Launch) (*v1alpha1.Task, error) {
	task := &v1alpha1.Task{Name: taskName(launch), Outputs: launch.Work.Outputs}
	if timeout := cmp.Or(launch.Timeout, httpcall.DefaultTimeoutOf(kinds.Request(launch.Work))); timeout > 0 {
		task.Timeout = v1alpha1.Duration(timeout.String())
	}
	var err error
	switch {
	case launch.Work.Delegate != nil:
		err = b.addDelegateRequest(task, launch)
	case launch.Work.Plugin != nil:
		err = b.addPluginRequest(task, launch)
	default:
		err = addHTTPRequest(task, launch)
	}
	if err != nil {
		return nil, err
	}
	// The agent evaluates the conditions and the outputs, so the task carries the values that those read.
	if reads := httpcall.AgentReads(task.HTTP, task.Outputs); reads != nil {
		task.AttemptHistory = launch.History
		task.Scope, err = launch.Vars.ShrinkScope(reads.NarrowScope(launch.Scope))
		if err != nil {
			return nil, err
		}
	}
	if task.Outputs != nil || task.Plugin != nil {
		task.Storage = &launch.Storage
	}
	if err := moveLargeBodyToGateway(task, launch.Vars); err != nil {
		return nil, fmt.Errorf("the request's body: %w", err)
	}
	return task, nil
}

func addHTTPRequest(task *v1alpha1.Task, launch attempt.Launch) error {
	blockPath := field.NewPath(string(launch.Work.WorkloadKind()))
	request, err := httpcall.Render(kinds.Request(launch.Work), blockPath, launch.Vars)
	if err != nil {
		return err
	}
	addTraceParent(request, launch.TraceParent)
	task.HTTP = request
	return nil
}

// addTraceParent adds the header with the trace context, unless the user has set it.
func addTraceParent(request *v1alpha1.HTTP, traceParent string) {
	const name = "traceparent"
	isTraceParent := func(header v1alpha1.Header) bool { return strings.EqualFold(header.Name, name) }
	if traceParent != "" && !slices.ContainsFunc(request.Headers, isTraceParent) {
		request.Headers = append(request.Headers, v1alpha1.Header{Name: name, Value: traceParent})
	}
}

// moveLargeBodyToGateway saves a body that is too large for a TaskSet in the gateway, and leaves a reference to it.
func moveLargeBodyToGateway(task *v1alpha1.Task, vars expr.Vars) error {
	var body []byte
	switch request := task.HTTP; {
	case request == nil && len(task.Plugin.Request) > expr.MaxInlineSize:
		body = []byte(task.Plugin.Request)
		task.Plugin.Request = ""
	case request != nil && len(request.Body)+len(request.BodyBase64) > expr.MaxInlineSize:
		var err error
		body, err = httpcall.Body(request)
		if err != nil {
			return err
		}
		request.Body, request.BodyBase64 = "", ""
	default:
		return nil
	}
	blob, err := vars.Save(body)
	task.BodyRef = &blob
	return err
}

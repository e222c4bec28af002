// Package call is the `http` workload. It decides what task a launch is, and what became of it.
// The agent makes the call.
package call

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/httpcall"
	"windlass.dev/windlass/internal/workload"
)

const (
	taskName = "call"
	// silence is how long the agent has to confirm that it has aborted a call.
	silence = 10 * time.Second
)

// Workload makes a call through a TaskSet.
type Workload struct{ workload.Clients }

// Start implements workload.Workload.
func (w Workload) Start(ctx context.Context, launch workload.Launch) (workload.Observation, error) {
	set, err := Build(launch)
	if err != nil {
		return workload.Errored(v1alpha1.ReasonExpression, err.Error()), nil
	}
	made, refusal, err := w.Create(ctx, launch, set, &v1alpha1.TaskSet{})
	if made == nil {
		return refusal, err
	}
	return Judge(made.(*v1alpha1.TaskSet), launch), nil
}

// Observe implements workload.Workload.
func (w Workload) Observe(ctx context.Context, launch workload.Launch) (workload.Observation, error) {
	var set v1alpha1.TaskSet
	found, err := w.Find(ctx, launch, &set)
	switch {
	case found:
		return Judge(&set, launch), nil
	case err != nil || launch.Record.Name == "":
		return workload.Observation{}, err
	case launch.Record.Stop != nil && launch.Record.Stop.Phase == v1alpha1.PhaseCancelled:
		return workload.Observation{Progress: workload.Ended, Outcome: v1alpha1.Outcome{State: launch.Record.Stop.State}}, nil
	}
	// The method may have been an expression; it rendered once, so it renders again.
	call, _ := httpcall.Render(launch.Work.HTTP, launch.Vars)
	state := deleted(launch.Record.Name, !httpcall.Idempotent(call))
	return workload.Errored(state.Reason, state.Message), nil
}

var cancel = client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/tasks/0/cancel","value":true}]`))

// Stop implements workload.Workload.
func (w Workload) Stop(ctx context.Context, launch workload.Launch) error {
	var set v1alpha1.TaskSet
	if found, err := w.Find(ctx, launch, &set); !found {
		return err
	}
	return Halt(ctx, w.Client, &set)
}

// Halt cancels the call of a Stage's TaskSet, unless it is over.
func Halt(ctx context.Context, writer client.Writer, set *v1alpha1.TaskSet) error {
	if result := set.Status.Result(taskName); result != nil && result.Phase.Ended() || set.Spec.Tasks[0].Cancel {
		return nil
	}
	return client.IgnoreNotFound(writer.Patch(ctx, set.DeepCopy(), cancel))
}

// Build returns the TaskSet of a launch, with its request rendered.
func Build(launch workload.Launch) (*v1alpha1.TaskSet, error) {
	spec := launch.Work
	request, err := httpcall.Render(spec.HTTP, launch.Vars)
	if err != nil {
		return nil, err
	}
	task := v1alpha1.Task{Name: taskName, HTTP: request, Timeout: v1alpha1.Duration(cmp.Or(launch.Timeout, httpcall.DefaultTimeout).String()), Outputs: spec.Outputs}
	if request.SuccessCondition != nil || len(spec.Outputs) > 0 {
		task.Shelf, task.History = &launch.Shelf, launch.History
		if task.Scope, err = launch.Vars.Slim(httpcall.Reads(request, spec.Outputs).Narrow(launch.Scope)); err != nil {
			return nil, err
		}
	}
	if len(request.Body) > expr.MaxInline {
		body, err := launch.Vars.Save([]byte(request.Body))
		if err != nil {
			return nil, fmt.Errorf("http.body: %w", err)
		}
		task.BodyRef, request.Body = &body, ""
	}
	return &v1alpha1.TaskSet{ObjectMeta: launch.Meta(), Spec: v1alpha1.TaskSetSpec{Tasks: []v1alpha1.Task{*task.DeepCopy()}}}, nil
}

// Judge says where a launch stands, given its TaskSet.
func Judge(set *v1alpha1.TaskSet, launch workload.Launch) workload.Observation {
	task, result, stop := &set.Spec.Tasks[0], set.Status.Result(taskName), launch.Record.Stop
	// A call is in doubt from its claim until its result, unless it may be repeated.
	inDoubt := result != nil && !httpcall.Idempotent(task.HTTP)
	seen := workload.Observation{Name: set.Name, Progress: workload.Ended}
	switch {
	case result != nil && result.Phase.Ended():
		seen.Outcome.State, seen.Outputs = result.State, result.Outputs
		if result.Phase == v1alpha1.PhaseCancelled && stop != nil {
			seen.Outcome.State = stop.State
		}
	case stop != nil && result == nil && (task.Cancel || set.DeletionTimestamp != nil):
		seen.Outcome.State = stop.State
	case stop != nil && !launch.Now.Before(stop.At.Add(silence)):
		seen.Outcome.State = stop.State
		if inDoubt && stop.Phase != v1alpha1.PhaseCancelled {
			seen.Outcome.State = httpcall.OutcomeUnknown("the agent fell silent during the call")
		}
	default:
		seen.Progress, seen.Wait = workload.Pending, agentWait(set)
		if result != nil {
			seen.Progress, seen.Since = workload.Running, launch.Now
		}
		if set.DeletionTimestamp != nil {
			seen.Doom = new(deleted(set.Name, inDoubt))
		}
		if stop != nil {
			seen.RecheckAt = stop.At.Add(silence)
		}
	}
	return seen
}

func agentWait(set *v1alpha1.TaskSet) workload.Wait {
	ready := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionAgentReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return workload.Wait{}
	}
	return workload.Wait{Reason: ready.Reason, Message: ready.Message, Stuck: ready.Reason == v1alpha1.ReasonAgentUnavailable}
}

func deleted(name string, inDoubt bool) v1alpha1.State {
	cause := fmt.Sprintf("TaskSet %s was deleted", name)
	if inDoubt {
		return httpcall.OutcomeUnknown(cause)
	}
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonDeleted, Message: cause}
}

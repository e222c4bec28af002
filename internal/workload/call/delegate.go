package call

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// parcel is a delegate's request, in Cyclone's form. The agent adds the callback.
type parcel struct {
	Stage struct {
		*v1alpha1.Stage
		Spec struct {
			*v1alpha1.StageSpec
			Delegation delegation `json:"delegation"`
		} `json:"spec"`
	} `json:"stage"`
	// Workflow and Run are null for a Stage that stands alone.
	Workflow *v1alpha1.Workflow    `json:"workflow"`
	Run      *v1alpha1.WorkflowRun `json:"workflowrun"`
}

type delegation struct {
	Type   string `json:"type"`
	URL    string `json:"url"`
	Config string `json:"config"`
}

var dropResult = client.RawPatch(types.JSONPatchType, []byte(`[{"op":"remove","path":"/spec/result"}]`))

func (w Executor) prepareDelegate(ctx context.Context, launch attempt.Launch) (b builder, obstacle *attempt.Observation, err error) {
	stage := launch.Stage
	// The result of an earlier attempt makes way for this one's. That write brings the next pass.
	if result := stage.Spec.Result; result != nil && result.Attempt < launch.History.Attempt {
		return b, &attempt.Observation{Progress: attempt.Blocked}, w.Patch(ctx, stage.DeepCopy(), dropResult)
	}
	b.parcel, b.callback.URL = &parcel{}, strings.TrimSuffix(cmp.Or(w.CallbackURL, w.Gateway.Address), "/")
	if w.CallbackURL == "" {
		authority, err := w.Gateway.CABundle()
		if b.callback.CABundle = string(authority); err != nil {
			return b, nil, err
		}
	}
	b.parcel.Stage.Stage = whole(stage.DeepCopy(), v1alpha1.KindStage)
	if root := launch.Spec.Origin.Root; root != "" {
		err = w.addRun(ctx, b.parcel, client.ObjectKey{Namespace: stage.Namespace, Name: root})
	}
	return b, nil, client.IgnoreNotFound(err)
}

// addRun adds the outermost run, and its Workflow. An inline one is given the run's name.
func (w Executor) addRun(ctx context.Context, p *parcel, key client.ObjectKey) error {
	run := &v1alpha1.WorkflowRun{}
	if err := w.Get(ctx, key, run); err != nil {
		return err
	}
	p.Run, p.Workflow = whole(run, v1alpha1.KindWorkflowRun), &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	defer whole(p.Workflow, v1alpha1.KindWorkflow)
	if run.Spec.Workflow != nil {
		p.Workflow.Spec = *run.Spec.Workflow
		return nil
	}
	p.Workflow.Name = run.Spec.WorkflowRef.Name
	return w.Get(ctx, client.ObjectKeyFromObject(p.Workflow), p.Workflow)
}

// whole gives an object its kind, and takes off what only repeats it.
func whole[Object client.Object](object Object, kind string) Object {
	object.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	return object
}

func (b builder) delegate(task *v1alpha1.Task, launch attempt.Launch) (err error) {
	written := launch.Work.Delegate
	if task.HTTP, err = httpcall.Render(httpcall.ForDelegate(written), field.NewPath("delegate"), launch.Vars); err != nil {
		return err
	}
	told := delegation{URL: task.HTTP.URL}
	if told.Type, err = launch.Vars.Render(written.Type); err != nil {
		return fmt.Errorf("delegate.type: %w", err)
	}
	if told.Config, err = launch.Vars.Render(written.Config); err != nil {
		return fmt.Errorf("delegate.config: %w", err)
	}
	// The status and the other items would differ from one try to the next, and say nothing of this one.
	b.parcel.Stage.Status = v1alpha1.StageStatus{ExecutionStatus: v1alpha1.ExecutionStatus{AttemptHistory: launch.History}}
	b.parcel.Stage.Spec.StageSpec, b.parcel.Stage.Spec.Delegation = launch.Spec, told
	body, err := json.Marshal(b.parcel)
	callback := b.callback
	callback.URL += path.Join(protocol.CallbacksPath, launch.Stage.Namespace, setName(launch), task.Name)
	for _, output := range task.Outputs {
		if output.Value == nil {
			callback.Outputs = append(callback.Outputs, v1alpha1.Output{Name: output.Name, Type: output.Type, Optional: output.Optional || output.Default != nil})
		}
	}
	// The attempt's timeout is for the whole wait, and its outputs come with the result.
	task.HTTP.Body, task.Callback, task.Timeout, task.Outputs = string(body), &callback, "", nil
	return err
}

// judge is Judge, but it first closes the callback of a delegate whose attempt would end without a report.
// Otherwise the gateway could accept a report that is then ignored.
func (w Executor) judge(
	ctx context.Context, set *v1alpha1.TaskSet, launch attempt.Launch,
) (attempt.Observation, error) {
	seen, index := ObserveTask(set, launch), taskIndex(set, launch)
	task := &set.Spec.Tasks[index]
	open := task.Callback != nil && task.Report == nil && !task.Cancel && set.DeletionTimestamp == nil
	if !open || seen.Progress != attempt.Ended {
		return seen, nil
	}
	latest, err := cancelTasks(ctx, w.Client, set, []int{index})
	if apierrors.IsNotFound(err) {
		return seen, nil
	}
	if err != nil {
		return attempt.Observation{}, fmt.Errorf("closing the callback of TaskSet %s: %w", set.Name, err)
	}
	if latest.UID != set.UID || taskIndex(latest, launch) < 0 {
		return seen, nil
	}
	return ObserveTask(latest, launch), nil
}

// judgeDelegate goes on from the judgement of the POST. A result counts however that goes. A report to the
// callback counts even if the attempt is being stopped, because the gateway has accepted it.
func judgeDelegate(post attempt.Observation, set *v1alpha1.TaskSet, task *v1alpha1.Task, launch attempt.Launch) attempt.Observation {
	result, stop, given := task.Report, launch.Status.Stop, launch.Spec.Result
	if result == nil && stop == nil && given != nil && given.Attempt >= launch.History.Attempt {
		result = given
	}
	seen := attempt.Observation{Progress: attempt.Ended, Outcome: post.Outcome}
	switch state := &seen.Outcome.State; {
	case result != nil:
		in := kind.Input{Work: launch.Work, Vars: launch.Vars, StageResult: result}
		end := kind.FromStageResult(in, kind.ResultWording{FailureReason: v1alpha1.ReasonDelegateFailed, FailureMessage: "the delegate has failed"})
		return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: end.State}, Outputs: end.Outputs}
	case post.Progress != attempt.Ended:
		return post
	case stop != nil:
		*state = stop.State
	case state.Phase == v1alpha1.PhaseSucceeded && set.DeletionTimestamp != nil:
		*state = deleted(set.Name, true)
	case state.Phase == v1alpha1.PhaseSucceeded:
		// A time that moved would make a write of every pass, and a pass of every write.
		since := cmp.Or(launch.Status.WaitingSince, &metav1.MicroTime{Time: launch.Now})
		return attempt.Observation{Progress: attempt.Waiting, TimeoutStart: since.Time, Wait: attempt.Wait{
			Reason: v1alpha1.ReasonDelegationSucceed, Message: "waiting for the delegate's result",
		}}
	case state.Reason != v1alpha1.ReasonOutcomeUnknown && state.Phase != v1alpha1.PhaseCancelled:
		state.Phase, state.Reason = v1alpha1.PhaseFailed, v1alpha1.ReasonDelegationFailure
	}
	return seen
}

package call

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/httpcall"
)

// silence is how long the agent has to confirm that it has aborted a call.
const silence = 10 * time.Second

// ObserveTask says where a launch stands, given the TaskSet that has its task.
func ObserveTask(set *v1alpha1.TaskSet, launch attempt.Launch) attempt.Observation {
	task := &set.Spec.Tasks[taskIndex(set, launch)]
	seen := judgeCall(set, task, launch)
	if task.Callback != nil {
		seen = judgeDelegate(seen, set, task, launch)
	}
	seen.Name = set.Name
	return seen
}

func judgeCall(set *v1alpha1.TaskSet, task *v1alpha1.Task, launch attempt.Launch) attempt.Observation {
	result, stop := set.Status.Result(task.Name), launch.Status.Stop
	inDoubt, unclaimed := httpcall.IsOutcomeUnknown(task, result), result == nil || result.Agent == ""
	seen := attempt.Observation{Progress: attempt.Ended}
	if result != nil && result.StartedAt != nil {
		seen.WorkStartedAt = result.StartedAt.Time
	}
	switch {
	case result != nil && result.Phase.Ended():
		seen.Outcome.State, seen.Outputs = result.State, result.Outputs
		if result.Phase == v1alpha1.PhaseCancelled && stop != nil {
			seen.Outcome.State = stop.State
		}
	case stop != nil && unclaimed && (task.Cancel || set.DeletionTimestamp != nil):
		seen.Outcome.State = stop.State
	case stop != nil && !launch.Now.Before(stop.At.Add(silence)):
		seen.Outcome.State = stop.State
		if inDoubt && stop.Phase != v1alpha1.PhaseCancelled {
			seen.Outcome.State = httpcall.OutcomeUnknownState("the agent fell silent during the call")
		}
	default:
		seen.Progress, seen.Wait = attempt.Pending, agentWait(set)
		if result != nil {
			seen.Progress, seen.TimeoutStart = attempt.Running, launch.Now
			seen.Wait = cmp.Or(seen.Wait, attempt.Wait{Reason: result.Reason, Message: result.Message})
		}
		if set.DeletionTimestamp != nil {
			seen.FatalState = new(deleted(set.Name, inDoubt))
		}
		if stop != nil {
			seen.RecheckAt = stop.At.Add(silence)
		}
	}
	return seen
}

func agentWait(set *v1alpha1.TaskSet) attempt.Wait {
	ready := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionAgentReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return attempt.Wait{}
	}
	return attempt.Wait{Reason: ready.Reason, Message: ready.Message, Stuck: ready.Reason == v1alpha1.ReasonAgentUnavailable}
}

func deleted(name string, inDoubt bool) v1alpha1.State {
	cause := fmt.Sprintf("TaskSet %s was deleted", name)
	if inDoubt {
		return httpcall.OutcomeUnknownState(cause)
	}
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonDeleted, Message: cause}
}

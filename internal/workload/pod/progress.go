package pod

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/runner"
)

// stepProgress says how far a pod has come through its steps. A `container` workload is a single step.
type stepProgress struct {
	// finished holds the ends of the steps before the current one, all of which succeeded.
	finished []corev1.ContainerStateTerminated
	// current is the first step that has not succeeded, or else the last step.
	current corev1.ContainerStatus
}

func findStepProgress(pod *corev1.Pod) stepProgress {
	var progress stepProgress
	stepNames := StepNames(pod)
	for i, name := range stepNames {
		progress.current = containerStatus(pod, name)
		terminated := progress.current.State.Terminated
		hasSucceeded := terminated != nil && terminated.ExitCode == 0 && !isOOMKilledInitContainer(pod, terminated)
		if !hasSucceeded || i == len(stepNames)-1 {
			break
		}
		progress.finished = append(progress.finished, *terminated)
	}
	return progress
}

// isOOMKilledInitContainer reports whether a termination, which must point into the pod's status, is that of an init
// container in which a process ran out of memory. The kubelet then starts no further container, whatever the exit code.
func isOOMKilledInitContainer(pod *corev1.Pod, terminated *corev1.ContainerStateTerminated) bool {
	hasTermination := func(status corev1.ContainerStatus) bool { return status.State.Terminated == terminated }
	return terminated.Reason == reasonOOMKilled && slices.ContainsFunc(pod.Status.InitContainerStatuses, hasTermination)
}

// workStartTime returns the latest time at which the first step can have started, or zero if it has not.
func (p stepProgress) workStartTime() time.Time {
	var startedAt time.Time
	switch state := p.current.State; {
	case len(p.finished) > 0:
		startedAt = p.finished[0].StartedAt.Time
	case state.Running != nil:
		startedAt = state.Running.StartedAt.Time
	case state.Terminated != nil:
		startedAt = state.Terminated.StartedAt.Time
	}
	// A container that could not start has the Unix epoch as its start time.
	if startedAt.Unix() <= 0 {
		return time.Time{}
	}
	return startedAt.Add(timePrecision)
}

// messageWithOutputs returns the termination message to read the outputs from, given that of the current step.
// If that step failed and its runner left no result, the outputs are those that the step before it reported.
func (p stepProgress) messageWithOutputs(currentMessage string, phase v1alpha1.Phase) string {
	if phase == v1alpha1.PhaseSucceeded || runner.IsResult(currentMessage) || len(p.finished) == 0 {
		return currentMessage
	}
	return p.finished[len(p.finished)-1].Message
}

// reasonsAboutOneStep lists the reasons whose message is given the name of the step that it is about.
var reasonsAboutOneStep = []string{
	v1alpha1.ReasonExitCode, v1alpha1.ReasonOOMKilled, v1alpha1.ReasonStartError, v1alpha1.ReasonTimedOut,
}

// addEarlierSteps turns the observation of the current step into that of the whole `steps` workload.
func (p stepProgress) addEarlierSteps(observation *attempt.Observation, pod *corev1.Pod, launch attempt.Launch) {
	if observation.Progress == attempt.Ended {
		hasRun := HasExited(p.current.State) && !wasKeptFromStarting(pod, p.current.State.Terminated)
		if !hasRun && len(p.finished) > 0 {
			addOutputs(observation, p.messageWithOutputs("", observation.Outcome.Phase), launch)
		}
		if hasRun && slices.Contains(reasonsAboutOneStep, observation.Outcome.Reason) {
			observation.Outcome.Message = "step " + p.current.Name + ": " + observation.Outcome.Message
		}
		return
	}
	if len(p.finished) == 0 {
		return
	}
	// Once a step has run, the launch is Running, even while the next step waits to start.
	observation.Progress = attempt.Running
	if observation.Wait.Stuck && launch.Status.Stop == nil {
		observation.Wait.Message += " (step " + p.current.Name + ")"
	}
	limitStuckWait(observation, p.finished[len(p.finished)-1].FinishedAt.Time, launch)
}

// limitStuckWait ends a launch whose next container has been stuck for attempt.StuckTimeout since the previous step
// ended. Package attempt times such a wait only until the launch has started.
func limitStuckWait(observation *attempt.Observation, since time.Time, launch attempt.Launch) {
	if !observation.Wait.Stuck || launch.Status.Stop != nil {
		return
	}
	observation.RecheckAt = since.Add(attempt.StuckTimeout)
	if observation.FatalState == nil && !launch.Now.Before(observation.RecheckAt) {
		observation.FatalState = observation.Wait.StuckTimeoutState()
	}
}

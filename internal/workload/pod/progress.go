package pod

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/runner"
)

// progress is how far a pod has come through its steps. A `container` is one step.
type progress struct {
	// done holds the ends of the steps before the current one.
	done []corev1.ContainerStateTerminated
	// current is the step that runs, is due, has failed or is the last.
	current corev1.ContainerStatus
}

func progressOf(pod *corev1.Pod) (at progress) {
	steps := StepNames(pod)
	for i, name := range steps {
		at.current = stepStatus(pod, name)
		end := at.current.State.Terminated
		if i == len(steps)-1 || end == nil || end.ExitCode != 0 || starved(pod, end) {
			break
		}
		at.done = append(at.done, *end)
	}
	return at
}

// began returns the end of the second in which the first step started, or zero.
func (p progress) began() time.Time {
	var started time.Time
	switch state := p.current.State; {
	case len(p.done) > 0:
		started = p.done[0].StartedAt.Time
	case state.Running != nil:
		started = state.Running.StartedAt.Time
	case state.Terminated != nil:
		started = state.Terminated.StartedAt.Time
	}
	if started.Unix() <= 0 { // a container that could not start has the epoch
		return time.Time{}
	}
	return started.Add(precision)
}

func stepStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	found := status(pod.Status.ContainerStatuses, name)
	if found.Name == "" {
		found = status(pod.Status.InitContainerStatuses, name)
	}
	found.Name = name
	return found
}

// StepState returns the state of one of a pod's Steps.
func StepState(pod *corev1.Pod, step string) corev1.ContainerState {
	return stepStatus(pod, step).State
}

// HasExited reports whether a container has an end of its own, and not one that the kubelet made up for it.
func HasExited(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.Reason != "ContainerStatusUnknown"
}

// starved reports whether an end is that of an init container in which a process ran out of memory.
// The kubelet goes no further then, whatever the exit code.
func starved(pod *corev1.Pod, end *corev1.ContainerStateTerminated) bool {
	return end.Reason == "OOMKilled" &&
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Terminated == end })
}

// report returns the termination message that has the outputs. If the current step failed without
// its runner's report, those of the step before stand.
func (p progress) report(message string, phase v1alpha1.Phase) string {
	if phase == v1alpha1.PhaseSucceeded || runner.IsResult(message) || len(p.done) == 0 {
		return message
	}
	return p.done[len(p.done)-1].Message
}

// amend turns the judgement of the current step into that of all the steps.
func (p progress) amend(seen *attempt.Observation, pod *corev1.Pod, launch attempt.Launch) {
	step := "step " + p.current.Name + ": "
	if seen.Progress == attempt.Ended {
		ran := HasExited(p.current.State) && !stoppedAtGate(pod, p.current.State.Terminated)
		if !ran && len(p.done) > 0 {
			collect(seen, p.report("", seen.Outcome.Phase), launch)
		}
		blamed := []string{v1alpha1.ReasonExitCode, v1alpha1.ReasonOOMKilled, v1alpha1.ReasonStartError, v1alpha1.ReasonTimedOut}
		if ran && slices.Contains(blamed, seen.Outcome.Reason) {
			seen.Outcome.Message = step + seen.Outcome.Message
		}
		return
	}
	if len(p.done) == 0 {
		return
	}
	seen.Progress = attempt.Running
	if seen.Wait.Stuck && launch.Status.Stop == nil {
		seen.Wait.Message += " (step " + p.current.Name + ")"
	}
	limitWait(seen, p.done[len(p.done)-1].FinishedAt.Time, launch)
}

// limitWait dooms a launch that has been stuck for too long since one of its steps ended. The launch has
// started by then, so its record does not time the wait.
func limitWait(seen *attempt.Observation, since time.Time, launch attempt.Launch) {
	if !seen.Wait.Stuck || launch.Status.Stop != nil {
		return
	}
	seen.RecheckAt = since.Add(attempt.StuckTimeout)
	if seen.FatalState == nil && !launch.Now.Before(seen.RecheckAt) {
		seen.FatalState = seen.Wait.StuckTimeoutState()
	}
}

package pod

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/runner"
)

const (
	// silence is how long past its grace period a stopping pod's node has to confirm the stop.
	silence = 30 * time.Second
	// precision is that of the times in a pod.
	precision = time.Second

	exitKilled     = 137
	exitTerminated = 143
)

// ObservePod says where a launch stands, given its pod. The main container's end decides the outcome,
// whatever else the user has put in the pod, and without waiting for the pod's phase. With steps, that
// container is the last one, or the one that failed. A pod that NeedsEvents should come from WithEvents.
func ObservePod(pod *corev1.Pod, launch attempt.Launch) attempt.Observation {
	seen := attempt.Observation{Name: pod.Name, TimeoutStart: pod.CreationTimestamp.Add(precision)}
	if launch.Now.Before(seen.TimeoutStart) {
		seen.TimeoutStart = launch.Now
	}
	at, stop := progressOf(pod), launch.Status.Stop
	main := at.current
	seen.WorkStartedAt = at.began()
	switch end := main.State.Terminated; {
	case stoppedAtGate(pod, end):
		seen.Progress, seen.Outcome.State = attempt.Ended, abandoned(pod, stop)
		seen.NeverStarted = len(at.done) == 0
	case HasExited(main.State) && launch.CachedOutputs != nil:
		seen.Progress = attempt.Ended
		cachedSenderExited(&seen, pod, launch)
	case HasExited(main.State):
		seen.Progress, seen.Outcome = attempt.Ended, exited(pod, main, launch)
		collect(&seen, at.report(end.Message, seen.Outcome.Phase), launch)
	case end != nil && !IsTerminal(pod): // the kubelet has lost the container, and a sidecar keeps the pod up
		seen.Progress, seen.Outcome.State = attempt.Ended, abandoned(pod, stop)
	case IsTerminal(pod) || pod.DeletionTimestamp != nil && pod.Spec.NodeName == "":
		seen.Progress, seen.Outcome.State = attempt.Ended, abandoned(pod, stop)
		seen.NeverStarted = !launch.Status.Started && len(at.done) == 0 && main.State.Running == nil && main.LastTerminationState.Terminated == nil && confirmed(pod)
	case stop != nil && !launch.Now.Before(stopDeadline(pod, stop)):
		seen.Progress, seen.Outcome.State = attempt.Ended, unconfirmed(stop)
	default:
		seen.Progress = attempt.Running
		switch {
		case main.State.Running == nil:
			seen.Progress = attempt.Pending
			if seen.Wait, seen.FatalState = DiagnoseWait(pod); seen.Wait.Reason == "" {
				seen.Wait, seen.RecheckAt = mounting(pod, launch.Now)
			}
		case launch.Daemon && launch.Status.IP == "":
			seen.IP, seen.Wait = address(pod)
		default:
			seen.Wait, _ = sidecarWait(pod)
		}
		watchStop(&seen, pod, stop)
	}
	if launch.Work.Steps != nil && launch.CachedOutputs == nil {
		at.amend(&seen, pod, launch)
	}
	if seen.Outcome.Phase == v1alpha1.PhaseSucceeded && hasSender(pod) {
		awaitSender(&seen, pod, launch)
	}
	return seen
}

// watchStop dooms a launch whose pod is being deleted, and has one that is stopping looked at again in time.
func watchStop(seen *attempt.Observation, pod *corev1.Pod, stop *v1alpha1.StopRequest) {
	if pod.DeletionTimestamp != nil {
		seen.FatalState = new(lost(pod))
	}
	if stop != nil {
		seen.RecheckAt = stopDeadline(pod, stop)
	}
}

func status(statuses []corev1.ContainerStatus, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return statuses[i]
	}
	return corev1.ContainerStatus{}
}

// stopDeadline returns when a stopping pod is given up if its node is silent. One that could still start
// is waited for longer, because its node may only be busy with an image.
func stopDeadline(pod *corev1.Pod, stop *v1alpha1.StopRequest) time.Time {
	wait := silence
	if mayYetStart(pod) {
		wait = attempt.StuckTimeout
	}
	return stop.At.Add(seconds(pod.Spec.TerminationGracePeriodSeconds) + wait)
}

func unconfirmed(stop *v1alpha1.StopRequest) v1alpha1.State {
	state := stop.State
	state.Message += "; its node has not confirmed that it stopped"
	return state
}

// exited judges a main container that ran to an end. One that was told to stop has not succeeded,
// even if it then exited with 0.
func exited(pod *corev1.Pod, main corev1.ContainerStatus, launch attempt.Launch) v1alpha1.Outcome {
	end, stop := main.State.Terminated, launch.Status.Stop
	outcome := v1alpha1.Outcome{ExitCode: new(end.ExitCode)}
	failed := func(reason, message string) v1alpha1.State {
		return v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: reason, Message: message}
	}
	// A stop for a lost pod only follows the deletion, so it is no evidence that the step was interrupted.
	ordered := stop != nil && stop.Reason != v1alpha1.ReasonPodLost
	switch {
	case ordered && (end.FinishedAt.Add(precision).After(stop.At.Time) || interrupted(pod, main)):
		outcome.State = stop.State
	case interrupted(pod, main):
		outcome.State = lost(pod)
	case end.ExitCode == 0 && !starved(pod, end):
		outcome.Phase = v1alpha1.PhaseSucceeded
	case end.Reason == reasonOOMKilled:
		outcome.State = failed(v1alpha1.ReasonOOMKilled, "the container ran out of memory and was killed; raise resources.limits.memory")
	case failedToStart(end):
		outcome.State = startError(end.Message)
	default:
		message := fmt.Sprintf("exit code %d%s", end.ExitCode, exitHints[end.ExitCode])
		if said := note(end.Message, launch.Work); said != "" {
			message += ": " + said
		}
		outcome.State = failed(v1alpha1.ReasonExitCode, message+sidecarNote(pod, end))
	}
	return outcome
}

var exitHints = map[int32]string{
	126:            " (a command is not executable)",
	127:            " (a command was not found)",
	exitKilled:     " (SIGKILL)",
	139:            " (SIGSEGV)",
	exitTerminated: " (SIGTERM)",
}

func startError(detail string) v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonStartError, Message: "the command could not be started: " + detail}
}

// abandoned judges a pod that is over though its main container did not run to an end.
func abandoned(pod *corev1.Pod, stop *v1alpha1.StopRequest) v1alpha1.State {
	if stop != nil {
		return stop.State
	}
	// The last to have ended badly is the cause: those before it are sidecars, stopped because of it.
	for _, init := range slices.Backward(pod.Status.InitContainerStatuses) {
		end := init.State.Terminated
		disrupted := pod.DeletionTimestamp != nil || pod.Status.Reason != "" || disruption(pod) != nil
		if !HasExited(init.State) || end.ExitCode == 0 || disrupted {
			continue
		}
		if end.Reason == reasonUnknown {
			break
		}
		state := ending("init container "+init.Name, end)
		if init.Name == initContainer {
			state.Phase, state.Reason = v1alpha1.PhaseError, v1alpha1.ReasonRunnerFailed
			if result, _ := runner.DecodeResult(end.Message); result.Failure != nil {
				state = *verdict(result.Failure)
			}
		}
		return state
	}
	return lost(pod)
}

// confirmed reports whether the status of an abandoned pod can be believed: it was never given to
// a node, or its kubelet wrote it. The pod collector fails the pods of a dead node without knowing.
func confirmed(pod *corev1.Pod) bool {
	condition := disruption(pod)
	return pod.Spec.NodeName == "" || pod.Status.StartTime != nil && (condition == nil || condition.Reason != "DeletionByPodGC")
}

func disruption(pod *corev1.Pod) *corev1.PodCondition {
	condition := findCondition(pod, corev1.DisruptionTarget)
	if condition == nil || condition.Status != corev1.ConditionTrue {
		return nil
	}
	return condition
}

func lost(pod *corev1.Pod) v1alpha1.State {
	message := fmt.Sprintf("pod %s was lost: %s", pod.Name, whyLost(pod))
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonPodLost, Message: message}
}

func whyLost(pod *corev1.Pod) string {
	condition, events := disruption(pod), findCondition(pod, conditionStopEvent)
	rebooted := func(status corev1.ContainerStatus) bool {
		return HasExited(status.State) && status.State.Terminated.Reason == reasonUnknown
	}
	switch {
	case condition != nil:
		return cmp.Or(condition.Message, condition.Reason)
	case pod.DeletionTimestamp != nil && pod.Status.Reason != reasonEvicted:
		return "it was deleted"
	case pod.Status.Message != "" || pod.Status.Reason != "":
		return cmp.Or(pod.Status.Message, pod.Status.Reason)
	case slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), rebooted):
		return "its node, or the node's container runtime, restarted"
	case events != nil && events.Status == corev1.ConditionTrue:
		return events.Message
	case events != nil:
		return "it seems to have been evicted for its use of the disk, though its events cannot be read to confirm that"
	case HasExited(progressOf(pod).current.State):
		return "it was told to stop before it had finished"
	}
	return "its node no longer knows of it"
}

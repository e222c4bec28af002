package pod

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/workload"
)

const (
	// silence is how long past its grace period a stopping pod's node has to confirm the stop.
	silence = 30 * time.Second
	// precision is that of the times in a pod.
	precision = time.Second

	exitKilled     = 137
	exitTerminated = 143
)

// Judge says where a launch stands, given its pod. The main container's end decides the outcome,
// whatever else is in the pod, and without waiting for the pod's phase. With steps, that container is
// the last one, or the one that failed.
func Judge(pod *corev1.Pod, launch workload.Launch) workload.Observation {
	seen := workload.Observation{Name: pod.Name, Since: pod.CreationTimestamp.Add(precision)}
	if launch.Now.Before(seen.Since) {
		seen.Since = launch.Now
	}
	at, stop := progressOf(pod), launch.Record.Stop
	main := at.current
	seen.Began = at.began()
	switch end := main.State.Terminated; {
	case Exited(main.State):
		seen.Progress, seen.Outcome = workload.Ended, exited(pod, end, launch)
		collect(&seen, at.report(end.Message, seen.Outcome.Phase), launch)
	case end != nil && !Terminal(pod): // the kubelet has lost the container, and a sidecar keeps the pod up
		seen.Progress, seen.Outcome.State = workload.Ended, abandoned(pod, stop)
	case Terminal(pod) || pod.DeletionTimestamp != nil && pod.Spec.NodeName == "":
		seen.Progress, seen.Outcome.State = workload.Ended, abandoned(pod, stop)
		seen.Untouched = !launch.Record.Started && len(at.done) == 0 && main.State.Running == nil && main.LastTerminationState.Terminated == nil && confirmed(pod)
	case stop != nil && !launch.Now.Before(stopDeadline(pod, stop)):
		seen.Progress, seen.Outcome.State = workload.Ended, stop.State
		seen.Outcome.Message += "; its node has not confirmed that it stopped"
	default:
		seen.Progress = workload.Running
		switch {
		case main.State.Running == nil:
			seen.Progress = workload.Pending
			if seen.Wait, seen.Doom = Waiting(pod); seen.Wait.Reason == "" {
				seen.Wait, seen.RecheckAt = mounting(pod, launch.Now)
			}
		case launch.Daemon && launch.Record.IP == "":
			seen.IP, seen.Wait = address(pod)
		default:
			seen.Wait, _ = sidecarWait(pod)
		}
		if pod.DeletionTimestamp != nil {
			seen.Doom = new(lost(pod))
		}
		if stop != nil {
			seen.RecheckAt = stopDeadline(pod, stop)
		}
	}
	if launch.Work.Steps != nil {
		at.amend(&seen, launch)
	}
	return seen
}

func status(statuses []corev1.ContainerStatus, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return statuses[i]
	}
	return corev1.ContainerStatus{}
}

func stopDeadline(pod *corev1.Pod, stop *v1alpha1.Stop) time.Time {
	return stop.At.Add(time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))*time.Second + silence)
}

// exited judges a main container that ran to an end. One that was told to stop has not succeeded,
// even if it then exited with 0.
func exited(pod *corev1.Pod, end *corev1.ContainerStateTerminated, launch workload.Launch) v1alpha1.Outcome {
	outcome := v1alpha1.Outcome{ExitCode: new(end.ExitCode)}
	failed := func(reason, message string) v1alpha1.State {
		return v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: reason, Message: message}
	}
	switch stop := launch.Record.Stop; {
	case stop != nil && end.FinishedAt.Add(precision).After(stop.At.Time):
		outcome.State = stop.State
	case interrupted(pod, end):
		outcome.State = lost(pod)
	case end.ExitCode == 0 && !starved(pod, end):
		outcome.Phase = v1alpha1.PhaseSucceeded
	case end.Reason == "OOMKilled":
		outcome.State = failed(v1alpha1.ReasonOOMKilled, "the container ran out of memory and was killed; raise resources.limits.memory")
	case end.Reason == "StartError" || end.Reason == "ContainerCannotRun":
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

// interrupted reports whether a container ended because its pod was taken away. If both happened
// within the same second, the exit code tells.
func interrupted(pod *corev1.Pod, end *corev1.ContainerStateTerminated) bool {
	switch condition := disruption(pod); {
	case condition != nil && condition.Reason == corev1.PodReasonTerminationByKubelet, pod.Status.Reason == "Evicted" && end.ExitCode != 0:
		return true
	case pod.DeletionTimestamp == nil:
		return false
	}
	at := pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	signalled := end.ExitCode == exitKilled || end.ExitCode == exitTerminated
	return end.FinishedAt.After(at) || end.FinishedAt.Time.Equal(at) && signalled && end.Reason != "OOMKilled"
}

// abandoned judges a pod that is over though its main container did not run to an end.
func abandoned(pod *corev1.Pod, stop *v1alpha1.Stop) v1alpha1.State {
	if stop != nil {
		return stop.State
	}
	// The last to have ended badly is the cause: those before it are sidecars, stopped because of it.
	for _, init := range slices.Backward(pod.Status.InitContainerStatuses) {
		end := init.State.Terminated
		if end == nil || end.ExitCode == 0 || end.Reason == "ContainerStatusUnknown" || pod.DeletionTimestamp != nil || pod.Status.Reason != "" || disruption(pod) != nil {
			continue
		}
		state := ending("init container "+init.Name, end)
		if init.Name == initContainer {
			state.Phase, state.Reason = v1alpha1.PhaseError, v1alpha1.ReasonRunnerFailed
			if result, _ := runner.Decode(end.Message); result.Verdict != nil {
				state = *verdict(result.Verdict)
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
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

func lost(pod *corev1.Pod) v1alpha1.State {
	cause := "it was deleted"
	if condition := disruption(pod); condition != nil {
		cause = cmp.Or(condition.Message, condition.Reason)
	} else if pod.DeletionTimestamp == nil || pod.Status.Reason == "Evicted" {
		cause = cmp.Or(pod.Status.Message, pod.Status.Reason, "its node no longer knows of it")
	}
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonPodLost, Message: fmt.Sprintf("pod %s was lost: %s", pod.Name, cause)}
}

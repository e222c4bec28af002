package model

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

func (w *world) pod(l *launch) *corev1.Pod {
	return w.server.objects[key{kindPod, l.name}].(*corev1.Pod)
}

func halted(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Spec.ActiveDeadlineSeconds != nil
}

// fate reads the script so that attempts, items and rounds all differ.
func (l *launch) fate() fate {
	f := l.last()
	return f.script[(f.attempt-1+f.index+2*l.round.number)%len(f.script)]
}

// ripe reports whether the node has something to do for a pod.
func (w *world) ripe(l *launch) bool {
	pod := w.pod(l)
	return pod.Spec.NodeName == "" || halted(pod) || l.fate() != hangs && !time.Now().Before(l.due)
}

// tend plays the scheduler and the kubelet: it starts a pod, or ends it.
func (w *world) tend(l *launch) {
	pod, now := w.pod(l).DeepCopy(), metav1.Now()
	state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: now}}
	switch pod.Status.Phase = corev1.PodFailed; {
	case pod.Spec.NodeName == "":
		pod.Spec.NodeName, pod.Status.Phase, pod.Status.StartTime = "node", corev1.PodRunning, &now
		state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
		l.due = now.Add(time.Duration(w.dice.IntN(3)) * 700 * time.Millisecond)
	case halted(pod):
		state.Terminated.ExitCode = 143
	case l.fate() == succeeds:
		pod.Status.Phase, l.outcome = corev1.PodSucceeded, succeeded
	case l.fate() == fails:
		state.Terminated.ExitCode, l.outcome = 1, failed
	default:
		state.Terminated.ExitCode, pod.Status.Reason, l.outcome = 137, "Evicted", errored
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: v1alpha1.MainContainer, State: state}}
	w.must(w.server.update(pod))
}

package node

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The kubelet's limits on termination messages.
const (
	maxMessage     = 4 << 10
	maxPodMessages = 12 << 10
	maxLogMessage  = 2 << 10
	maxLogLines    = 80
)

// report writes the pod's status, if it has changed.
func (s *sandbox) report(ctx context.Context, pod *corev1.Pod) error {
	status := s.status()
	if equality.Semantic.DeepEqual(status, s.reported) {
		return nil
	}
	// A patch leaves alone what others have written since; the UID keeps it off a namesake.
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{UID: s.uid}, status})
	if err != nil {
		return err
	}
	if err := s.node.client.Status().Patch(ctx, pod.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, patch)); err != nil {
		return err
	}
	s.reported = status
	return nil
}

func (s *sandbox) status() corev1.PodStatus {
	initialized := all(s.inits, (*container).succeeded)
	ready := !s.expired && all(s.mains, func(c *container) bool { return c.state.Running != nil })
	// A kubelet reports the end of a container that it has stopped only with that of the pod's sandbox.
	sandboxUp := all(s.containers(), func(c *container) bool { return !c.signalled || c.state.Running != nil })
	status := corev1.PodStatus{
		Phase:     s.phase(),
		StartTime: new(metav1.NewTime(s.since)),
		HostIP:    address,
		PodIP:     address,
		Conditions: []corev1.PodCondition{
			s.condition(corev1.PodReadyToStartContainers, sandboxUp),
			s.condition(corev1.PodInitialized, initialized),
			s.condition(corev1.ContainersReady, ready),
			s.condition(corev1.PodReady, ready),
		},
		InitContainerStatuses: statuses(s.inits),
		ContainerStatuses:     statuses(s.mains),
	}
	if s.expired && s.ended() {
		status.Reason, status.Message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
	}
	return status
}

func (s *sandbox) phase() corev1.PodPhase {
	switch {
	case !s.ended() && all(s.inits, (*container).succeeded) && s.launched():
		return corev1.PodRunning
	case !s.ended():
		return corev1.PodPending
	case !s.expired && all(s.mains, (*container).succeeded):
		return corev1.PodSucceeded
	}
	return corev1.PodFailed
}

func (s *sandbox) condition(kind corev1.PodConditionType, holds bool) corev1.PodCondition {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	for _, last := range s.reported.Conditions {
		if last.Type == kind && last.Status == condition.Status {
			return last
		}
	}
	return condition
}

func statuses(containers []*container) (list []corev1.ContainerStatus) {
	for _, c := range containers {
		running := c.state.Running != nil
		list = append(list, corev1.ContainerStatus{Name: c.spec.Name, Image: c.spec.Image, State: c.state, Ready: running, Started: &running})
	}
	return list
}

// terminated returns the state of a container whose process has ended.
func (s *sandbox) terminated(ctx context.Context, c *container) *corev1.ContainerStateTerminated {
	state := &corev1.ContainerStateTerminated{
		ExitCode:   c.process.exitCode,
		Reason:     "Completed",
		StartedAt:  c.state.Running.StartedAt,
		FinishedAt: metav1.NewTime(c.process.endedAt),
		Message:    tail(s.messagePath(&c.spec), maxMessage),
	}
	if state.ExitCode != 0 {
		state.Reason = "Error"
		if state.Message == "" && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			state.Message = c.log.end(ctx, maxLogLines, maxLogMessage)
		}
	}
	state.Message = state.Message[:min(len(state.Message), maxPodMessages/len(s.containers()))]
	return state
}

// tail returns at most the last limit bytes of a file, and nothing if it cannot be read.
func tail(path string, limit int64) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	end := make([]byte, min(limit, info.Size()))
	size, _ := file.ReadAt(end, info.Size()-int64(len(end)))
	return string(end[:size])
}

func all(containers []*container, holds func(*container) bool) bool {
	return !slices.ContainsFunc(containers, func(c *container) bool { return !holds(c) })
}

package node

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These are the kubelet's limits on termination messages.
const (
	maxMessageSize     = 4 << 10
	maxPodMessagesSize = 12 << 10
	maxLogMessageSize  = 2 << 10
	maxLogLines        = 80
)

// writeStatus writes the pod's status, if it has changed.
func (s *sandbox) writeStatus(ctx context.Context, pod *corev1.Pod) error {
	status := s.status()
	if equality.Semantic.DeepEqual(status, s.lastStatus) {
		return nil
	}
	// A patch keeps what others have written to the status. The UID makes it fail on a new pod with the same name.
	data, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{UID: s.uid}, status})
	if err != nil {
		return err
	}
	patch := client.RawPatch(types.StrategicMergePatchType, data)
	if err := s.node.client.Status().Patch(ctx, pod.DeepCopy(), patch); err != nil {
		return fmt.Errorf("patching the pod's status: %w", err)
	}
	s.lastStatus = status
	return nil
}

func (s *sandbox) status() corev1.PodStatus {
	initialized := all(s.initContainers, (*container).succeeded)
	ready := !s.deadlineExceeded && all(s.mainContainers, func(c *container) bool { return c.state.Running != nil })
	// When a kubelet reports the end of a container that it has stopped, it also reports that the sandbox is down. The
	// manager relies on that to tell a stopped container from one that ended by itself.
	sandboxUp := all(s.containers(), func(c *container) bool { return !c.signalled || c.state.Running != nil })
	status := corev1.PodStatus{
		Phase:     s.phase(),
		StartTime: new(metav1.NewTime(s.startedAt)),
		HostIP:    loopback,
		PodIP:     loopback,
		Conditions: []corev1.PodCondition{
			s.condition(corev1.PodReadyToStartContainers, sandboxUp),
			s.condition(corev1.PodInitialized, initialized),
			s.condition(corev1.ContainersReady, ready),
			s.condition(corev1.PodReady, ready),
		},
		InitContainerStatuses: containerStatuses(s.initContainers),
		ContainerStatuses:     containerStatuses(s.mainContainers),
	}
	if s.deadlineExceeded && s.hasEnded() {
		status.Reason = "DeadlineExceeded"
		status.Message = "Pod was active on the node longer than the specified deadline"
	}
	return status
}

func (s *sandbox) phase() corev1.PodPhase {
	switch {
	case !s.hasEnded() && all(s.initContainers, (*container).succeeded) && s.hasStarted():
		return corev1.PodRunning
	case !s.hasEnded():
		return corev1.PodPending
	case !s.deadlineExceeded && all(s.mainContainers, (*container).succeeded):
		return corev1.PodSucceeded
	}
	return corev1.PodFailed
}

// condition returns a condition of the pod. It keeps the transition time if the condition has not changed.
func (s *sandbox) condition(kind corev1.PodConditionType, isTrue bool) corev1.PodCondition {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if isTrue {
		condition.Status = corev1.ConditionTrue
	}
	for _, last := range s.lastStatus.Conditions {
		if last.Type == kind && last.Status == condition.Status {
			return last
		}
	}
	return condition
}

func containerStatuses(containers []*container) (list []corev1.ContainerStatus) {
	for _, c := range containers {
		running := c.state.Running != nil
		list = append(list, corev1.ContainerStatus{
			Name:    c.spec.Name,
			Image:   c.spec.Image,
			State:   c.state,
			Ready:   running,
			Started: &running,
		})
	}
	return list
}

// terminatedState returns the state of a container whose process has ended.
func (s *sandbox) terminatedState(ctx context.Context, c *container) *corev1.ContainerStateTerminated {
	state := &corev1.ContainerStateTerminated{
		ExitCode:   c.process.exitCode,
		Reason:     "Completed",
		StartedAt:  c.state.Running.StartedAt,
		FinishedAt: metav1.NewTime(c.process.endedAt),
		Message:    readFileTail(s.messagePath(&c.spec), maxMessageSize),
	}
	if state.ExitCode != 0 {
		state.Reason = "Error"
		if state.Message == "" && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			state.Message = c.log.tail(ctx, maxLogLines, maxLogMessageSize)
		}
	}
	state.Message = state.Message[:min(len(state.Message), maxPodMessagesSize/len(s.containers()))]
	return state
}

// readFileTail returns at most the last limit bytes of a file, or "" if it cannot be read.
func readFileTail(path string, limit int64) string {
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

func all(containers []*container, matches func(*container) bool) bool {
	return !slices.ContainsFunc(containers, func(c *container) bool { return !matches(c) })
}

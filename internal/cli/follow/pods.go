package follow

import (
	"context"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/names"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// orderWait is how long the news of a stage's end is held back, so that it comes after the
// stage's log. A log that takes longer is still written in full.
const orderWait = 2 * time.Second

type logKey struct{ pod, container string }

// showPod starts to read each log of a pod once there is one, and tells its reader when no more can come.
func (s *session) showPod(ctx context.Context, pod *corev1.Pod, name string, gone bool) {
	stage := metav1.GetControllerOf(pod).UID
	var previous *tail
	for _, container := range podworkload.Steps(pod) {
		key, state := logKey{pod.Name, container}, podworkload.State(pod, container)
		reader := s.tails[stage][key]
		// When a pod stops, the steps that it never came to are given an end too.
		if reader == nil && state.Running == nil && (state.Terminated == nil || hasSteps(pod) && !podworkload.Exited(state)) {
			continue
		}
		fresh := reader == nil
		if fresh {
			reader = s.addTail(pod, container, name, previous)
		}
		if state.Terminated != nil || gone {
			reader.end()
		}
		if fresh {
			s.workers.Go(func() { reader.run(ctx) })
		}
		previous = reader
	}
}

func hasSteps(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationSteps] != "" }

func (s *session) addTail(pod *corev1.Pod, container, name string, previous *tail) *tail {
	// The Stage learns this from the pod, so it would say it after the first lines of the log.
	if s.said[tag(name)].phase != v1alpha1.PhaseRunning {
		s.say(name, stateProgress(v1alpha1.State{Phase: v1alpha1.PhaseRunning}, ""))
	}
	if hasSteps(pod) {
		name = path.Join(name, container)
	}
	if previous != nil {
		previous.end()
	}
	stage, reader := metav1.GetControllerOf(pod).UID, newTail(s.Follower, client.ObjectKeyFromObject(pod), container, tag(name), previous)
	if s.tails[stage] == nil {
		s.tails[stage] = map[logKey]*tail{}
	}
	s.tails[stage][logKey{pod.Name, container}] = reader
	return reader
}

// awaitLogs gives the logs of a Stage whose attempt has ended a moment to be written.
func (s *session) awaitLogs(ctx context.Context, stage *v1alpha1.Stage, name string) {
	if s.said[tag(name)].phase.Ended() {
		return
	}
	// The pod's events may be behind the Stage's. If it cannot be read now, they will bring it.
	if last := stage.Status.Launch.Name; last != "" && stage.Spec.HasContainers() && s.tails[stage.UID][logKey{last, v1alpha1.MainContainer}] == nil {
		var pod corev1.Pod
		if s.Client.Get(ctx, client.ObjectKey{Namespace: stage.Namespace, Name: last}, &pod) == nil && metav1.IsControlledBy(&pod, stage) {
			s.showPod(ctx, &pod, name, false)
		}
	}
	patience, cancel := context.WithTimeout(ctx, orderWait)
	defer cancel()
	for key, reader := range s.tails[stage.UID] {
		if !stage.Status.Phase.Ended() && names.LaunchNumber(key.pod) >= stage.Status.Launch.Number {
			continue // the next attempt, which the Stage's events have yet to tell of
		}
		reader.end()
		select {
		case <-reader.done:
		case <-patience.Done():
		}
	}
}

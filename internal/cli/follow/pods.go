package follow

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/names"
)

// orderWait is how long the news of a stage's end is held back, so that it comes after the
// stage's log. A log that takes longer is still written in full.
const orderWait = 2 * time.Second

// showPod starts to read a pod's log once there is one, and tells the reader when no more can come.
func (s *session) showPod(ctx context.Context, pod *corev1.Pod, name string, gone bool) {
	stage := metav1.GetControllerOf(pod).UID
	started, ended := mainContainer(pod)
	reader := s.tails[stage][pod.Name]
	if reader == nil && !started {
		return
	}
	fresh := reader == nil
	if fresh {
		// The Stage learns this from the pod, so it would say it after the first lines of the log.
		if s.said[tag(name)].phase != v1alpha1.PhaseRunning {
			s.say(name, stateProgress(v1alpha1.State{Phase: v1alpha1.PhaseRunning}, ""))
		}
		if s.tails[stage] == nil {
			s.tails[stage] = map[string]*tail{}
		}
		reader = newTail(s.Follower, client.ObjectKeyFromObject(pod), tag(name))
		s.tails[stage][pod.Name] = reader
	}
	if ended || gone {
		reader.end()
	}
	if fresh {
		s.workers.Go(func() { reader.run(ctx) })
	}
}

func mainContainer(pod *corev1.Pod) (started, ended bool) {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == v1alpha1.MainContainer {
			ended = status.State.Terminated != nil
			started = ended || status.State.Running != nil
		}
	}
	return started, ended
}

// awaitLogs gives the logs of a Stage whose attempt has ended a moment to be written.
func (s *session) awaitLogs(ctx context.Context, stage *v1alpha1.Stage, name string) {
	if s.said[tag(name)].phase.Ended() {
		return
	}
	// The pod's events may be behind the Stage's. If it cannot be read now, they will bring it.
	if last := stage.Status.Launch.Name; last != "" && (stage.Spec.Container != nil || stage.Spec.Resource != nil) && s.tails[stage.UID][last] == nil {
		var pod corev1.Pod
		if s.Client.Get(ctx, client.ObjectKey{Namespace: stage.Namespace, Name: last}, &pod) == nil && metav1.IsControlledBy(&pod, stage) {
			s.showPod(ctx, &pod, name, false)
		}
	}
	patience, cancel := context.WithTimeout(ctx, orderWait)
	defer cancel()
	for pod, reader := range s.tails[stage.UID] {
		if !stage.Status.Phase.Ended() && names.LaunchNumber(pod) >= stage.Status.Launch.Number {
			continue // the next attempt, which the Stage's events have yet to tell of
		}
		reader.end()
		select {
		case <-reader.done:
		case <-patience.Done():
		}
	}
}

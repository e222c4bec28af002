package follow

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/view/runtree"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// orderWait is how long the news of a stage's end is held back, so that it comes after the
// stage's log. A log that takes longer is still written in full.
const orderWait = 2 * time.Second

// showPod starts to read each log of a pod once there is one, and tells its reader when no more can come.
func (s *session) showPod(ctx context.Context, pod *corev1.Pod, at place, gone bool) {
	v, steps := at.stage, podworkload.StepNames(pod)
	if s.Container != "" {
		steps = []string{s.Container}
	}
	if v.sought[pod.Name] {
		return
	}
	// The archive may have the logs of steps that began and ended unseen.
	archived := gone && !podworkload.IsTerminal(pod) && s.OpenArchive != nil &&
		pod.Annotations[v1alpha1.AnnotationLogs] != ""
	reader := v.tails[pod.Name]
	if reader != nil {
		steps = steps[max(0, slices.Index(steps, reader.container)):]
	}
	for _, step := range steps {
		state := podworkload.StepState(pod, step)
		fresh := reader == nil || reader.container != step
		// When a pod stops, the steps that it never came to are given an end too.
		unstarted := state.Running == nil && (state.Terminated == nil || hasSteps(pod) && !podworkload.HasExited(state))
		if fresh && unstarted && !archived {
			break
		}
		if fresh {
			if !unstarted {
				// The Stage learns this from the pod, so it would say it after the first lines of the log.
				s.sayStarted(v)
			}
			reader = s.addTail(pod, step, at, reader)
			reader.unseen = unstarted
		}
		if gone || pod.DeletionTimestamp != nil {
			reader.deleted.Store(true)
		}
		if state.Terminated != nil || gone {
			reader.end()
		}
		if started := reader; fresh {
			s.workers.Go(func() { started.run(ctx) })
		}
	}
	if reader != nil {
		v.sought[pod.Name] = gone
	}
	if reader != nil && gone {
		select {
		case <-reader.done:
			delete(v.tails, pod.Name)
		default:
		}
	}
}

func hasSteps(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationSteps] != "" }

func (s *session) addTail(pod *corev1.Pod, step string, at place, previous *tail) *tail {
	v := at.stage
	from := runlog.Source{Path: at.path, Attempt: runlog.AttemptOf(pod), Pod: pod.Name, Container: step}
	if hasSteps(pod) {
		at.path += "/" + step
	}
	if previous != nil {
		previous.end()
	}
	reader := s.logs.newTail(client.ObjectKeyFromObject(pod), tag(at.path), v.subject)
	reader.container, reader.after = step, previous
	if reader.emit = func(line string) { s.Console.Log(reader.prefix, line) }; s.LogSink != nil {
		reader.emit = s.LogSink(from)
	}
	_ = json.Unmarshal([]byte(pod.Annotations[v1alpha1.AnnotationLogs]), &reader.shelf) // without it, the log is not archived
	if v.tails == nil {
		v.tails = map[string]*tail{}
	}
	v.tails[pod.Name] = reader
	return reader
}

// awaitLogs gives the logs of a Stage whose attempt has ended a moment to be written.
func (s *session) awaitLogs(ctx context.Context, stage *v1alpha1.Stage, v *voice) {
	if v.said.phase.Ended() || v.muted() || !kinds.IsPod(runtree.WorkOf(stage)) {
		return
	}
	await(ctx, v, func(pod string) bool {
		// A later one is the next attempt, which the Stage's events have yet to tell of.
		return stage.Status.Phase.Ended() || names.LaunchNumberOf(pod) < stage.Status.Launch.Number
	})
}

// awaitItemLogs does the same for a loop that has ended.
func (s *session) awaitItemLogs(ctx context.Context, stage *v1alpha1.Stage, v *voice) {
	if v.said.phase.Ended() || v.muted() || !kinds.IsPod(runtree.WorkOf(stage)) {
		return
	}
	await(ctx, v, func(string) bool { return true })
}

// await waits a moment for the logs of those of a stage's pods that are over.
func await(ctx context.Context, v *voice, over func(pod string) bool) {
	patience, cancel := context.WithTimeout(ctx, orderWait)
	defer cancel()
	for pod, reader := range v.tails {
		if !over(pod) {
			continue
		}
		reader.end()
		select {
		case <-reader.done:
		case <-patience.Done():
		}
	}
}

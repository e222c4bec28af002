// Package follow decides what a person sees of a run, or of a Stage alone, until it ends: each
// change of a stage once, and each line of each pod's log once.
package follow

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/names"
)

// OpenLog opens a pod's log.
type OpenLog func(ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions) (io.ReadCloser, error)

// Follower follows the work in one cluster.
type Follower struct {
	Client  client.WithWatch
	OpenLog OpenLog
	Console *console.Console
	// Qualify puts the run's name before each stage's, for when several runs share the console.
	Qualify bool
}

// Result is how a run or a Stage ended.
type Result struct {
	v1alpha1.State
	Outputs v1alpha1.Values
}

// session is the following of one subject. Only one goroutine uses it.
type session struct {
	Follower
	subject client.Object
	family  family
	// said holds the last line of progress for each stage.
	said map[string]progress
	// tails holds the logs being read, by the UID of their Stage and then their pod and container.
	tails   map[types.UID]map[logKey]*tail
	workers sync.WaitGroup
}

// Follow reports on a WorkflowRun or a Stage, as the API server returned it, until it has ended
// and its logs have been written. One that is deleted counts as Cancelled.
func (f Follower) Follow(ctx context.Context, subject client.Object) (Result, error) {
	s := &session{Follower: f, subject: subject, said: map[string]progress{}, tails: map[types.UID]map[logKey]*tail{}}
	defer s.workers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	s.family = newFamily(subject, s.rootName())
	events := s.watch(ctx, cancel)
	for {
		select {
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		case event := <-events:
			if event.object.GetUID() != subject.GetUID() {
				s.handle(ctx, event)
				continue
			}
			if result, _ := summarise(event.object); result.Phase.Ended() || event.gone {
				return s.finish(ctx, event.object), context.Cause(ctx)
			}
			s.show(ctx, event, s.rootName())
		}
	}
}

func (s *session) rootName() string {
	if _, alone := s.subject.(*v1alpha1.Stage); alone || s.Qualify {
		return s.subject.GetName()
	}
	return ""
}

// selector finds what the subject has made, and what earlier subjects of its name have left.
func (s *session) selector() client.MatchingLabels {
	if _, alone := s.subject.(*v1alpha1.Stage); !alone {
		return client.MatchingLabels{v1alpha1.LabelRun: names.Label(s.subject.GetName())}
	}
	if own, found := s.subject.GetLabels()[v1alpha1.LabelStage]; found {
		return client.MatchingLabels{v1alpha1.LabelStage: own}
	}
	return client.MatchingLabels{v1alpha1.LabelStage: names.Label(s.subject.GetName())}
}

func (s *session) handle(ctx context.Context, event event) {
	for _, member := range s.family.admit(event) {
		s.show(ctx, member.event, member.name)
	}
}

func (s *session) show(ctx context.Context, event event, name string) {
	switch object := event.object.(type) {
	case *corev1.Pod:
		s.showPod(ctx, object, name, event.gone)
	case *v1alpha1.Stage:
		if object.Status.Phase.Ended() || object.Status.Reason == v1alpha1.ReasonBackoff {
			s.awaitLogs(ctx, object, name)
		}
		// A Stage that belongs to a Stage is a part of it, and its owner speaks for it.
		if owner := metav1.GetControllerOf(object); owner == nil || owner.Kind != v1alpha1.KindStage {
			s.say(name, stageProgress(object))
		}
	case *v1alpha1.WorkflowRun:
		s.showRun(object, name)
	}
}

func (s *session) showRun(run *v1alpha1.WorkflowRun, name string) {
	// Once a run has begun, its message only repeats those of its stages.
	if run.UID == s.subject.GetUID() && run.Status.StartedAt == nil && !run.Status.Phase.Ended() {
		s.announce(title(run), stateProgress(run.Status.State, ""))
	}
	for _, stage := range run.Status.Stages {
		// These have no Stage to speak for them.
		if stage.Phase == v1alpha1.PhaseSkipped || stage.Phase == v1alpha1.PhaseOmitted {
			s.say(path.Join(name, stage.Name), stateProgress(stage.State, ""))
		}
	}
}

// finish catches up with what the watches have not delivered yet, and says how the subject ended.
func (s *session) finish(ctx context.Context, subject client.Object) Result {
	for _, object := range s.listAll(ctx) {
		s.handle(ctx, event{object: object})
	}
	for _, tails := range s.tails {
		for _, tail := range tails {
			tail.end()
		}
	}
	for _, tails := range s.tails {
		for _, tail := range tails {
			<-tail.done
		}
	}
	if run, ok := subject.(*v1alpha1.WorkflowRun); ok {
		for _, stage := range run.Status.Stages {
			if stage.Phase.Ended() {
				s.say(path.Join(s.rootName(), stage.Name), stateProgress(stage.State, ""))
			}
		}
	}
	result, took := summarise(subject)
	if !result.Phase.Ended() {
		result.State = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonDeleted, Message: "it was deleted"}
	}
	s.announce(title(subject), stateProgress(result.State, took))
	return result
}

// listAll returns the runs, pods and Stages as they are now, with the Stages in the order of their ends.
func (s *session) listAll(ctx context.Context) []client.Object {
	var (
		runs    v1alpha1.WorkflowRunList
		pods    corev1.PodList
		stages  v1alpha1.StageList
		objects []client.Object
	)
	for _, list := range []client.ObjectList{&runs, &pods, &stages} {
		if err := s.Client.List(ctx, list, client.InNamespace(s.subject.GetNamespace()), s.selector()); err != nil && ctx.Err() == nil {
			s.Console.Warn(fmt.Sprintf("the last lines of %s may be missing: %v", title(s.subject), err))
		}
	}
	slices.SortStableFunc(stages.Items, func(a, b v1alpha1.Stage) int { return finishedAt(&a).Compare(finishedAt(&b)) })
	for i := range runs.Items {
		objects = append(objects, &runs.Items[i])
	}
	for i := range pods.Items {
		objects = append(objects, &pods.Items[i])
	}
	for i := range stages.Items {
		objects = append(objects, &stages.Items[i])
	}
	return objects
}

func finishedAt(stage *v1alpha1.Stage) time.Time {
	if stage.Status.FinishedAt == nil {
		return time.Time{}
	}
	return stage.Status.FinishedAt.Time
}

func summarise(subject client.Object) (result Result, took string) {
	switch subject := subject.(type) {
	case *v1alpha1.WorkflowRun:
		return Result{State: subject.Status.State, Outputs: subject.Status.Outputs}, runDuration(&subject.Status)
	case *v1alpha1.Stage:
		return Result{State: subject.Status.State, Outputs: subject.Status.Outputs}, stageDuration(&subject.Status)
	}
	return Result{}, ""
}

func title(subject client.Object) string {
	if _, alone := subject.(*v1alpha1.Stage); alone {
		return v1alpha1.KindStage + " " + subject.GetName()
	}
	return v1alpha1.KindWorkflowRun + " " + subject.GetName()
}

// Package follow decides what a person sees of a run, or of a Stage alone, until it ends: each
// change of a stage once, a loop's counts at a steady pace, and each line of each pod's log once.
package follow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/view/runlog"
)

// untilPace is the time between two calls of a follower's Until.
const untilPace = 250 * time.Millisecond

// Follower follows the work in one cluster.
type Follower struct {
	Client client.WithWatch
	// OpenLog is nil if no logs are wanted. OpenKept, if set, has the rest of a log whose pod has gone.
	OpenLog     runlog.PodLogOpener
	OpenArchive runlog.ArchiveOpener
	Console     *console.Console
	Hints       console.Hints
	// PrefixRunName puts the run's name before each stage's, for when several runs share the console.
	PrefixRunName bool
	// Quiet tells only of what a person must do.
	Quiet bool

	// Container, if set, is read in the place of the steps.
	Container string
	// Lines, if set, says where each log goes in the place of the console. It returns nil for one that is not wanted.
	LogSink func(runlog.Source) func(line string)
	// Observe, if set, is shown each version of the subject, its Stages and its nested runs.
	Observe func(client.Object)
	// Until, if set, ends the following once it is true, with a result that has no phase.
	Until func() bool
}

// Result is how a run or a Stage ended.
type Result struct {
	v1alpha1.State
	Outputs v1alpha1.Values

	took string
}

// session is the following of one subject. Only one goroutine uses it.
type session struct {
	Follower
	subject client.Object
	family  family
	// own is the voice of the subject as a whole.
	own *voice
	// round is the rerun that is being followed. The events of earlier ones are passed over.
	round int32
	// past reports whether a Stage is of a round before the following began.
	past func(stage *v1alpha1.Stage) bool
	// counts holds the latest line of each loop, until it is time for it.
	counts  map[*voice]progress
	logs    *logs
	workers sync.WaitGroup
}

// Follow reports on a WorkflowRun or a Stage, as the API server returned it, until it has ended
// and its logs have been written. One that is deleted counts as Cancelled.
func (f Follower) Follow(ctx context.Context, subject client.Object) (Result, error) {
	s := &session{Follower: f, subject: subject, own: &voice{subject: title(subject)}, counts: map[*voice]progress{}, logs: newLogs(f)}
	defer s.workers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	s.family = newFamily(subject, s.rootName())
	s.round, s.past = rounds(subject)
	s.tellPlace()
	events := s.watch(ctx, cancel)
	pace := time.NewTicker(loopPace)
	defer pace.Stop()
	var asking <-chan time.Time
	if f.Until != nil {
		asking = time.Tick(untilPace)
	}
	for {
		select {
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		case <-pace.C:
			s.tellCounts()
		case <-asking:
			if f.Until() {
				s.catchUp(ctx, s.listAll(ctx))
				return Result{}, context.Cause(ctx)
			}
		case event := <-events:
			if event.object.GetUID() != subject.GetUID() {
				s.handle(ctx, event)
			} else if result, ended := s.showSubject(ctx, event); ended {
				return result, context.Cause(ctx)
			}
		}
	}
}

func (s *session) showSubject(ctx context.Context, event event) (_ Result, ended bool) {
	s.observe(event.object)
	run, _ := event.object.(*v1alpha1.WorkflowRun)
	if run != nil && run.Status.Round.Number < s.round && !event.gone {
		return Result{}, false
	}
	if result, _ := summarise(event.object); !result.Phase.Ended() && !event.gone {
		s.show(ctx, event, s.root())
		return Result{}, false
	}
	// In this order, nothing of a rerun can be in the list unless the rerun is followed.
	rest := s.listAll(ctx)
	if run != nil && !event.gone && s.reruns(ctx, run) {
		return Result{}, false
	}
	return s.finish(ctx, event.object, rest), true
}

func (s *session) root() place { return s.family.places[s.subject.GetUID()] }

func (s *session) rootName() string {
	if _, alone := s.subject.(*v1alpha1.Stage); alone || s.PrefixRunName {
		return s.subject.GetName()
	}
	return ""
}

// selector finds what the subject has made, and what earlier subjects of its name have left.
func (s *session) selector() client.MatchingLabels {
	stage, alone := s.subject.(*v1alpha1.Stage)
	if !alone {
		return client.MatchingLabels{v1alpha1.LabelRun: names.LabelValue(s.subject.GetName())}
	}
	if stage.Spec.Uses != nil { // what its runs make has their labels, not its own
		return client.MatchingLabels{}
	}
	if own, found := s.subject.GetLabels()[v1alpha1.LabelStage]; found {
		return client.MatchingLabels{v1alpha1.LabelStage: own}
	}
	return client.MatchingLabels{v1alpha1.LabelStage: names.LabelValue(s.subject.GetName())}
}

func (s *session) observe(object client.Object) {
	if s.Observe != nil {
		s.Observe(object)
	}
}

func (s *session) handle(ctx context.Context, event event) {
	s.observe(event.object)
	if stage, ok := event.object.(*v1alpha1.Stage); ok && s.past(stage) {
		return
	}
	for _, member := range s.family.admit(event) {
		s.show(ctx, member.event, member.place)
	}
}

func (s *session) show(ctx context.Context, event event, at place) {
	switch object := event.object.(type) {
	case *corev1.Pod:
		s.showPod(ctx, object, at, event.gone)
	case *v1alpha1.Stage:
		s.showStage(ctx, object, at)
	case *v1alpha1.WorkflowRun:
		s.showRun(object, at)
	}
}

// catchUp handles what the watches have not delivered yet, and waits for the logs.
func (s *session) catchUp(ctx context.Context, rest []client.Object) {
	for _, object := range rest {
		s.handle(ctx, event{object: object})
	}
	var tails []*tail
	for _, stage := range s.family.voices {
		for _, tail := range stage.tails {
			tail.end()
			tails = append(tails, tail)
		}
	}
	for _, tail := range tails {
		<-tail.done
	}
}

// finish catches up, and says how the subject ended.
func (s *session) finish(ctx context.Context, subject client.Object, rest []client.Object) Result {
	s.catchUp(ctx, rest)
	switch subject := subject.(type) {
	case *v1alpha1.WorkflowRun:
		for _, stage := range subject.Status.Stages {
			if stage.Phase.Ended() {
				s.say(s.voiceOf(subject, s.root(), stage.Name), stateProgress(stage.State, ""))
			}
		}
	case *v1alpha1.Stage:
		s.showFailures(ctx, subject, s.root())
	}
	result, took := summarise(subject)
	if !result.Phase.Ended() {
		result.State = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonDeleted, Message: "it was deleted"}
	}
	s.say(s.own, stateProgress(result.State, took))
	result.took = took
	return result
}

// Print writes the line that ends the following of a subject, which a Quiet follower leaves out.
func (r Result) Print(to *console.Console, subject string) {
	line := stateProgress(r.State, r.took)
	to.Status(subject, console.ColourOf(line.phase), line.word, line.detail)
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
		if list == &pods && s.OpenLog == nil {
			continue
		}
		if err := s.Client.List(ctx, list, client.InNamespace(s.namespaceOf(list)), s.selector()); err != nil && ctx.Err() == nil {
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
		return Result{State: subject.Status.State, Outputs: outputs.OfRun(&subject.Status)}, runDuration(&subject.Status)
	case *v1alpha1.Stage:
		return Result{State: subject.Status.State, Outputs: subject.Status.Outputs}, executionDuration(&subject.Status.ExecutionStatus)
	}
	return Result{}, ""
}

func title(subject client.Object) string {
	if _, alone := subject.(*v1alpha1.Stage); alone {
		return v1alpha1.KindStage + " " + subject.GetName()
	}
	return v1alpha1.KindWorkflowRun + " " + subject.GetName()
}

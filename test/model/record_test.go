package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload/pod"
)

// roundRecord is what has happened to a run since it was created or last rerun.
type roundRecord struct {
	plan   *runPlan
	number int
	ended  bool

	// pendingActions is what the user has yet to do, and lastActionStep is the step at which the user last acted.
	pendingActions []userAction
	lastActionStep int
	// cancelLevel is the strongest cancellation that the user has requested.
	cancelLevel interruption

	// launches has the round's pods and nested runs, and itemPhases has each loop item's last phase. Both are by path.
	launches   map[string]*launch
	itemPhases map[string]v1alpha1.Phase
	// blockedPaths maps a path prefix to the reason why no pod may start under it. See launch.blockReason.
	blockedPaths map[string]string
	// results is what the model carries from one round to the next.
	results graphResults
}

func (s *simulation) newRound(plan *runPlan, number int, results graphResults) *roundRecord {
	return &roundRecord{
		plan:           plan,
		number:         number,
		pendingActions: plan.rounds[number].actions,
		lastActionStep: s.step,
		launches:       map[string]*launch{},
		itemPhases:     map[string]v1alpha1.Phase{},
		blockedPaths:   map[string]string{},
		results:        results,
	}
}

// launch is the record of a pod or a nested run that the manager has created for an attempt.
type launch struct {
	round *roundRecord
	// name is the object's name. segments is its path, parsed.
	name, path string
	segments   []pathSegment
	// phasesRead is what the manager computed for the expression that reads other stages' phases.
	phasesRead string
	// startVersion and endVersion are the API server's versions at those moments. endVersion is 0 until it has ended.
	startVersion, endVersion int
	startedAt, endedAt       time.Time

	// nestedRun is the latest version of the nested run, and is nil for a pod.
	nestedRun *v1alpha1.WorkflowRun
	// podOutcome is the phase that the pod's end stands for. It is empty if the pod was stopped.
	podOutcome v1alpha1.Phase
	// podEndsAt is when the pod ends, unless it hangs or is stopped.
	podEndsAt time.Time
}

// lastSegment returns the attempt that the launch is for.
func (l *launch) lastSegment() pathSegment { return l.segments[len(l.segments)-1] }

// isPod reports whether the launch is a pod, and not a nested run.
func (l *launch) isPod() bool { return l.lastSegment().stage.graph == nil }

// pathSegment is one STAGE.ITEM.ATTEMPT of a path.
type pathSegment struct {
	stage *stagePlan
	// graph is the graph that the stage belongs to, and runPath is the path of the run that executes that graph.
	graph          *graphPlan
	runPath        string
	index, attempt int
}

func itemPath(runPath string, stage *stagePlan, index int) string {
	return fmt.Sprintf("%s/%s.%d", runPath, stage.name, index)
}

func attemptPath(runPath string, stage *stagePlan, index, attempt int) string {
	return fmt.Sprintf("%s.%d", itemPath(runPath, stage, index), attempt)
}

func (r *runPlan) parsePath(path string) (segments []pathSegment) {
	graph, runPath := r.graph, r.name
	for _, text := range strings.Split(path, "/")[1:] {
		fields := strings.Split(text, ".")
		stages := slices.Concat(graph.stages, graph.finally)
		stageIndex := slices.IndexFunc(stages, func(stage *stagePlan) bool { return stage.name == fields[0] })
		segment := pathSegment{stage: stages[stageIndex], graph: graph, runPath: runPath}
		segment.index, _ = strconv.Atoi(fields[1])
		segment.attempt, _ = strconv.Atoi(fields[2])
		segments = append(segments, segment)
		graph = segment.stage.graph
		runPath += "/" + text
	}
	return segments
}

func stringParam(run *v1alpha1.WorkflowRun, name string) string {
	return strings.Trim(string(run.Spec.Params[name].Raw), `"`)
}

// recordChange updates the records and the log after a change on the API server.
func (s *simulation) recordChange(event watchEvent) {
	switch object := event.object.(type) {
	case *corev1.Pod:
		env := object.Spec.Containers[0].Env
		path, phasesRead := env[0].Value, env[1].Value
		launch := s.recordLaunch(object, path, phasesRead)
		deletedBeforeStart := object.DeletionTimestamp != nil && object.Spec.NodeName == ""
		if pod.IsTerminal(object) || deletedBeforeStart {
			s.recordEnd(launch)
		}
		s.logf("pod %s %s, told to stop: %t", path, object.Status.Phase, isToldToStop(object))
	case *v1alpha1.WorkflowRun:
		path := stringParam(object, "path")
		if object.Spec.Nesting != nil {
			launch := s.recordLaunch(object, path, stringParam(object, "read"))
			launch.nestedRun = object
			if object.Status.Phase.Ended() {
				s.recordEnd(launch)
			}
		}
		s.logf("run %s %v %v", path, object.Spec.RunControls, object.Status.State)
	case *v1alpha1.Stage:
		position := s.positionOf(object)
		for _, item := range object.Status.Items {
			position.round.itemPhases[position.path+"."+strconv.Itoa(int(item.Index))] = item.Phase
		}
		s.logf("Stage %s (%s) %v %v", position.path, object.Name, object.Spec.RunControls, object.Status.State)
	}
}

// stagePosition is the round and the path that a Stage object belongs to.
type stagePosition struct {
	round *roundRecord
	path  string
}

// positionOf works out a Stage's position when it first sees the Stage. A shard has the position of its loop.
func (s *simulation) positionOf(stage *v1alpha1.Stage) stagePosition {
	if position, ok := s.stagePositions[stage.Name]; ok {
		return position
	}
	owner := metav1.GetControllerOf(stage)
	position := s.stagePositions[owner.Name]
	if run, ok := s.server.objects[objectKey{owner.Kind, owner.Name}].(*v1alpha1.WorkflowRun); ok {
		position = stagePosition{
			round: s.rounds[stage.Labels[v1alpha1.LabelRun]],
			path:  stringParam(run, "path") + "/" + stage.Labels[v1alpha1.LabelStage],
		}
	}
	s.stagePositions[stage.Name] = position
	return position
}

// recordLaunch returns the record of a pod or a nested run. If the object is new, it makes the record and checks that
// the object was allowed to start.
func (s *simulation) recordLaunch(object metav1.Object, path, phasesRead string) *launch {
	if existing := s.launches[object.GetUID()]; existing != nil {
		return existing
	}
	round := s.rounds[object.GetLabels()[v1alpha1.LabelRun]]
	if round.launches[path] != nil {
		s.failf("%s started twice", path)
	}
	if round.ended {
		s.failf("%s started after its run had ended", path)
	}
	started := &launch{
		round:        round,
		name:         object.GetName(),
		path:         path,
		segments:     round.plan.parsePath(path),
		phasesRead:   phasesRead,
		startVersion: s.server.version,
		startedAt:    time.Now(),
	}
	s.launches[object.GetUID()] = started
	s.activeLaunches = append(s.activeLaunches, started)
	round.launches[path] = started
	s.checkLimits()
	if reason := started.blockReason(); reason != "" && started.isPod() {
		s.failf("%s started though %s", path, reason)
	}
	return started
}

func (s *simulation) recordEnd(ended *launch) {
	if ended.endVersion != 0 {
		return
	}
	ended.endVersion = s.server.version
	ended.endedAt = time.Now()
	s.activeLaunches = slices.DeleteFunc(s.activeLaunches, func(other *launch) bool { return other == ended })
}

package model

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/semaphore"
)

// checkLimits checks that the active launches exceed no lock's limit and no `parallelism`. A lock is counted for the
// outermost work that takes it, because the work inside only borrows that permit.
func (s *simulation) checkLimits() {
	holders := map[string]sets.Set[string]{}
	addHolder := func(limitName string, limit int, holder string) {
		if holders[limitName] == nil {
			holders[limitName] = sets.New[string]()
		}
		holders[limitName].Insert(holder)
		if limit > 0 && holders[limitName].Len() > limit {
			s.failf("%s is limited to %d, but has %v", limitName, limit, sets.List(holders[limitName]))
		}
	}
	for _, launch := range s.activeLaunches {
		heldLocks := sets.New[string]()
		takeLocks := func(locks []string, holder string) {
			for _, lock := range locks {
				if !heldLocks.Has(lock) {
					heldLocks.Insert(lock)
					addHolder("lock "+lock, lockLimits[lock], holder)
				}
			}
		}
		takeLocks(launch.round.plan.locks, launch.round.plan.name)
		for _, segment := range launch.segments {
			stage, runPath := segment.stage, segment.runPath
			takeLocks(stage.locks, attemptPath(runPath, stage, segment.index, segment.attempt))
			if launch.isPod() {
				addHolder("graph "+runPath, segment.graph.parallelism, launch.path)
			}
			if stage.loop != nil {
				item := itemPath(runPath, stage, segment.index)
				addHolder("loop "+runPath+"/"+stage.name, stage.loop.parallelism, item)
			}
		}
	}
}

// The reasons in roundRecord.blockedPaths that the checks treat specially.
const (
	blockedBySuspend   = "the run is suspended"
	blockedByTerminate = "the run is terminated"
)

// blockReason returns the reason why a pod may not start at the launch's path, or "" if it may. Only Terminate blocks
// the stages in `finally`: a run that is being ended goes through with them even if it is suspended.
func (l *launch) blockReason() (reason string) {
	for _, prefix := range slices.Sorted(maps.Keys(l.round.blockedPaths)) {
		rest, hasPrefix := strings.CutPrefix(l.path, prefix)
		inFinally := strings.Contains("/"+rest, "/f") // only the stages in `finally` have names that start with f
		candidate := l.round.blockedPaths[prefix]
		if hasPrefix && (candidate == blockedByTerminate || !inFinally) {
			reason = candidate
		}
	}
	return reason
}

// checkWhileIdle runs when the manager has nothing left to do, and so must have acted on every cancellation, timeout
// and failFast. It checks that the affected pods have been told to stop. It also blocks their paths, so that
// recordLaunch reports any pod that starts there later.
func (s *simulation) checkWhileIdle() {
	for _, plan := range s.runs {
		round, run := s.rounds[plan.name], s.getRun(plan.name)
		if run.Spec.Suspend {
			// This key has no slash, so that resuming can remove it and leave the run's other reasons in place.
			round.blockedPaths[plan.name] = blockedBySuspend
		}
		round.blockIfGraphMustStop(plan.graph, run)
		switch round.cancelLevel {
		case stopped:
			round.blockedPaths[plan.name+"/"] = "the run is cancelled"
		case terminated:
			round.blockedPaths[plan.name+"/"] = blockedByTerminate
		case uninterrupted:
		}
	}
	for _, launch := range s.activeLaunches {
		launch.blockIfWorkMustStop()
	}
	for _, launch := range s.activeLaunches {
		reason := launch.blockReason()
		mustStop := reason != "" && reason != blockedBySuspend // suspending lets running pods finish
		if mustStop && launch.nestedRun == nil && !isToldToStop(s.getPod(launch)) {
			s.failf("%s keeps running though %s", launch.path, reason)
		}
	}
}

// timeoutSlack allows for timestamps that are stored in whole seconds, and for the pauses between events.
const timeoutSlack = 2 * time.Second

// blockIfWorkMustStop blocks the loops around a launch that must fail fast, its nested run if that must stop, and the
// launch itself if it has timed out.
func (l *launch) blockIfWorkMustStop() {
	for _, segment := range l.segments {
		loop := segment.stage.loop
		if loop != nil && loop.failFast && l.round.countFailedItems(segment.runPath, segment.stage) > loop.maxFailures {
			l.round.blockedPaths[segment.runPath+"/"+segment.stage.name+"."] = "its loop is bound to fail"
		}
	}
	stage := l.lastSegment().stage
	if l.nestedRun != nil {
		l.round.blockIfGraphMustStop(stage.graph, l.nestedRun)
	}
	if stage.timeout > 0 && time.Since(l.startedAt) > stage.timeout+timeoutSlack {
		l.round.blockedPaths[l.path] = "it has timed out"
	}
}

// blockIfGraphMustStop blocks a run's stages if the run has timed out, or has failFast and a failed stage.
func (r *roundRecord) blockIfGraphMustStop(graph *graphPlan, run *v1alpha1.WorkflowRun) {
	prefix := stringParam(run, "path") + "/"
	startedAt := run.Status.StartedAt
	if startedAt != nil && graph.timeout > 0 && time.Since(startedAt.Time) > graph.timeout+timeoutSlack {
		r.blockedPaths[prefix] = "the run has timed out"
	}
	if graph.failFast && worstPhase(graph.stages, reportedPhases(run)) != succeeded {
		r.blockedPaths[prefix] = "a stage has failed, with failFast"
	}
}

// checkCleanedUp checks that the finished runs have left no finalizer, no unfinished Stage and no permit behind.
func (s *simulation) checkCleanedUp() {
	var permits []v1alpha1.Permit
	for _, name := range lockNames {
		permits = append(permits, v1alpha1.Permit{Name: name, Limit: 1})
	}
	for _, kind := range []string{v1alpha1.KindWorkflowRun, v1alpha1.KindStage, kindPod} {
		for _, object := range s.server.objects.ofKind(kind) {
			// A `parallelism` limit is named after the UID of the run or the loop that has it.
			permits = append(permits, v1alpha1.Permit{Name: string(object.GetUID()), Slot: true, Limit: 1})
			if len(object.GetFinalizers()) > 0 {
				s.failf("%v keeps its finalizer", keyOf(object))
			}
			if stage, ok := object.(*v1alpha1.Stage); ok && !stage.Status.Phase.Ended() {
				s.failf("Stage %s is still %q", stage.Name, stage.Status.Phase)
			}
		}
	}
	// Request a permit of every semaphore, with a limit of 1. That is granted only if nobody holds or waits for any.
	probe := semaphore.Request{HeldPermits: v1alpha1.HeldPermits{Holder: "probe", Holds: permits}}
	owner := client.ObjectKey{Namespace: namespace}
	answers, err := s.manager.locks.Sync(context.Background(), "Probe", owner, nil, []semaphore.Request{probe})
	if answer := answers[probe.Holder]; !answer.Granted {
		s.failf("a permit is still held or awaited: %s", fmt.Sprint(answer.BlockedBy, err))
	}
}

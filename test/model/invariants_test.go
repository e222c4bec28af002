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

// checkLimits counts all that is up against each limit around it. A lock counts for the outermost
// work that takes it, since the work within that only borrows.
func (w *world) checkLimits() {
	users := map[string]sets.Set[string]{}
	use := func(what string, limit int, user string) {
		if users[what] == nil {
			users[what] = sets.New[string]()
		}
		if users[what].Insert(user); limit > 0 && users[what].Len() > limit {
			w.failf("%s is limited to %d, but has %v", what, limit, sets.List(users[what]))
		}
	}
	for _, l := range w.up {
		held := sets.New[string]()
		take := func(locks []string, holder string) {
			for _, lock := range locks {
				if !held.Has(lock) {
					held.Insert(lock)
					use("lock "+lock, lockLimits[lock], holder)
				}
			}
		}
		take(l.round.plan.locks, l.round.plan.name)
		for _, f := range l.frames {
			take(f.locks, attemptPath(f.at, f.node, f.index, f.attempt))
			if l.last().graph == nil {
				use("graph "+f.at, f.within.parallelism, l.path)
			}
			if f.loop != nil {
				use("loop "+f.at+"/"+f.name, f.loop.parallelism, itemPath(f.at, f.node, f.index))
			}
		}
	}
}

const (
	barSuspended  = "the run is suspended"
	barTerminated = "the run is terminated"
)

// bar says why a pod may not start, if it may not. Only Terminate reaches into `finally`: a run that
// is being ended goes through with that though it is suspended.
func (l *launch) bar() (why string) {
	for _, prefix := range slices.Sorted(maps.Keys(l.round.barred)) {
		rest, within := strings.CutPrefix(l.path, prefix)
		if cause := l.round.barred[prefix]; within && (cause == barTerminated || !strings.Contains("/"+rest, "/f")) {
			why = cause
		}
	}
	return why
}

// checkAtEase runs when the manager has nothing left to do. Whatever should end work must have
// reached each pod by then, and from then on nothing more may start there.
func (w *world) checkAtEase() {
	for _, plan := range w.runs {
		r, run := w.rounds[plan.name], w.run(plan.name)
		if run.Spec.Suspend {
			r.barred[plan.name] = barSuspended
		}
		r.barGraph(plan.graph, run)
		if r.cancel != uncut {
			r.barred[plan.name+"/"] = map[cut]string{stopped: "the run is cancelled", terminated: barTerminated}[r.cancel]
		}
	}
	for _, l := range w.up {
		for _, f := range l.frames {
			if f.loop != nil && f.loop.failFast && l.round.failedItems(f.at, f.node) > f.loop.maxFailures {
				l.round.barred[f.at+"/"+f.name+"."] = "its loop is bound to fail"
			}
		}
		if l.run != nil {
			l.round.barGraph(l.last().graph, l.run)
		}
		if timeout := l.last().timeout; timeout > 0 && time.Since(l.beganAt) > timeout+slack {
			l.round.barred[l.path] = "it has timed out"
		}
	}
	for _, l := range w.up {
		if why := l.bar(); why != "" && why != barSuspended && l.run == nil && !halted(w.pod(l)) {
			w.failf("%s goes on though %s", l.path, why)
		}
	}
}

// slack is for the times that are stored in whole seconds, and for the pauses between events.
const slack = 2 * time.Second

func (r *round) barGraph(g *graph, run *v1alpha1.WorkflowRun) {
	at := param(run, "path") + "/"
	if began := run.Status.StartedAt; began != nil && g.timeout > 0 && time.Since(began.Time) > g.timeout+slack {
		r.barred[at] = "the run has timed out"
	}
	if g.failFast && worst(g.stages, reported(run)) != succeeded {
		r.barred[at] = "a stage has failed, with failFast"
	}
}

// checkNothingLeft looks for what a finished run must not leave behind.
func (w *world) checkNothingLeft() {
	var places []v1alpha1.Permit
	for _, name := range lockNames {
		places = append(places, v1alpha1.Permit{Name: name, Limit: 1})
	}
	for _, object := range slices.Concat(w.server.ofKind(v1alpha1.KindWorkflowRun), w.server.ofKind(v1alpha1.KindStage), w.server.ofKind(kindPod)) {
		places = append(places, v1alpha1.Permit{Name: string(object.GetUID()), Slot: true, Limit: 1})
		if len(object.GetFinalizers()) > 0 {
			w.failf("%v keeps its finalizer", keyOf(object))
		}
		if stage, ok := object.(*v1alpha1.Stage); ok && !stage.Status.Phase.Ended() {
			w.failf("Stage %s is still %q", stage.Name, stage.Status.Phase)
		}
	}
	// The only place in every semaphore can be had only if nobody holds or awaits any.
	claim := semaphore.Request{HeldPermits: v1alpha1.HeldPermits{Holder: "probe", Holds: places}}
	answers, err := w.process.desk.Sync(context.Background(), "Probe", client.ObjectKey{Namespace: namespace}, nil, []semaphore.Request{claim})
	if answer := answers[claim.Holder]; !answer.Granted {
		w.failf("the ledger is not empty: %s", fmt.Sprint(answer.BlockedBy, err))
	}
}

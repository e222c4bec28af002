package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

type phase = v1alpha1.Phase

const (
	succeeded = v1alpha1.PhaseSucceeded
	failed    = v1alpha1.PhaseFailed
	errored   = v1alpha1.PhaseError
	cancelled = v1alpha1.PhaseCancelled
	skipped   = v1alpha1.PhaseSkipped
	omitted   = v1alpha1.PhaseOmitted
)

// cut is how far work may have been cut short: by a cancel, a timeout or a failFast.
type cut int

const (
	uncut cut = iota
	stopped
	terminated
)

// sharedMemory is what a rerun knows of a graph's stages, by name.
type sharedMemory map[string]*remembered

type remembered struct {
	phase phase
	// done holds the items that have succeeded, and inner each item's latest nested run.
	done  map[int]bool
	inner map[int]sharedMemory
}

// model goes through a finished round one stage at a time, as the documentation describes it. Where
// nothing was cut short it allows exactly one phase for each stage, and one set of launches. Where
// something was, it allows a few, and goes on from the one that came about.
type model struct {
	*round
	failf func(format string, values ...any)
	// unexplained holds the launches that the model has not asked for.
	unexplained map[string]*launch
}

func (w *world) judge(r *round, run *v1alpha1.WorkflowRun) {
	for _, l := range w.up {
		if l.round == r {
			w.failf("%s is still up, though its run has ended", l.path)
		}
	}
	if w.reckless && run.Status.Reason != v1alpha1.ReasonInvalidSpec {
		return
	}
	m := model{round: r, failf: w.failf, unexplained: maps.Clone(r.launches)}
	r.memory.forget(r.plan.graph, r.plan.rounds[r.number].named)
	m.graph(r.plan.graph, run, r.memory, r.cancel, r.plan.targets)
	for _, path := range slices.Sorted(maps.Keys(m.unexplained)) {
		w.failf("%s should not have started", path)
	}
}

func (m model) expect(what string, got phase, allowed ...phase) {
	if !slices.Contains(allowed, got) {
		m.failf("%s is %q, but should be one of %v", what, got, allowed)
	}
}

// requires returns the needs, declared and implied.
func (n *node) requires() []*node {
	return slices.DeleteFunc(slices.Concat(n.needs, n.reads, []*node{n.when.on}), func(other *node) bool { return other == nil || other.final != n.final })
}

// forget prepares a rerun. Nothing is kept of `finally`, of a named stage, or of one that needs a
// stage which runs again.
func (known sharedMemory) forget(g *graph, named []string) {
	for _, n := range slices.Concat(g.stages, g.finally) {
		if known[n.name] == nil || n.final || slices.Contains(named, n.name) ||
			slices.ContainsFunc(n.requires(), func(need *node) bool { return !known[need.name].kept() }) {
			known[n.name] = &remembered{done: map[int]bool{}, inner: map[int]sharedMemory{}}
		}
	}
}

func (r *remembered) kept() bool { return r.phase == succeeded || r.phase == skipped }

func reported(run *v1alpha1.WorkflowRun) map[string]phase {
	phases := map[string]phase{}
	for _, stage := range run.Status.Stages {
		phases[stage.Name] = stage.Phase
	}
	return phases
}

func bad(p phase) bool { return p == failed || p == errored }

// worst is Failed if any stage is, else Error if any is, allowed failures aside.
func worst(nodes []*node, phases map[string]phase) phase {
	for _, p := range []phase{failed, errored} {
		if slices.ContainsFunc(nodes, func(n *node) bool { return phases[n.name] == p && !n.allowFailure }) {
			return p
		}
	}
	return succeeded
}

// walk is the model's way through one run of a graph.
type walk struct {
	model
	at     string
	known  sharedMemory
	phases map[string]phase
	// ends has the version at which each stage, and all that it needs, had ended.
	ends map[*node]int
	// outcome is that before `finally`.
	outcome phase
}

func (m model) graph(g *graph, run *v1alpha1.WorkflowRun, known sharedMemory, outer cut, targets []string) {
	w, status := &walk{model: m, at: param(run, "path"), known: known, phases: reported(run), ends: map[*node]int{}}, &run.Status
	if status.StartedAt == nil {
		if outer == uncut || status.Phase != cancelled {
			m.failf("%s never began: %v", w.at, status.State)
		}
		return
	}
	late := g.timeout > 0 && status.FinishedAt.Sub(status.StartedAt.Time) >= g.timeout
	inner := outer
	if late || g.failFast && worst(g.stages, w.phases) != succeeded {
		inner = max(inner, stopped)
	}
	whole := w.stages(g.stages, targeted(g, targets), inner, 0)
	allowed := outcomes(worst(g.stages, w.phases), whole, outer != uncut)
	if late && status.Reason == v1alpha1.ReasonTimedOut {
		allowed = []phase{failed}
	}
	if len(g.finally) > 0 {
		w.outcome = cmp.Or(status.Round.Ending, &v1alpha1.GraphOutcome{}).Phase
		m.expect("run.phase in "+w.at, w.outcome, allowed...)
		if outer != terminated {
			outer = uncut
		}
		whole = w.stages(g.finally, g.finally, outer, slices.Max(slices.AppendSeq([]int{0}, maps.Values(w.ends))))
		if allowed = []phase{w.outcome}; w.outcome == succeeded {
			allowed = outcomes(worst(g.finally, w.phases), whole, outer != uncut)
		}
	}
	m.expect(w.at, status.Phase, allowed...)
}

// outcomes are those of a graph. One whose stages all got through may have been cancelled just before.
func outcomes(worst phase, whole, told bool) (allowed []phase) {
	if worst != succeeded || whole {
		allowed = append(allowed, worst)
	}
	if worst == succeeded && told {
		allowed = append(allowed, cancelled)
	}
	return allowed
}

func targeted(g *graph, targets []string) (wanted []*node) {
	for _, n := range slices.Backward(g.stages) {
		if len(targets) == 0 || slices.Contains(targets, n.name) || slices.Contains(wanted, n) {
			wanted = append(append(wanted, n), n.requires()...)
		}
	}
	return wanted
}

// stages checks each stage, and reports whether none was cut short.
func (w *walk) stages(nodes, wanted []*node, c cut, after int) (whole bool) {
	whole = true
	for _, n := range nodes {
		w.ends[n] = after
		for _, need := range n.requires() {
			w.ends[n] = max(w.ends[n], w.ends[need])
		}
		got, before, unexplained := w.phases[n.name], w.known[n.name], len(w.unexplained)
		allowed := []phase{omitted}
		if before.kept() {
			allowed = []phase{before.phase}
		} else if slices.Contains(wanted, n) {
			allowed = w.stage(n, c)
		}
		whole = whole && got != cancelled && slices.Contains(allowed, got)
		if c != uncut && !before.kept() && len(w.unexplained) == unexplained {
			allowed = append(allowed, omitted)
		}
		w.expect(w.at+"/"+n.name, got, allowed...)
		before.phase = got
	}
	return whole
}

func (w *walk) stage(n *node, c cut) []phase {
	for _, need := range n.requires() {
		if p := w.phases[need.name]; !n.always && p != succeeded && p != skipped && (!bad(p) || !need.allowFailure) {
			return []phase{omitted}
		}
	}
	switch kind := n.when.kind; {
	case kind == unevaluable:
		return []phase{errored}
	case kind == never, kind == ifRunFailed && w.outcome == succeeded,
		kind == ifSucceeded && w.phases[n.when.on.name] != succeeded, kind == unlessSucceeded && w.phases[n.when.on.name] == succeeded:
		return []phase{skipped}
	case n.loop != nil:
		return []phase{w.loop(n, c)}
	}
	return w.attempts(n, 0, c, w.ends[n])
}

func (r *round) failedItems(at string, n *node) (count int) {
	for index := range n.loop.items {
		if bad(r.items[itemPath(at, n, index)]) {
			count++
		}
	}
	return count
}

func (w *walk) loop(n *node, c cut) phase {
	doomed, after, done := w.failedItems(w.at, n) > n.loop.maxFailures, w.ends[n], w.known[n.name].done
	if doomed && n.loop.failFast {
		c = max(c, stopped)
	}
	seen := map[phase]bool{}
	for index := range n.loop.items {
		allowed := []phase{succeeded}
		if index%n.loop.every != 0 {
			allowed = []phase{skipped}
		} else if !done[index] {
			allowed = w.attempts(n, index, c, after)
		}
		got, begun := w.items[itemPath(w.at, n, index)]
		if got = cmp.Or(got, cancelled); c != uncut && (!begun || index%n.loop.every != 0) && w.launches[attemptPath(w.at, n, index, 1)] == nil {
			allowed = append(allowed, cancelled)
		}
		w.expect(itemPath(w.at, n, index), got, allowed...)
		seen[got], done[index] = true, done[index] || got == succeeded
	}
	switch {
	case doomed && seen[failed]:
		return failed
	case doomed:
		return errored
	case seen[cancelled]:
		return cancelled
	}
	return succeeded
}

// attempts checks the launches of a stage or an item, and returns the phases that it may end in.
func (w *walk) attempts(n *node, index int, c cut, after int) (allowed []phase) {
	for attempt := 1; ; attempt++ {
		path := attemptPath(w.at, n, index, attempt)
		l := w.launches[path]
		if l == nil && c != uncut {
			return append(allowed, cancelled)
		}
		if l == nil {
			if allowed = slices.DeleteFunc(allowed, bad); len(allowed) == 0 {
				w.failf("%s should have started", path)
			}
			return allowed
		}
		w.start(n, l, after)
		allowed, after, w.ends[n] = w.attempt(n, l, c), l.ended, max(w.ends[n], l.ended)
		if attempt > n.retries || !slices.ContainsFunc(allowed, bad) {
			return allowed
		}
	}
}

func (w *walk) start(n *node, l *launch, after int) {
	delete(w.unexplained, l.path)
	if l.began < after {
		w.failf("%s started before what comes before it had ended", l.path)
	}
	var read strings.Builder
	for _, other := range n.reads {
		fmt.Fprint(&read, w.phases[other.name], " ")
	}
	if l.read != read.String() {
		w.failf("%s read %q, but should have read %q", l.path, l.read, &read)
	}
}

// attempt returns the phases that a launch may count as. A pod that ends within a second of being
// told to stop may count as stopped.
func (w *walk) attempt(n *node, l *launch, c cut) (allowed []phase) {
	late := n.timeout > 0 && l.endedAt.Sub(l.beganAt) >= n.timeout-time.Second
	own := cmp.Or(l.outcome, cancelled)
	if l.run != nil {
		inner, f, within := w.known[n.name].inner, l.last(), c
		if inner[f.index] == nil || f.attempt > 1 { // a retry starts afresh, where a rerun goes on
			inner[f.index] = sharedMemory{}
		}
		if inner[f.index].forget(n.graph, nil); late {
			within = max(within, stopped)
		}
		w.graph(n.graph, l.run, inner[f.index], within, nil)
		if own = l.run.Status.Phase; own != cancelled {
			return []phase{own}
		}
	}
	if own != cancelled {
		allowed = append(allowed, own)
	}
	if late {
		allowed = append(allowed, failed)
	}
	if c != uncut {
		allowed = append(allowed, cancelled)
	}
	return allowed
}

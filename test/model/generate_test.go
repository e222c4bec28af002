package model

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"
)

// scenarios generates the test cases. Adding, removing or reordering a draw in this file changes the scenarios that a
// given seed produces.
var scenarios = rapid.Custom(func(t *rapid.T) scenario {
	g := generator{T: t}
	g.mayDeadlock = g.oneIn(12)
	drawn := scenario{
		mayDeadlock:  g.mayDeadlock,
		flakyNetwork: g.oneIn(3),
		seed:         rapid.Uint64().Draw(t, "seed"),
	}
	for i := range pick(g, 1, 1, 1, 2) {
		drawn.runs = append(drawn.runs, g.drawRun(fmt.Sprint("run", i)))
	}
	return drawn
})

// generator draws the parts of one scenario.
type generator struct {
	*rapid.T
	mayDeadlock bool
}

// uniformByte generates the numbers from 0 to 255 with equal probability. rapid's own integer generators favour the
// ends of a range.
var uniformByte = rapid.Custom(func(t *rapid.T) (number int) {
	for range 8 {
		number *= 2
		if rapid.Bool().Draw(t, "bit") {
			number++
		}
	}
	return number
})

// intBelow draws a number from 0 to limit-1. When rapid shrinks a failing scenario, the number tends to 0.
func (g generator) intBelow(limit int) int { return uniformByte.Draw(g.T, "choice") * limit / 256 }

// oneIn returns true with a probability of 1/n. It shrinks to false.
func (g generator) oneIn(n int) bool { return g.intBelow(n) == n-1 }

// pick draws one of the values, and shrinks to the first. To make a value more likely, repeat it.
func pick[T any](g generator, values ...T) T { return values[g.intBelow(len(values))] }

// pickSubset keeps each of the values with a probability of 1/oneIn.
func pickSubset[T any](g generator, oneIn int, values []T) []T {
	return slices.DeleteFunc(slices.Clone(values), func(T) bool { return !g.oneIn(oneIn) })
}

func (g generator) drawRun(name string) *runPlan {
	run := &runPlan{name: name, locks: pickSubset(g, 7, lockNames)}
	run.graph = g.drawGraph(0, g.locksAllowedInside(run.locks, lockNames))
	run.graph.timeout = pick(g, 0, 0, 0, 0, 0, 0, 2*time.Second, 6*time.Second)
	var stageNames []string
	for _, stage := range run.graph.stages {
		stageNames = append(stageNames, stage.name)
	}
	if g.oneIn(6) {
		run.targets = pickSubset(g, 2, stageNames)
	}
	for range pick(g, 1, 2, 2, 3) {
		run.rounds = append(run.rounds, g.drawRound(stageNames))
	}
	return run
}

func (g generator) drawRound(stageNames []string) roundPlan {
	round := roundPlan{rerunStages: pickSubset(g, 6, stageNames)}
	for range g.intBelow(4) {
		delay := g.intBelow(250)
		verb := pick(g,
			verbRestartManager, verbRestartManager, verbSuspend, verbSuspend, verbResume,
			verbStop, verbStop, verbTerminate)
		round.actions = append(round.actions, userAction{delaySteps: delay, verb: verb})
	}
	// The last action is always to resume, since a run that stayed suspended would never end.
	round.actions = append(round.actions, userAction{delaySteps: g.intBelow(400), verb: verbResume})
	return round
}

// locksAllowedInside returns the candidates that work can take without a deadlock, when the work around it holds
// heldLocks. They are the last held lock, which the inner work borrows, and the locks that come after it.
func (g generator) locksAllowedInside(heldLocks, candidates []string) []string {
	if len(heldLocks) == 0 || g.mayDeadlock {
		return candidates
	}
	lastHeld := heldLocks[len(heldLocks)-1]
	return candidates[slices.Index(candidates, lastHeld):]
}

// drawGraph draws a graph that is nested depth levels deep. Deeper graphs have fewer stages.
func (g generator) drawGraph(depth int, allowedLocks []string) *graphPlan {
	graph := &graphPlan{parallelism: pick(g, 0, 0, 1, 2), failFast: g.oneIn(5)}
	for i := range 1 + g.intBelow(5-2*depth) {
		stage := &stagePlan{name: fmt.Sprint("s", i)}
		g.fillStage(stage, graph, depth, allowedLocks)
		graph.stages = append(graph.stages, stage)
	}
	for i := range pick(g, 0, 0, 1, 1, 2) {
		stage := &stagePlan{name: fmt.Sprint("f", i), inFinally: true}
		g.fillStage(stage, graph, depth, allowedLocks)
		graph.finally = append(graph.finally, stage)
	}
	return graph
}

// fillStage draws the fields of a stage that is about to be added to a graph. The stage refers only to stages that the
// graph already has, so there are no cycles.
func (g generator) fillStage(stage *stagePlan, graph *graphPlan, depth int, allowedLocks []string) {
	possibleNeeds := graph.stages
	if stage.inFinally {
		possibleNeeds = graph.finally
	}
	readable := slices.Concat(graph.finally, graph.stages)
	stage.needs = pickSubset(g, 3, possibleNeeds)
	stage.reads = pickSubset(g, 6, readable)
	stage.always = g.oneIn(5)
	stage.allowFailure = g.oneIn(6)
	stage.retries = pick(g, 0, 0, 0, 1, 2)
	stage.timeout = pick(g, 0, 0, 0, 0, 0, 5*time.Second)
	stage.locks = pickSubset(g, 6, allowedLocks)
	if g.mayDeadlock {
		stage.locks = pickSubset(g, 3, allowedLocks) // more locks make a deadlock more likely
	}
	if g.oneIn(4) {
		stage.loop = g.drawLoop(depth)
	}
	// A loop that skips items already uses its `when` for that.
	if g.oneIn(3) && (stage.loop == nil || stage.loop.stride == 1) {
		stage.when = g.drawCondition(stage, readable)
	}
	if depth < 2 && g.oneIn(6+6*depth) {
		stage.graph = g.drawGraph(depth+1, g.locksAllowedInside(stage.locks, allowedLocks))
		stage.retries = min(stage.retries, 1)
		return
	}
	stage.podScript = g.drawPodScript(stage)
}

func (g generator) drawLoop(depth int) *loopPlan {
	loop := &loopPlan{
		items:       pick(g, 2, 0, 1, 3, 3, 4),
		stride:      pick(g, 1, 1, 2),
		parallelism: g.intBelow(3),
		maxFailures: pick(g, 0, 0, 1),
		failFast:    g.oneIn(3),
	}
	if depth == 0 && g.oneIn(16) {
		// This is long enough to be split into shards. It is still quick, since only four items run.
		loop.items, loop.stride = 210, 67
	}
	return loop
}

func (g generator) drawPodScript(stage *stagePlan) (script []podBehavior) {
	for range pick(g, 1, 3, 5) {
		behavior := pick(g,
			podSucceeds, podSucceeds, podSucceeds, podSucceeds, podSucceeds, podSucceeds, podSucceeds,
			podFails, podFails, podIsEvicted)
		// A pod may hang only if a timeout will end it.
		if behavior == podFails && stage.timeout > 0 {
			behavior = pick(g, podFails, podHangs)
		}
		script = append(script, behavior)
	}
	return script
}

// drawCondition draws a stage's `when`. For unlessSucceeded it also sets `always`, without which the stage would be
// omitted after the very failure that it tests for.
func (g generator) drawCondition(stage *stagePlan, readable []*stagePlan) condition {
	kind := pick(g,
		never, ifSucceeded, ifSucceeded, unlessSucceeded, unlessSucceeded, ifRunFailed, ifRunFailed, unevaluable)
	switch {
	case kind == never, kind == unevaluable, kind == ifRunFailed && stage.inFinally:
		return condition{kind: kind}
	case kind == ifRunFailed, len(readable) == 0:
		// Only `finally` can read run.phase, and the other kinds need a stage to read.
		return condition{kind: unconditional}
	default:
		stage.always = stage.always || kind == unlessSucceeded
		return condition{kind: kind, stage: pick(g, readable...)}
	}
}

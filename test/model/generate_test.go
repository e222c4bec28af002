package model

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"
)

// scenario is all that is random, but for the order of events, which comes from its seed.
type scenario struct {
	runs []*runPlan
	// reckless takes locks in any order. The model does not say who loses a deadlock, so only the
	// limits and the end are checked.
	reckless bool
	// flaky loses some writes, or their answers.
	flaky bool
	seed  uint64
}

type runPlan struct {
	name    string
	graph   *graph
	locks   []string
	targets []string
	rounds  []roundPlan
}

type roundPlan struct {
	// named is for the rerun that begins the round.
	named  []string
	orders []order
}

// order is done so many steps after the one before.
type order struct {
	wait int
	verb string
}

const (
	suspend   = "suspend"
	resume    = "resume"
	stop      = "Stop"
	terminate = "Terminate"
	restart   = "restart"
)

type graph struct {
	// In stages and in finally, a node comes after its needs.
	stages, finally []*node
	parallelism     int
	failFast        bool
	timeout         time.Duration
}

type node struct {
	name string
	// reads are the stages whose phases it is given. Those of its own graph are implied needs.
	needs, reads         []*node
	final                bool
	always, allowFailure bool
	when                 condition
	retries              int
	timeout              time.Duration
	locks                []string
	loop                 *loop
	// A node has either a nested graph, or a script of what becomes of its pods.
	graph  *graph
	script []fate
}

type loop struct {
	// Of the items, `when` keeps one in every so many.
	items, every             int
	parallelism, maxFailures int
	failFast                 bool
}

type condition struct {
	kind conditionKind
	on   *node
}

type conditionKind int

const (
	unconditional conditionKind = iota
	never
	ifSucceeded
	unlessSucceeded
	ifRunFailed
	unevaluable
)

type fate int

const (
	succeeds fate = iota
	fails
	evicted
	hangs
)

var (
	lockNames  = []string{"a", "b", "c"}
	lockLimits = map[string]int{"a": 1, "b": 2, "c": 1}
)

type generator struct {
	*rapid.T
	reckless bool
}

// pick draws evenly, where rapid's own numbers favour the ends of a range. It shrinks to the first value.
func pick[T any](g generator, values ...T) T { return values[g.below(len(values))] }

var bits = rapid.Custom(func(t *rapid.T) (number int) {
	for range 8 {
		if number *= 2; rapid.Bool().Draw(t, "bit") {
			number++
		}
	}
	return number
})

func (g generator) below(limit int) int { return bits.Draw(g.T, "choice") * limit / 256 }

func (g generator) oneIn(n int) bool { return g.below(n) == n-1 }

func some[T any](g generator, oneIn int, values []T) []T {
	return slices.DeleteFunc(slices.Clone(values), func(T) bool { return !g.oneIn(oneIn) })
}

var scenarios = rapid.Custom(func(t *rapid.T) scenario {
	g := generator{T: t}
	g.reckless = g.oneIn(12)
	s := scenario{reckless: g.reckless, flaky: g.oneIn(3), seed: rapid.Uint64().Draw(t, "seed")}
	for i := range pick(g, 1, 1, 1, 2) {
		s.runs = append(s.runs, g.run(fmt.Sprint("run", i)))
	}
	return s
})

func (g generator) run(name string) *runPlan {
	run := &runPlan{name: name, locks: some(g, 7, lockNames)}
	run.graph = g.graph(0, g.after(run.locks, lockNames))
	run.graph.timeout = pick(g, 0, 0, 0, 0, 0, 0, 2*time.Second, 6*time.Second)
	var names []string
	for _, n := range run.graph.stages {
		names = append(names, n.name)
	}
	if g.oneIn(6) {
		run.targets = some(g, 2, names)
	}
	for range pick(g, 1, 2, 2, 3) {
		round := roundPlan{named: some(g, 6, names)}
		for range g.below(4) {
			round.orders = append(round.orders, order{g.below(250), pick(g, restart, restart, suspend, suspend, resume, stop, stop, terminate)})
		}
		round.orders = append(round.orders, order{g.below(400), resume})
		run.rounds = append(run.rounds, round)
	}
	return run
}

// after returns the locks that can be taken without a deadlock, within work that holds some: the
// last that is held, which is borrowed, and those after it.
func (g generator) after(held, free []string) []string {
	if len(held) == 0 || g.reckless {
		return free
	}
	return free[slices.Index(free, held[len(held)-1]):]
}

func (g generator) graph(depth int, locks []string) *graph {
	drawn := &graph{parallelism: pick(g, 0, 0, 1, 2), failFast: g.oneIn(5)}
	for i := range 1 + g.below(5-2*depth) {
		drawn.stages = append(drawn.stages, g.node(&node{name: fmt.Sprint("s", i)}, drawn.stages, nil, depth, locks))
	}
	for i := range pick(g, 0, 0, 1, 1, 2) {
		drawn.finally = append(drawn.finally, g.node(&node{name: fmt.Sprint("f", i), final: true}, drawn.finally, drawn.stages, depth, locks))
	}
	return drawn
}

func (g generator) node(n *node, before, main []*node, depth int, locks []string) *node {
	readable := slices.Concat(before, main)
	n.needs, n.reads = some(g, 3, before), some(g, 6, readable)
	n.always, n.allowFailure = g.oneIn(5), g.oneIn(6)
	n.retries, n.timeout = pick(g, 0, 0, 0, 1, 2), pick(g, 0, 0, 0, 0, 0, 5*time.Second)
	if n.locks = some(g, 6, locks); g.reckless {
		n.locks = some(g, 3, locks)
	}
	if g.oneIn(4) {
		n.loop = &loop{items: pick(g, 2, 0, 1, 3, 3, 4), every: pick(g, 1, 1, 2), parallelism: g.below(3), maxFailures: pick(g, 0, 0, 1), failFast: g.oneIn(3)}
		if depth == 0 && g.oneIn(16) { // long enough for shards
			n.loop.items, n.loop.every = 210, 67
		}
	}
	if g.oneIn(3) && (n.loop == nil || n.loop.every == 1) {
		n.when = g.condition(n, readable)
	}
	if depth < 2 && g.oneIn(6+6*depth) {
		n.graph, n.retries = g.graph(depth+1, g.after(n.locks, locks)), min(n.retries, 1)
		return n
	}
	for range pick(g, 1, 3, 5) {
		next := pick(g, succeeds, succeeds, succeeds, succeeds, succeeds, succeeds, succeeds, fails, fails, evicted)
		if next == fails && n.timeout > 0 {
			next = pick(g, fails, hangs)
		}
		n.script = append(n.script, next)
	}
	return n
}

func (g generator) condition(n *node, readable []*node) condition {
	switch kind := pick(g, never, ifSucceeded, ifSucceeded, unlessSucceeded, unlessSucceeded, ifRunFailed, ifRunFailed, unevaluable); {
	case kind == never || kind == unevaluable || kind == ifRunFailed && n.final:
		return condition{kind: kind}
	case kind == ifRunFailed || len(readable) == 0:
		return condition{}
	default:
		n.always = n.always || kind == unlessSucceeded
		return condition{kind, pick(g, readable...)}
	}
}

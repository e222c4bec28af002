package main

import "fmt"

// form is how the steps of a piece of work are arranged.
type form int

const (
	// chain runs one step after another, and relay also has each pass an output to the next.
	chain form = iota
	relay
	// fan is stages side by side, and loop one stage with items.
	fan
	loop
	// runs is so many runs of one step.
	runs
	// graph is layers of stages, each of which needs two of the layer before.
	graph
)

// venue is what carries out a step.
type venue int

const (
	realNode venue = iota
	instantNode
	// noNode leaves a pod pending.
	noNode
	// agent makes each step an HTTP call.
	agent
)

// work is what a contender is timed on.
type work struct {
	venue venue
	form  form
	steps int
}

// bare returns the work of the baseline: plain pods, in a row or all at once.
func (w work) bare() work {
	if w.venue == agent {
		w.venue = instantNode
	}
	if w.form == relay {
		w.form = chain
	}
	return w
}

// fitsJob reports whether an Indexed Job can do the work.
func (w work) fitsJob() bool { return w == w.bare() && w.form != graph }

// shape is a row of the table.
type shape struct {
	name, title string
	work
	// target is the most that Windlass should take, as a multiple of the baseline.
	target float64
}

var shapes = []shape{
	{"real-chain", "Real node, chain of 10", work{realNode, chain, 10}, 0.6},
	{"real-relay", "Real node, chain of 10, each passing an output", work{realNode, relay, 10}, 1.1},
	{"real-fan", "Real node, 50 side by side", work{realNode, fan, 50}, 1.05},
	{"instant-chain", "Instant node, chain of 100", work{instantNode, chain, 100}, 3},
	{"instant-runs", "Instant node, 500 one-step runs", work{instantNode, runs, 500}, 4},
	{"instant-loop-1k", "Instant node, loop of 1,000", work{instantNode, loop, 1_000}, 1.5},
	{"instant-loop-10k", "Instant node, loop of 10,000", work{instantNode, loop, 10_000}, 1.5},
	{"http-chain", "HTTP, chain of 100, against 100 pods", work{agent, chain, 100}, 5},
	{"http-loop", "HTTP, loop of 10,000, against 10,000 pods", work{agent, loop, 10_000}, 0.1},
}

func stepName(index int) string { return fmt.Sprintf("s%d", index) }

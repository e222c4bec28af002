package main

import "fmt"

// layout is how the steps of some work depend on each other.
type layout int

const (
	// chain runs one step after another.
	chain layout = iota
	// outputChain is a chain in which each step passes an output to the next.
	outputChain
	// fanOut is independent stages that all run at once.
	fanOut
	// loop is one stage with an item for each step.
	loop
	// separateRuns is one run for each step.
	separateRuns
	// layeredGraph is layers of stages, in which each stage needs two stages of the previous layer.
	layeredGraph
)

// backend is what executes the steps.
type backend int

const (
	// realNode runs each pod on the test cluster's kubelet.
	realNode backend = iota
	// instantNode marks each pod as succeeded without running it. See startInstantNode.
	instantNode
	// noNode leaves each pod pending.
	noNode
	// httpAgent makes each step an HTTP call instead of a pod.
	httpAgent
)

// work describes what is timed.
type work struct {
	backend backend
	layout  layout
	steps   int
}

// asPlainPods returns the closest work that needs no workflow engine: plain pods, one after another or all at once.
func (w work) asPlainPods() work {
	if w.backend == httpAgent {
		w.backend = instantNode
	}
	if w.layout == outputChain {
		w.layout = chain
	}
	return w
}

// canRunAsJob reports whether an Indexed Job can do the work.
func (w work) canRunAsJob() bool { return w == w.asPlainPods() && w.layout != layeredGraph }

// shape is the work for one row of the table.
type shape struct {
	// name is what -only matches, and title is what the table shows.
	name, title string
	work
	// target is the longest that Windlass should take, as a multiple of the baseline's time.
	target float64
}

var shapes = []shape{
	{"real-chain", "Real node, chain of 10", work{realNode, chain, 10}, 0.6},
	{"real-relay", "Real node, chain of 10, each passing an output", work{realNode, outputChain, 10}, 1.1},
	{"real-fan", "Real node, 50 side by side", work{realNode, fanOut, 50}, 1.05},
	{"instant-chain", "Instant node, chain of 100", work{instantNode, chain, 100}, 3},
	{"instant-runs", "Instant node, 500 one-step runs", work{instantNode, separateRuns, 500}, 4},
	{"instant-loop-1k", "Instant node, loop of 1,000", work{instantNode, loop, 1_000}, 1.5},
	{"instant-loop-10k", "Instant node, loop of 10,000", work{instantNode, loop, 10_000}, 1.5},
	{"http-chain", "HTTP, chain of 100, against 100 pods", work{httpAgent, chain, 100}, 5},
	{"http-loop", "HTTP, loop of 10,000, against 10,000 pods", work{httpAgent, loop, 10_000}, 0.1},
}

func stepName(index int) string { return fmt.Sprintf("s%d", index) }

package model

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

const (
	// A run that takes more steps is taken to be spinning, and one that is silent for longer to be stuck.
	maxSteps   = 200_000
	maxSilence = time.Minute
)

// world plays a scenario. It must be in a synctest bubble, whose clock moves only when it sleeps.
type world struct {
	scenario
	server   *server
	process  *process
	programs *compile.Cache

	dice *rand.Rand
	// speeds make some actors much slower than others for a while, which is what brings races out.
	speeds    map[string]int
	step      int
	lastFault time.Time

	rounds   map[string]*round
	launches map[types.UID]*launch
	up       []*launch
	places   map[string]place

	log     []string
	problem string
}

func (w *world) logf(format string, values ...any) {
	w.log = append(w.log, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, values...))
}

func (w *world) failf(format string, values ...any) {
	w.problem = cmp.Or(w.problem, fmt.Sprintf(format, values...))
}

func (w *world) must(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

func (w *world) run(name string) *v1alpha1.WorkflowRun {
	return w.server.objects[key{v1alpha1.KindWorkflowRun, name}].(*v1alpha1.WorkflowRun)
}

// play goes on until all has ended, or until the first problem.
func play(s scenario) *world {
	w := &world{
		scenario: s, programs: compile.NewCache(), dice: rand.New(rand.NewPCG(s.seed, 0)), speeds: map[string]int{},
		rounds: map[string]*round{}, launches: map[types.UID]*launch{}, places: map[string]place{},
	}
	w.server = &server{objects: objects{}, watch: func(c change) {
		unseen := w.process.cache.unseen
		unseen[kindOf(c.object)] = append(unseen[kindOf(c.object)], c)
		w.record(c)
	}}
	w.boot()
	defer func() { w.process.stop() }()
	for _, plan := range s.runs {
		w.rounds[plan.name] = w.newRound(plan, 0, sharedMemory{})
		w.must(w.server.create(plan.manifest()))
	}
	for busy := true; busy && w.problem == ""; w.step++ {
		for _, plan := range s.runs {
			w.attend(w.rounds[plan.name])
		}
		busy = w.move() || w.idle()
		if synctest.Wait(); w.step > maxSteps {
			w.failf("the manager never comes to rest")
		}
	}
	if w.problem == "" {
		w.checkNothingLeft()
	}
	return w
}

// boot starts a manager that knows only what the server does. Compiling again would only take time.
func (w *world) boot() {
	var err error
	w.process, err = startProcess(w.server, w.programs)
	w.must(err)
	synctest.Wait()
}

type move struct {
	actor string
	do    func()
}

func (w *world) moves() (moves []move) {
	p := w.process
	slices.SortFunc(p.requests, func(a, b *request) int { return cmp.Or(cmp.Compare(a.actor, b.actor), cmp.Compare(a.what, b.what)) })
	for i, r := range p.requests {
		moves = append(moves, move{r.actor, func() {
			p.requests = slices.Delete(p.requests, i, i+1)
			r.turn <- w.fault(r)
		}})
	}
	for _, kind := range []string{v1alpha1.KindWorkflowRun, v1alpha1.KindStage, kindPod} {
		if len(p.cache.unseen[kind]) > 0 {
			moves = append(moves, move{kind, func() { p.cache.deliver(kind) }})
		}
	}
	for _, l := range w.up {
		if l.run == nil && w.ripe(l) {
			moves = append(moves, move{l.path, func() { w.tend(l) }})
		}
	}
	return moves
}

// move does one of the things that can happen now, and reports whether there was any.
func (w *world) move() bool {
	if w.dice.IntN(100) == 0 {
		clear(w.speeds)
		time.Sleep(time.Duration(w.dice.IntN(200)) * time.Millisecond)
		synctest.Wait()
	}
	var chosen move
	total := 0
	for _, m := range w.moves() {
		if w.speeds[m.actor] == 0 {
			w.speeds[m.actor] = []int{1, 40, 40, 400}[w.dice.IntN(4)]
		}
		if total += w.speeds[m.actor]; w.dice.IntN(total) < w.speeds[m.actor] {
			chosen = m
		}
	}
	if total > 0 {
		chosen.do()
	}
	return total > 0
}

func (w *world) fault(r *request) fault {
	if !w.flaky || !r.write || w.dice.IntN(25) > 0 {
		return noFault
	}
	w.lastFault = time.Now()
	w.logf("fault in %s", r.what)
	return []fault{requestLost, answerLost}[w.dice.IntN(2)]
}

// idle lets time pass until something can happen, and reports whether anything still may.
func (w *world) idle() bool {
	wait, over := time.Second, false
	if time.Since(w.lastFault) > time.Second { // else a failed request may be waiting for its retry
		wait, over = maxSilence, true
		w.checkAtEase()
	}
	for _, r := range w.rounds {
		if over = over && r.over; !r.over && len(r.orders) > 0 {
			wait = time.Second
		}
	}
	if over {
		return false
	}
	for _, l := range w.up {
		if l.due.After(time.Now()) {
			wait = min(wait, time.Until(l.due))
		}
	}
	select {
	case <-w.process.arrived: // it is from a request that has been served
	default:
	}
	select {
	case <-w.process.arrived:
	case <-time.After(wait):
		if wait == maxSilence {
			w.failf("a run is stuck")
		}
	}
	w.step += 20 // orders come in pauses too
	return true
}

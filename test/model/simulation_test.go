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
	// maxSteps is the number of steps after which the test concludes that the manager is in a busy loop.
	maxSteps = 200_000
	// maxSilence is the simulated time without a request after which the test concludes that a run is stuck.
	maxSilence = time.Minute
)

// simulation runs one scenario. It must be inside a synctest bubble, where time passes only while every goroutine is
// blocked, and where synctest.Wait returns once the controllers have done all that they can.
type simulation struct {
	scenario
	server  *apiServer
	manager *managerProcess
	// programs is kept across restarts of the manager, since compiling the workflows again would only take time.
	programs *compile.Cache

	random *rand.Rand
	// actorWeights says how likely each actor is to go next. The weights differ widely and last for a while, so some
	// actors fall far behind the others. That is what exposes races.
	actorWeights map[string]int
	step         int
	lastFaultAt  time.Time

	// rounds has the current round of each run, by the run's name.
	rounds map[string]*roundRecord
	// launches has every pod and nested run so far, and activeLaunches has those that have not ended.
	launches       map[types.UID]*launch
	activeLaunches []*launch
	// stagePositions caches the results of positionOf, by the Stage's name.
	stagePositions map[string]stagePosition

	// log is printed if the test fails. failure is the first violation that was found.
	log     []string
	failure string
}

func (s *simulation) logf(format string, values ...any) {
	s.log = append(s.log, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, values...))
}

// failf records a violation, unless there is one already. The simulation stops after the current step.
func (s *simulation) failf(format string, values ...any) {
	s.failure = cmp.Or(s.failure, fmt.Sprintf(format, values...))
}

func (s *simulation) failOnError(err error) {
	if err != nil {
		s.failf("%v", err)
	}
}

func (s *simulation) getRun(name string) *v1alpha1.WorkflowRun {
	return s.server.objects[objectKey{v1alpha1.KindWorkflowRun, name}].(*v1alpha1.WorkflowRun)
}

// simulate runs a scenario until every round of every run has ended, or until the first violation.
func simulate(drawn scenario) *simulation {
	s := &simulation{
		scenario:       drawn,
		programs:       compile.NewCache(),
		random:         rand.New(rand.NewPCG(drawn.seed, 0)),
		actorWeights:   map[string]int{},
		rounds:         map[string]*roundRecord{},
		launches:       map[types.UID]*launch{},
		stagePositions: map[string]stagePosition{},
	}
	s.server = &apiServer{objects: objectStore{}, onChange: func(event watchEvent) {
		s.manager.cache.enqueue(event)
		s.recordChange(event)
	}}
	s.startManager()
	defer func() { s.manager.stop() }() // a restart replaces s.manager
	for _, plan := range s.runs {
		s.rounds[plan.name] = s.newRound(plan, 0, graphResults{})
		s.failOnError(s.server.create(plan.manifest()))
	}
	for busy := true; busy && s.failure == ""; s.step++ {
		for _, plan := range s.runs {
			s.actAsUser(s.rounds[plan.name])
		}
		busy = s.makeRandomMove()
		if !busy {
			busy = s.waitForWork()
		}
		synctest.Wait()
		if s.step > maxSteps {
			s.failf("the manager never becomes idle")
		}
	}
	if s.failure == "" {
		s.checkCleanedUp()
	}
	return s
}

// startManager starts a manager that knows nothing but what the API server has stored.
func (s *simulation) startManager() {
	var err error
	s.manager, err = startManagerProcess(s.server, s.programs)
	s.failOnError(err)
	synctest.Wait()
}

// move is one thing that can happen next. Its actor is a reconcile, the watch of one kind, or the kubelet of one pod.
type move struct {
	actor string
	apply func()
}

// possibleMoves lists what can happen next, in an order that does not depend on Go's scheduler.
func (s *simulation) possibleMoves() (moves []move) {
	manager := s.manager
	slices.SortFunc(manager.pendingRequests, func(a, b *request) int {
		return cmp.Or(cmp.Compare(a.actor, b.actor), cmp.Compare(a.description, b.description))
	})
	for i, pending := range manager.pendingRequests {
		moves = append(moves, move{pending.actor, func() {
			manager.pendingRequests = slices.Delete(manager.pendingRequests, i, i+1)
			pending.proceed <- s.drawFault(pending)
		}})
	}
	for _, kind := range []string{v1alpha1.KindWorkflowRun, v1alpha1.KindStage, kindPod} {
		if len(manager.cache.pendingEvents[kind]) > 0 {
			moves = append(moves, move{kind, func() { manager.cache.deliverNext(kind) }})
		}
	}
	for _, launch := range s.activeLaunches {
		if launch.nestedRun == nil && s.canAdvancePod(launch) {
			moves = append(moves, move{launch.path, func() { s.advancePod(launch) }})
		}
	}
	return moves
}

// makeRandomMove applies one of the possible moves, and reports whether there was any.
func (s *simulation) makeRandomMove() bool {
	// Now and then, let a little time pass and give the actors new weights.
	if s.random.IntN(100) == 0 {
		clear(s.actorWeights)
		time.Sleep(time.Duration(s.random.IntN(200)) * time.Millisecond)
		synctest.Wait()
	}
	// This is weighted reservoir sampling: each move replaces the choice so far with a probability of its share of
	// the weight so far.
	var chosen move
	totalWeight := 0
	for _, candidate := range s.possibleMoves() {
		if s.actorWeights[candidate.actor] == 0 {
			s.actorWeights[candidate.actor] = []int{1, 40, 40, 400}[s.random.IntN(4)]
		}
		weight := s.actorWeights[candidate.actor]
		totalWeight += weight
		if s.random.IntN(totalWeight) < weight {
			chosen = candidate
		}
	}
	if totalWeight == 0 {
		return false
	}
	chosen.apply()
	return true
}

// drawFault makes one write in 25 fail, if the scenario has a flaky network.
func (s *simulation) drawFault(pending *request) fault {
	if !s.flakyNetwork || !pending.isWrite || s.random.IntN(25) > 0 {
		return noFault
	}
	s.lastFaultAt = time.Now()
	s.logf("fault in %s", pending.description)
	return []fault{requestLost, responseLost}[s.random.IntN(2)]
}

// waitForWork lets time pass when no move is possible, until the manager sends a request, a pod is due to end, or the
// user may want to act. It returns false if the scenario is over.
func (s *simulation) waitForWork() bool {
	timeout, allEnded := time.Second, false
	// Shortly after a fault the manager is not really idle, because the failed request may be waiting for its retry.
	if time.Since(s.lastFaultAt) > time.Second {
		timeout, allEnded = maxSilence, true
		s.checkWhileIdle()
	}
	for _, round := range s.rounds {
		allEnded = allEnded && round.ended
		if !round.ended && len(round.pendingActions) > 0 {
			timeout = time.Second
		}
	}
	if allEnded {
		return false
	}
	for _, launch := range s.activeLaunches {
		if launch.podEndsAt.After(time.Now()) {
			timeout = min(timeout, time.Until(launch.podEndsAt))
		}
	}
	select {
	case <-s.manager.requestArrived: // drop a signal from a request that has been served already
	default:
	}
	select {
	case <-s.manager.requestArrived:
	case <-time.After(timeout):
		if timeout == maxSilence {
			s.failf("a run is stuck")
		}
	}
	s.step += 20 // the user's delays are counted in steps, and must also pass while nothing happens
	return true
}

package workflowtest

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/expr/memorystore"
)

// maxLaunches limits the attempts of one case, and the items of one loop. It also ends a retry that never would.
const maxLaunches = 10_000

var errTooMuchWork = fmt.Errorf(
	"a case can have at most %d attempts: give it fewer items, or let a stub succeed sooner", maxLaunches)

// simulation is the state of one case. It advances all the work until nothing changes, and then moves its clock to the
// next time at which something is due.
type simulation struct {
	*Subject
	testCase *Case
	root     *v1alpha1.WorkflowRun
	store    *memorystore.Store

	now time.Time
	// hasChanged and nextWake are reset before each pass over the work.
	hasChanged bool
	nextWake   time.Time

	launchCount int
	// records holds what has become of each stage and item, by its path.
	records map[string]*record
	// usedStubs holds the keys of the stubs that have replaced some work.
	usedStubs sets.Set[string]
	// err is a fault of the case, as opposed to a failure of the workflow. It stops the simulation.
	err error
}

// record is what expectations can ask about a stage or an item.
type record struct {
	status *v1alpha1.ExecutionStatus
	// launch and layers are those of the last attempt. launch is nil if there was none, as for a loop as a whole.
	launch *attempt.Launch
	layers []effective.Layer
	// isStubbed is true if a stub has replaced the work, including any nested run.
	isStubbed bool
	// itemCount is set for a loop whose items are known.
	itemCount *int32
}

// simulate runs a case until its run has ended.
func (s *Subject) simulate(testCase *Case) (*simulation, error) {
	sim := &simulation{
		Subject:   s,
		testCase:  testCase,
		root:      s.newRun(testCase),
		store:     &memorystore.Store{},
		records:   map[string]*record{},
		usedStubs: sets.New[string](),
	}
	sim.now = sim.root.CreationTimestamp.Time
	run := sim.startRun(sim.root, "")
	for !sim.root.Status.Phase.Ended() {
		sim.hasChanged, sim.nextWake = false, time.Time{}
		run.advance()
		switch {
		case sim.err != nil:
			return nil, sim.err
		case sim.hasChanged:
		case sim.nextWake.IsZero():
			return nil, errors.New("the run would never end: " + sim.root.Status.Message)
		default:
			sim.now = sim.nextWake
		}
	}
	return sim, nil
}

// wakeAt has the clock stop at a time, unless that has passed.
func (s *simulation) wakeAt(at time.Time) {
	if at.After(s.now) && (s.nextWake.IsZero() || at.Before(s.nextWake)) {
		s.nextWake = at
	}
}

package model

import (
	"slices"
	"time"
)

// scenario is one generated test case: some runs, what their user does, and how their pods behave.
type scenario struct {
	runs []*runPlan
	// mayDeadlock lets the runs take locks in any order. The model does not say which side loses a deadlock, so the
	// test then checks only that the limits hold and that every run ends.
	mayDeadlock bool
	// flakyNetwork makes some of the manager's writes, or their responses, get lost.
	flakyNetwork bool
	// seed determines the order of events in the simulation.
	seed uint64
}

// runPlan describes one WorkflowRun.
type runPlan struct {
	name  string
	graph *graphPlan
	locks []string
	// targets is the run's spec.targets.
	targets []string
	// rounds has the first execution, and then one entry for each rerun.
	rounds []roundPlan
}

// roundPlan says what the user does in one round of a run.
type roundPlan struct {
	// rerunStages is spec.rerun.stages in the rerun that begins the round.
	rerunStages []string
	actions     []userAction
}

// userAction is something that the user does, delaySteps steps of the simulation after the previous action.
type userAction struct {
	delaySteps int
	verb       string
}

// The verbs of a userAction. verbStop and verbTerminate are also the values of spec.cancel.
const (
	verbSuspend        = "suspend"
	verbResume         = "resume"
	verbStop           = "Stop"
	verbTerminate      = "Terminate"
	verbRestartManager = "restart"
)

// graphPlan describes the graph of a run or of a template.
type graphPlan struct {
	// In both lists, a stage comes after the stages that it needs.
	stages, finally []*stagePlan
	parallelism     int
	failFast        bool
	timeout         time.Duration
}

// stagePlan describes one stage. A stage has either a nested graph or podScript.
type stagePlan struct {
	name  string
	needs []*stagePlan
	// reads lists the stages whose phases this stage reads in an expression.
	reads                []*stagePlan
	inFinally            bool
	always, allowFailure bool
	when                 condition
	retries              int
	timeout              time.Duration
	locks                []string
	loop                 *loopPlan

	graph *graphPlan
	// podScript says how the stage's pods behave. launch.podBehavior picks the entry for each pod.
	podScript []podBehavior
}

// allNeeds returns the stage's declared needs, and those that its expressions imply. A stage in `finally` can read a
// main stage, but that does not make it a need.
func (s *stagePlan) allNeeds() []*stagePlan {
	referenced := slices.Concat(s.needs, s.reads, []*stagePlan{s.when.stage})
	return slices.DeleteFunc(referenced, func(other *stagePlan) bool {
		return other == nil || other.inFinally != s.inFinally
	})
}

// loopPlan describes a stage's `forEach`.
type loopPlan struct {
	items int
	// stride is n if the loop's `when` skips all but every nth item.
	stride                   int
	parallelism, maxFailures int
	failFast                 bool
}

// condition describes a stage's `when`.
type condition struct {
	kind conditionKind
	// stage is the stage whose phase ifSucceeded and unlessSucceeded test.
	stage *stagePlan
}

type conditionKind int

const (
	unconditional conditionKind = iota
	never
	ifSucceeded
	unlessSucceeded
	ifRunFailed
	// unevaluable is a condition that compiles, but fails when it is evaluated.
	unevaluable
)

// podBehavior is how a pod ends if nobody stops it.
type podBehavior int

const (
	podSucceeds podBehavior = iota
	podFails
	podIsEvicted
	podHangs
)

// The locks that runs and stages can take.
var (
	lockNames  = []string{"a", "b", "c"}
	lockLimits = map[string]int{"a": 1, "b": 2, "c": 1}
)

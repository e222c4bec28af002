package workflowrun

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxSeenRuns bounds the runs whose Stages are remembered. A run that is forgotten relies on its stored status.
const maxSeenRuns = 4096

// seenStages remembers which stages of each active run have had a Stage in the current round.
//
// A stage must not run twice, even if someone removes its Stage's finalizer and deletes it. The run's status records
// which stages have started, but it is written up to five seconds late. seenStages covers that gap.
type seenStages struct {
	// rounds maps the key of a run to a seenRound.
	rounds *lru.Cache
}

type seenRound struct {
	runUID types.UID
	number int32
	stages sets.Set[string]
}

func newSeenStages() seenStages {
	return seenStages{rounds: lru.New(maxSeenRuns)}
}

// update adds the stages that have a Stage in the run's current round, and returns all that have had one.
func (s seenStages) update(run *v1alpha1.WorkflowRun, stages []v1alpha1.Stage) sets.Set[string] {
	key := client.ObjectKeyFromObject(run)
	value, _ := s.rounds.Get(key)
	round, found := value.(seenRound)
	if !found || round.runUID != run.UID || round.number != run.Status.Round.Number {
		round = seenRound{runUID: run.UID, number: run.Status.Round.Number, stages: sets.New[string]()}
		s.rounds.Add(key, round)
	}
	for i := range stages {
		name := stages[i].Labels[v1alpha1.LabelStage]
		if !round.stages.Has(name) && stageObjectName(run, name) == stages[i].Name {
			round.stages.Insert(name)
		}
	}
	return round.stages
}

func (s seenStages) forget(run client.ObjectKey) {
	s.rounds.Remove(run)
}

package ui

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// roundView is a link to one round of a run that has been rerun.
type roundView struct {
	Label, Link string
	// Status is empty for a round that history does not have.
	Status  status
	Current bool
}

// outcomeUnknown is the status of an earlier round that is known only from its Stages.
var outcomeUnknown = status{Word: "Outcome unknown", Kind: "pending"}

// lookAtRound returns the round that a request's address names, by default the latest.
func (s *Server) lookAtRound(r *http.Request) (sight, error) {
	latest, err := s.look(r)
	if err != nil {
		return sight{}, err
	}
	return s.chooseRound(r.Context(), latest, addressOf(r).Get("round"))
}

// chooseRound prefers history's record of an earlier round, since only that has the run's own status of the time.
func (s *Server) chooseRound(ctx context.Context, latest sight, chosen string) (sight, error) {
	run := latest.Run
	if chosen == "" || chosen == fmt.Sprint(run.Status.Round.Number) {
		return latest, nil
	}
	parsed, err := strconv.ParseUint(chosen, 10, 31)
	if err != nil {
		return sight{}, runtree.UserErrorf("round: %.40q is not a number", chosen)
	}
	number := int32(parsed)
	if _, recorded := s.recordedRounds(ctx, run)[number]; recorded {
		return s.recordedRound(ctx, latest, number)
	}
	if !slices.Contains(latest.SupersededRounds(), number) {
		return sight{}, runtree.UserErrorf("nothing is left of a round %d of run %s", number, run.Name)
	}
	return sight{Snapshot: latest.SupersededRound(number), earlier: true}, nil
}

func (s *Server) recordedRound(ctx context.Context, latest sight, number int32) (sight, error) {
	run := latest.Run
	key := fmt.Sprint("round ", run.UID, " ", number, " ", latest.FromHistory)
	round, err := remember(s, key, time.Minute, func() (*runtree.Snapshot, error) {
		name := run.Name
		if latest.FromHistory { // a later run may have taken the name
			name = string(run.UID)
		}
		round, err := runtree.FindRoundSnapshot(ctx, s.Client, s.Gateway, run.Namespace, name, number)
		if err != nil {
			return nil, err
		}
		// While the run is in the cluster, so may be the pods of its earlier rounds.
		round.FromHistory = latest.FromHistory
		return round, nil
	})
	return sight{Snapshot: round, earlier: true}, err
}

// recordedRounds returns the outcome of each round that history has. It returns none if history cannot be read.
func (s *Server) recordedRounds(ctx context.Context, run *v1alpha1.WorkflowRun) map[int32]status {
	key := fmt.Sprint("rounds ", run.UID, " ", run.Status.Round.Number)
	outcomes, _ := remember(s, key, calm, func() (map[int32]status, error) {
		limited, cancel := context.WithTimeout(ctx, calm)
		defer cancel()
		rounds, _ := s.Gateway.ListRounds(limited, run.Namespace, string(v1alpha1.OriginalUID(run)))
		outcomes := map[int32]status{}
		for _, round := range rounds {
			outcomes[round.Status.Round.Number] = statusOf(round.Status.Phase)
		}
		return outcomes, ctx.Err() // the answer to a request that was given up is not remembered
	})
	return outcomes
}

// roundsOf links each round of a run, or none if it has had only one.
func (s *Server) roundsOf(ctx context.Context, latest sight, shown int32, at address) (rounds []roundView) {
	run := latest.Run
	current := run.Status.Round.Number
	if current == 0 {
		return nil
	}
	known := map[int32]status{}
	for _, number := range latest.SupersededRounds() {
		known[number] = status{}
	}
	maps.Copy(known, s.recordedRounds(ctx, run))
	known[current] = runStatus(run)
	for _, number := range slices.Sorted(maps.Keys(known)) {
		round := roundView{Label: fmt.Sprint("Rerun ", number), Status: known[number], Current: number == shown}
		if number == 0 {
			round.Label = "First run"
		}
		chosen := ""
		if number != current {
			chosen = fmt.Sprint(number)
		}
		round.Link = at.AtStage(at.Get("stage")).With("round", chosen).String()
		rounds = append(rounds, round)
	}
	return rounds
}

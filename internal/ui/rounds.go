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

// roundTab is a link to one round of a run that has been rerun.
type roundTab struct {
	Label string
	Link  string
	// Status is the zero value for an earlier round that history does not have.
	Status    statusView
	IsCurrent bool
}

// unknownOutcomeStatus is shown for an earlier round of which only the Stages are left.
var unknownOutcomeStatus = statusView{Label: "Outcome unknown", Class: "pending"}

// loadRound is like loadRun, but loads the round that the request's URL names.
func (s *Server) loadRound(r *http.Request) (loadedRun, error) {
	latest, err := s.loadRun(r)
	if err != nil {
		return loadedRun{}, err
	}
	return s.selectRound(r.Context(), latest, pageURLOf(r).Get("round"))
}

// selectRound returns the round with the given number, or the latest if roundText is empty. For an earlier round it
// prefers the record in history, because only that has the run's own status from that time.
func (s *Server) selectRound(ctx context.Context, latest loadedRun, roundText string) (loadedRun, error) {
	run := latest.Run
	if roundText == "" || roundText == fmt.Sprint(run.Status.Round.Number) {
		return latest, nil
	}
	parsed, err := strconv.ParseUint(roundText, 10, 31)
	if err != nil {
		return loadedRun{}, runtree.UserErrorf("round: %.40q is not a number", roundText)
	}
	number := int32(parsed)
	if _, isRecorded := s.listRecordedRounds(ctx, run)[number]; isRecorded {
		return s.loadRecordedRound(ctx, latest, number)
	}
	if !slices.Contains(latest.SupersededRounds(), number) {
		return loadedRun{}, runtree.UserErrorf("nothing is left of a round %d of run %s", number, run.Name)
	}
	return loadedRun{Snapshot: latest.SupersededRound(number), isEarlierRound: true}, nil
}

func (s *Server) loadRecordedRound(ctx context.Context, latest loadedRun, number int32) (loadedRun, error) {
	run := latest.Run
	key := fmt.Sprint("round ", run.UID, " ", number, " ", latest.FromHistory)
	snapshot, err := getOrBuild(s, key, time.Minute, func() (*runtree.Snapshot, error) {
		name := run.Name
		if latest.FromHistory {
			name = string(run.UID) // A later run may have taken the name.
		}
		snapshot, err := runtree.FindRoundSnapshot(ctx, s.Client, s.Gateway, run.Namespace, name, number)
		if err != nil {
			return nil, err
		}
		// While the run is in the cluster, the pods of its earlier rounds may be there too, with their logs.
		snapshot.FromHistory = latest.FromHistory
		return snapshot, nil
	})
	return loadedRun{Snapshot: snapshot, isEarlierRound: true}, err
}

// listRecordedRounds returns the outcome of each round that history has, by the round's number. The result is empty if
// history cannot be read.
func (s *Server) listRecordedRounds(ctx context.Context, run *v1alpha1.WorkflowRun) map[int32]statusView {
	key := fmt.Sprint("rounds ", run.UID, " ", run.Status.Round.Number)
	outcomes, _ := getOrBuild(s, key, slowRefresh, func() (map[int32]statusView, error) {
		listCtx, cancel := context.WithTimeout(ctx, slowRefresh)
		defer cancel()
		rounds, _ := s.Gateway.ListRounds(listCtx, run.Namespace, string(v1alpha1.OriginalUID(run)))
		outcomes := map[int32]statusView{}
		for _, round := range rounds {
			outcomes[round.Status.Round.Number] = phaseStatus(round.Status.Phase)
		}
		// A failure of the gateway is cached, but the result for a request that the browser has cancelled is not.
		return outcomes, ctx.Err()
	})
	return outcomes
}

// buildRoundTabs returns a link to each round of a run, or nil if the run has never been rerun.
func (s *Server) buildRoundTabs(ctx context.Context, latest loadedRun, shownNumber int32, here pageURL) []roundTab {
	latestNumber := latest.Run.Status.Round.Number
	if latestNumber == 0 {
		return nil
	}
	statuses := map[int32]statusView{}
	for _, number := range latest.SupersededRounds() {
		statuses[number] = statusView{}
	}
	maps.Copy(statuses, s.listRecordedRounds(ctx, latest.Run))
	statuses[latestNumber] = runStatus(latest.Run)

	// The same stage stays selected in the other round, but not its attempt or its page of items.
	sameStage := here.WithStage(here.Get("stage"))
	var tabs []roundTab
	for _, number := range slices.Sorted(maps.Keys(statuses)) {
		label := fmt.Sprint("Rerun ", number)
		if number == 0 {
			label = "First run"
		}
		roundParam := fmt.Sprint(number)
		if number == latestNumber {
			roundParam = ""
		}
		tabs = append(tabs, roundTab{
			Label:     label,
			Link:      sameStage.With("round", roundParam).String(),
			Status:    statuses[number],
			IsCurrent: number == shownNumber,
		})
	}
	return tabs
}

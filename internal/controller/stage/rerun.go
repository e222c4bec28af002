package stage

import (
	"cmp"
	"context"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// A rerun creates new Stages. A loop or a nested run does not start from nothing then: its new Stage names the old one
// in `spec.origin.previous`, and keeps what succeeded there.

// findPreviousRounds returns the Stages of the same stage in earlier rounds, latest first, as far back as they still
// exist. They share memory with the cache.
func (s *reconcileState) findPreviousRounds(ctx context.Context) ([]*v1alpha1.Stage, error) {
	var rounds []*v1alpha1.Stage
	name := s.specOwner.Spec.Origin.Previous
	for name != "" {
		previous, err := s.getStage(ctx, name)
		if err != nil {
			return nil, err
		}
		if previous == nil {
			break
		}
		rounds = append(rounds, previous)
		name = previous.Spec.Origin.Previous
	}
	return rounds, nil
}

// findFirstRoundName returns the name of the Stage that began the work which this one resumes, or else its own. The
// checkpoints are named after it. So they are shared by the rounds that resume one another, and a stage that starts
// afresh, for example because a stage that it needs has run again, does not see them.
func (s *reconcileState) findFirstRoundName(ctx context.Context) (string, error) {
	rounds, err := s.findPreviousRounds(ctx)
	if err != nil {
		return "", err
	}
	earliest := s.specOwner
	if len(rounds) > 0 {
		earliest = rounds[len(rounds)-1]
	}
	return cmp.Or(earliest.Spec.Origin.Previous, earliest.Name), nil
}

// findPreviousLaunch returns the name of the last launch in the earlier rounds of a Stage that is not a loop, or "".
func (s *reconcileState) findPreviousLaunch(ctx context.Context) (string, error) {
	rounds, err := s.findPreviousRounds(ctx)
	if err != nil {
		return "", err
	}
	for _, previous := range rounds {
		if name := lastLaunchName(previous, nil, previous.Status.Launch); name != "" {
			return name, nil
		}
	}
	return "", nil
}

// findPreviousItems returns, for each item that succeeded or was launched in an earlier round, its latest such status.
// It looks through all rounds, because one may have been cancelled before it reached the item.
func (s *reconcileState) findPreviousItems(ctx context.Context) (map[int32]*v1alpha1.ItemStatus, error) {
	rounds, err := s.findPreviousRounds(ctx)
	if err != nil {
		return nil, err
	}
	latest := map[int32]*v1alpha1.ItemStatus{}
	for _, previous := range rounds {
		if shard := s.stage.Spec.Origin.Shard; shard != nil {
			previous, err = s.getStage(ctx, names.Shard(previous.Name, previous.UID, shard.Offset))
			if err != nil {
				return nil, err
			}
		}
		if previous == nil || previous.Status.Loop == nil {
			continue
		}
		for _, item := range previous.Status.Items {
			item.Launch.Name = lastLaunchName(previous, &item.Index, item.Launch)
			if latest[item.Index] == nil && (item.Phase == v1alpha1.PhaseSucceeded || item.Launch.Name != "") {
				latest[item.Index] = &item
			}
		}
	}
	return latest, nil
}

// lastLaunchName returns the name of the last launch that an execution started, or "". The index is nil outside a loop.
func lastLaunchName(stage *v1alpha1.Stage, index *int32, launch v1alpha1.Launch) string {
	if launch.Name != "" || launch.Number == 0 {
		return launch.Name
	}
	// The execution was cancelled between two attempts, so its status has only the number of the next launch.
	if index == nil {
		return names.Launch(stage.Name, stage.UID, launch.Number-1)
	}
	return names.ItemLaunch(stage.Name, stage.UID, *index, launch.Number-1)
}

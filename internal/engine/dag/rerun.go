package dag

import (
	"cmp"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// PlanRerun returns the round that follows a finished one. These stages run again:
//
//   - those that did not succeed. A loop or a nested run among them resumes, and keeps the parts that did succeed.
//     A stage with a checkpoint resumes from that;
//   - those that the user has named in requested;
//   - those that mounted a volume claim which is not among keptClaims, because what they wrote there is gone;
//   - those that depend on any of the above;
//   - the daemons, if any other stage runs again, because that stage may rely on them;
//   - the `finally` stages.
//
// keptClaims maps the declared name of each claim that still exists to the name of its PersistentVolumeClaim.
func PlanRerun(keptClaims map[string]string, finished Input, requested []string) v1alpha1.RoundStatus {
	forced := slices.Concat(requested, stagesThatLostAClaim(finished, keptClaims))
	resumedBefore := finished.Round.Resumed

	// The walk needs only the results of the Stages, and not how the last round was suspended or interrupted.
	finished.Controls = v1alpha1.RunControls{}
	finished.Round = v1alpha1.RoundStatus{}
	finished.Recorded = nil
	w := newWalk(finished)
	w.resolveAll(w.mainStages)

	next := v1alpha1.RoundStatus{Kept: map[string]string{}, Resumed: map[string]string{}, Claims: keptClaims}
	runsAgain := make([]bool, len(w.results))
	isRerun := func(node *compile.Node) bool { return runsAgain[node.Index] }
	for _, node := range w.mainStages {
		result := w.results[node.Index]
		var stageName string
		if result.stage != nil {
			stageName = result.stage.Name
		}

		switch {
		case slices.Contains(forced, node.Name) || slices.ContainsFunc(node.Dependencies, isRerun):
			runsAgain[node.Index] = true
		case result.Phase == v1alpha1.PhaseSucceeded || result.Phase == v1alpha1.PhaseSkipped:
			if stageName != "" {
				next.Kept[node.Name] = stageName
			}
		default:
			runsAgain[node.Index] = true
			// The last round may have ended before it created the Stage that was to resume an older one.
			previous := cmp.Or(stageName, resumedBefore[node.Name])
			if previous != "" && (node.HasLoop || node.Origin.Graph != nil || node.HasCheckpoint()) {
				next.Resumed[node.Name] = previous
			}
		}
	}

	// Daemons are restarted last, so that the stages which succeeded while using them are still kept.
	if slices.Contains(runsAgain, true) {
		for _, node := range w.mainStages {
			if node.IsDaemon() {
				delete(next.Kept, node.Name)
			}
		}
	}
	return next
}

// stagesThatLostAClaim names the stages that have run and may have mounted a claim that is gone.
func stagesThatLostAClaim(finished Input, keptClaims map[string]string) []string {
	var stages []string
	for _, claim := range finished.Plan.Claims {
		if keptClaims[claim.Name] != "" {
			continue
		}
		for _, node := range finished.Plan.Stages {
			hasRun := finished.Stage(node.Name) != nil || finished.Round.Resumed[node.Name] != ""
			if hasRun && node.MayMount(claim.Name) {
				stages = append(stages, node.Name)
			}
		}
	}
	return stages
}

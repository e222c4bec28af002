package dag

import (
	"cmp"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// Rerun returns the round that follows a finished one. What did not succeed runs again, as do the
// named stages, all that depends on either, and `finally`.
func Rerun(finished Input, named []string) v1alpha1.RoundStatus {
	resumable := finished.Round.Resumed
	finished.Controls, finished.Round, finished.Recorded = v1alpha1.RunControls{}, v1alpha1.RoundStatus{}, nil
	w := newWalk(finished)
	w.resolveAll(w.main)

	next := v1alpha1.RoundStatus{Kept: map[string]string{}, Resumed: map[string]string{}}
	again := make([]bool, len(w.results))
	for _, node := range w.main {
		known, earlier := w.results[node.Index], ""
		if known.stage != nil {
			earlier = known.stage.Name
		}
		switch {
		case slices.Contains(named, node.Name) || slices.ContainsFunc(node.Dependencies, func(need *compile.Node) bool { return again[need.Index] }):
			again[node.Index] = true
		case known.Phase == v1alpha1.PhaseSucceeded || known.Phase == v1alpha1.PhaseSkipped:
			if earlier != "" {
				next.Kept[node.Name] = earlier
			}
		default:
			again[node.Index] = true
			// The last round may have ended before it made the Stage that was to resume an older one.
			if earlier = cmp.Or(earlier, resumable[node.Name]); earlier != "" && (node.HasLoop || node.Origin.Graph != nil) {
				next.Resumed[node.Name] = earlier
			}
		}
	}
	w.revive(&next, again)
	return next
}

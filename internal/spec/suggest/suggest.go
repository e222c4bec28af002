// Package suggest decides which valid name a misspelt one was meant to be.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed = 20
	// No valid name is longer, and distances between long strings are costly.
	maxNameLength = 128
)

// Nearest returns the candidate closest to name, if one is close enough to be a slip of the hand.
func Nearest(name string, candidates []string) (string, bool) {
	if len(name) > maxNameLength {
		return "", false
	}
	name = strings.ToLower(name)
	best, bestDistance := "", max(len(name)/3, min(len(name)/2, 2))+1
	gap := func(candidate string) int { return max(len(candidate)-len(name), len(name)-len(candidate)) }
	for _, candidate := range candidates {
		if gap(candidate) > bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		// Of two that are as close, one of the same length is likelier: two letters were swapped.
		winsTie := best != "" && cmp.Or(gap(candidate)-gap(best), strings.Compare(candidate, best)) < 0
		if distance < bestDistance || distance == bestDistance && winsTie {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// Advice tells what to write in place of name: the nearest candidate, or else the choice of them.
func Advice(name string, candidates []string) string {
	if nearest, ok := Nearest(name, candidates); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(candidates) == 0 {
		return "none is declared"
	}
	sorted := slices.Sorted(slices.Values(candidates))
	if len(sorted) > maxListed {
		sorted = append(sorted[:maxListed], "...")
	}
	return "use one of: " + strings.Join(sorted, ", ")
}

// Package suggest finds the valid name that a misspelt one was meant to be. The compiler, admission and the CLI use it
// for the "did you mean" part of their errors.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// maxListed is the most candidates that Advice lists.
	maxListed = 20
	// maxNameLength is longer than any valid name. Computing the distance between long strings is slow.
	maxNameLength = 128
)

// Nearest returns the candidate with the smallest edit distance from name, ignoring case. It returns false if none is
// close enough to be a typo. A typo may change a third of a name, or up to two letters of a short one.
func Nearest(name string, candidates []string) (string, bool) {
	if len(name) > maxNameLength {
		return "", false
	}
	name = strings.ToLower(name)
	maxDistance := max(len(name)/3, min(len(name)/2, 2))
	lengthGap := func(candidate string) int { return max(len(candidate)-len(name), len(name)-len(candidate)) }

	best, bestDistance := "", maxDistance+1
	for _, candidate := range candidates {
		if lengthGap(candidate) > bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		// In a tie, a candidate of the same length is the more likely one, because two letters were swapped.
		winsTie := best != "" && cmp.Or(lengthGap(candidate)-lengthGap(best), strings.Compare(candidate, best)) < 0
		if distance < bestDistance || distance == bestDistance && winsTie {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// Advice returns the end of an error message about an unknown name. It names the nearest candidate if there is one,
// and otherwise lists the candidates.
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

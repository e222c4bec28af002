package runner

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// podMessages is the room that the kubelet shares out evenly among the messages of a pod's containers.
const podMessages = 12 << 10

// Limit returns the size of the largest report that arrives whole from a pod of so many containers,
// init containers included.
func Limit(containers int) int { return min(MaxResult, podMessages/containers) }

// Overflow names the largest output of a report that has lost its end, or returns nil. That happens
// when containers are injected into the pod after the runner has been told its limit.
func Overflow(message string) *Problem {
	parts := strings.SplitN(message, " ", 3)
	line, texts, _ := strings.Cut(parts[len(parts)-1], "\n")
	var first header
	if parts[0] != magic || json.Unmarshal([]byte(line), &first) != nil {
		return nil
	}
	largest, total := Problem{Limit: len(message)}, 0
	for _, name := range slices.Sorted(maps.Keys(first.Sizes)) {
		size := first.Sizes[name]
		if total += size; int64(size) > largest.Size {
			largest.Output, largest.Size = name, int64(size)
		}
	}
	if total <= len(texts) {
		return nil
	}
	return &largest
}

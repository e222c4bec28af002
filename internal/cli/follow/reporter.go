package follow

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
)

// voice is what has been told of one stage or run.
type voice struct {
	// subject begins each of its lines.
	subject string
	// around is the stage whose nested run it is in.
	around *voice
	said   progress
	// items is the length of a loop, and failures holds the indexes of those told of.
	items    int32
	failures []int32
	// long is true of a loop with more than maxItemsTold items.
	long bool
	// tails holds the latest log of each of its pods, by name.
	tails map[string]*tail
	// stage is the Stage that has its spec, as last seen.
	stage *v1alpha1.Stage
	// sought holds the names of the pods that need not be looked for again. For a pod that has gone, the value is true.
	sought map[string]bool
}

func tag(path string) string { return "[" + path + "]" }

// muted reports whether this is within an item of a long loop, whose counts speak for it.
func (v *voice) muted() bool {
	return v.around != nil && (v.around.long || v.around.muted())
}

// say writes a line if it is news, and reports whether it did. Several sources tell of the same
// stage, each with its own delay, so one that is behind is not heard.
func (s *session) say(v *voice, line progress) bool {
	behind := v.said.phase.Ended() || v.said.phase == v1alpha1.PhaseRunning && line.phase == v1alpha1.PhasePending
	if line.phase == "" || line == v.said || behind || v.muted() && !line.asks {
		return false
	}
	v.said = line
	if line.asks || !s.Quiet {
		s.Console.Status(v.subject, console.ColourOf(line.phase), line.word, line.detail)
	}
	return true
}

package runtree

import (
	"cmp"
	"fmt"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// phaseVerbs completes a sentence whose subject is a run, a stage or an item.
var phaseVerbs = map[v1alpha1.Phase]string{
	"":                      "has not run",
	v1alpha1.PhasePending:   "has not started",
	v1alpha1.PhaseRunning:   "is running",
	v1alpha1.PhaseWaiting:   "is waiting",
	v1alpha1.PhaseSucceeded: "succeeded",
	v1alpha1.PhaseFailed:    "failed",
	v1alpha1.PhaseError:     "ended in error",
	v1alpha1.PhaseCancelled: "was cancelled",
	v1alpha1.PhaseSkipped:   "was skipped",
	v1alpha1.PhaseOmitted:   "was omitted",
}

// cancellationPrefixes are the openings of status messages that only repeat the phase Cancelled.
var cancellationPrefixes = []string{"it was cancelled", "the run was cancelled", "the call was cancelled"}

// DetailSuffix returns the text to append to words that have just given a state's phase. Usually that is a colon and
// the message. If the message only repeats the phase, the repetition is dropped: "it was cancelled by alice" gives
// " by alice", and "it was cancelled" gives "".
func DetailSuffix(state v1alpha1.State) string {
	if state.Phase == v1alpha1.PhaseCancelled {
		if state.Message == "" && state.Reason == v1alpha1.ReasonCancelled {
			return ""
		}
		for _, prefix := range cancellationPrefixes {
			if rest, found := strings.CutPrefix(state.Message, prefix); found {
				return rest
			}
		}
	}
	if detail := cmp.Or(state.Message, state.Reason); detail != "" {
		return ": " + detail
	}
	return ""
}

// phaseSentence returns a sentence such as "Stage build failed."
func (n *Node) phaseSentence() string {
	return capitalize(n.Title()) + " " + phaseVerbs[n.Phase] + "."
}

// causeSentence returns a sentence such as "Stage build failed after 2 attempts: exit code 1". The root is called
// "It", because the sentence follows one that names the run.
func (n *Node) causeSentence() string {
	subject := capitalize(n.Title())
	if n.IsRoot() {
		subject = "It"
	}
	verb := phaseVerbs[n.Phase]
	suffix := DetailSuffix(n.State)
	switch {
	case n.IsRoot() && n.Reason == v1alpha1.ReasonSuspended:
		return "It is suspended."
	case n.IsRoot() && n.Reason == v1alpha1.ReasonCancelled && suffix == "":
		// The status does not say who cancelled the run.
		mode := strings.ToLower(string(cmp.Or(n.Run.Spec.Cancel, v1alpha1.CancelStop)))
		return "It was told to " + mode + ", by a user or by a trigger with `concurrency: Replace`."
	case n.isWaiting() && strings.HasPrefix(n.Message, "waiting "):
		return subject + " is " + n.Message
	case n.isWaiting() && n.Reason != "" && n.Reason != v1alpha1.ReasonStopping:
		verb = "is waiting"
	case n.Execution == nil && suffix == "" && n.Definition != nil && !n.Phase.Ended():
		suffix = n.notStartedSuffix()
	case n.Phase.Ended() && n.Execution != nil && n.Execution.Attempt > 1:
		verb += fmt.Sprintf(" after %d attempts", n.Execution.Attempt)
	}
	return subject + " " + verb + cmp.Or(suffix, ".")
}

// notStartedSuffix says what comes before a stage that has not started.
func (n *Node) notStartedSuffix() string {
	var needs []string
	for _, need := range n.Definition.Dependencies {
		needs = append(needs, need.Name)
	}
	switch {
	case needs != nil:
		return ": it needs " + strings.Join(needs, ", ")
	case n.Definition.IsFinally:
		return ": it is in finally"
	}
	return ""
}

func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

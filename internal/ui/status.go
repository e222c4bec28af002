package ui

import (
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

// statusView is how a phase is shown: as a word, with an icon and a colour.
type statusView struct {
	Label string
	// Class is a CSS class that sets the colour. It also selects the icon #i-CLASS in frame.html.
	Class string
}

var (
	stoppingStatus  = statusView{Label: "Stopping", Class: "stopping"}
	suspendedStatus = statusView{Label: "Suspended", Class: "waiting"}
	// plainStatus is for something that has no phase, such as a stage in the graph of a Workflow.
	plainStatus = statusView{Class: "plain"}
)

func phaseStatus(phase v1alpha1.Phase) statusView {
	if phase == "" {
		return statusView{Label: "Not run", Class: "pending"}
	}
	return statusView{Label: string(phase), Class: strings.ToLower(string(phase))}
}

// nodeStatus returns the status of a stage or an item.
func nodeStatus(node *runtree.Node) statusView {
	if node.Stopping() {
		return stoppingStatus
	}
	return phaseStatus(node.Phase)
}

// runStatus returns the status of a run. It says more than the phase, which is Running even while the run is stopping,
// is suspended or is waiting for an approval.
func runStatus(run *v1alpha1.WorkflowRun) statusView {
	state := history.StateOf(run)
	switch {
	case runtree.RunIsStopping(run):
		return stoppingStatus
	case !history.IsWaitingForUser(state):
		return phaseStatus(state.Phase)
	case state.Reason == v1alpha1.ReasonSuspended:
		return suspendedStatus
	}
	return phaseStatus(v1alpha1.PhaseWaiting)
}

// progressBar shows how many of a loop's items are in each phase.
type progressBar struct {
	Ended    int
	Total    int
	Segments []barSegment
}

// barSegment is a coloured part of a horizontal bar. X and Width are percentages of the bar's width.
type barSegment struct {
	Class string
	X     float64
	Width float64
}

// minSegmentWidth keeps a segment visible even if it stands for one item in a million.
const minSegmentWidth = 1.5

// newProgressBar returns nil if counts is nil, as it is for a stage that is not a loop.
func newProgressBar(counts *v1alpha1.LoopStatus) *progressBar {
	if counts == nil {
		return nil
	}
	bar := &progressBar{Total: int(counts.Total)}
	bar.addSegment(v1alpha1.PhaseSucceeded, counts.Succeeded)
	bar.addSegment(v1alpha1.PhaseSkipped, counts.Skipped)
	bar.addSegment(v1alpha1.PhaseCancelled, counts.Cancelled)
	bar.addSegment(v1alpha1.PhaseFailed, counts.Failed)
	bar.addSegment(v1alpha1.PhaseRunning, counts.Active)
	return bar
}

func (b *progressBar) addSegment(phase v1alpha1.Phase, count int32) {
	if count == 0 {
		return
	}
	segment := barSegment{
		Class: phaseStatus(phase).Class,
		Width: max(minSegmentWidth, 100*float64(count)/float64(b.Total)),
	}
	if len(b.Segments) > 0 {
		// A segment that has been widened overlaps the one before it, instead of running past the end of the bar.
		previous := b.Segments[len(b.Segments)-1]
		segment.X = min(previous.X+previous.Width, 100-segment.Width)
	}
	b.Segments = append(b.Segments, segment)
	if phase.Ended() {
		b.Ended += int(count)
	}
}

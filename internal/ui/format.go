package ui

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

var functions = template.FuncMap{
	"sectionLink": sectionLink, "runLink": runLink, "workflowLink": workflowLink, "length": length,
	"count": func(n int) string { return humanize.Comma(int64(n)) },
	"add":   func(a, b int) int { return a + b },
}

// status is a phase as it is shown: by a word, a shape and a colour.
type status struct {
	Word string
	// Kind names the shape and the colour.
	Kind string
}

func statusOf(phase v1alpha1.Phase) status {
	return status{Word: string(cmp.Or(phase, "Not run")), Kind: strings.ToLower(string(cmp.Or(phase, v1alpha1.PhasePending)))}
}

var stopping = status{Word: "Stopping", Kind: "stopping"}

// nodeStatus is that of a stage or an item.
func nodeStatus(node *runtree.Node) status {
	if node.Stopping() {
		return stopping
	}
	return statusOf(node.Phase)
}

// runStatus tells a run that is stopping, or waits for a person, from one that is at work.
func runStatus(run *v1alpha1.WorkflowRun) status {
	state := history.StateOf(run)
	switch {
	case runtree.RunIsStopping(run):
		return stopping
	case !history.IsWaitingForUser(state):
		return statusOf(state.Phase)
	case state.Reason == v1alpha1.ReasonSuspended:
		return status{Word: "Suspended", Kind: "waiting"}
	}
	return statusOf(v1alpha1.PhaseWaiting)
}

// length keeps two or three digits of a duration.
func length(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), "ms")
	case d < 10*time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	}
	return duration.HumanDuration(d)
}

func took(d time.Duration, begun bool) string {
	if !begun {
		return ""
	}
	return length(d)
}

// moment is a time in this machine's zone, which is the user's. The zero value is none.
type moment struct{ Exact, Relative string }

func momentOf(at *metav1.Time) moment {
	if at.IsZero() {
		return moment{}
	}
	m := moment{Exact: at.Local().Format(time.DateTime + " MST"), Relative: "just now"}
	if until := time.Until(at.Time); until > 0 {
		m.Relative = "in " + duration.HumanDuration(until)
	} else if until < -time.Minute { // a page of seconds would never be at rest
		m.Relative = duration.ShortHumanDuration(-until) + " ago"
	}
	return m
}

// progress is a bar. Its widths are in percent.
type progress struct {
	Ended, Total int
	Parts        []part
}

type part struct {
	Kind     string
	X, Width float64
}

// add draws even one in a million wide enough to be seen.
func (p *progress) add(phase v1alpha1.Phase, count int32) {
	if count == 0 {
		return
	}
	next := part{Kind: statusOf(phase).Kind, Width: max(1.5, 100*float64(count)/float64(p.Total))}
	if last := len(p.Parts) - 1; last >= 0 {
		next.X = min(p.Parts[last].X+p.Parts[last].Width, 100-next.Width)
	}
	if p.Parts = append(p.Parts, next); phase.Ended() {
		p.Ended += int(count)
	}
}

func loopProgress(tally *v1alpha1.LoopStatus) *progress {
	if tally == nil {
		return nil
	}
	bar := &progress{Total: int(tally.Total)}
	bar.add(v1alpha1.PhaseSucceeded, tally.Succeeded)
	bar.add(v1alpha1.PhaseSkipped, tally.Skipped)
	bar.add(v1alpha1.PhaseCancelled, tally.Cancelled)
	bar.add(v1alpha1.PhaseFailed, tally.Failed)
	bar.add(v1alpha1.PhaseRunning, tally.Active)
	return bar
}

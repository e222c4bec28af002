package ui

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

func formatCount(count int) string { return humanize.Comma(int64(count)) }

// formatDuration rounds a duration to two or three digits, as in 250ms, 1.5s and 3m20s.
func formatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), "ms")
	case d < 10*time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	}
	return duration.HumanDuration(d)
}

// formatNodeDuration returns how long a stage or an item has taken, or "" if it has not started.
func formatNodeDuration(node *runtree.Node, now time.Time) string {
	elapsed, hasStarted := node.Duration(now)
	if !hasStarted {
		return ""
	}
	return formatDuration(elapsed)
}

// formatRunDuration returns how long a run has taken, or "" if it has not started.
func formatRunDuration(run *v1alpha1.WorkflowRun) string {
	elapsed, hasStarted := runtree.RunDuration(run, time.Now())
	switch {
	case !hasStarted:
		return ""
	case elapsed == 0:
		return "<1s" // A run's times are in whole seconds.
	}
	return formatDuration(elapsed)
}

// timeView is a point in time, formatted. Both fields are empty if there is no time.
type timeView struct {
	// Exact is in this machine's time zone, which is the user's.
	Exact string
	// Relative is, for example, "5m ago".
	Relative string
}

func newTimeView(at *metav1.Time) timeView {
	if at.IsZero() {
		return timeView{}
	}
	view := timeView{Exact: at.Local().Format(time.DateTime + " MST")}
	age := time.Since(at.Time)
	switch {
	case age < 0:
		view.Relative = "in " + duration.HumanDuration(-age)
	case age <= time.Minute:
		// Counting the seconds would change the page at every refresh.
		view.Relative = "just now"
	default:
		view.Relative = duration.ShortHumanDuration(age) + " ago"
	}
	return view
}

// shortenMiddle shortens a text to maxRunes by cutting out its middle, because similar names tend to differ at the end.
func shortenMiddle(text string, maxRunes int) string {
	runes := []rune(text)
	if len(runes) <= maxRunes {
		return text
	}
	tailLength := maxRunes / 3
	headLength := maxRunes - tailLength - 1
	return string(runes[:headLength]) + "…" + string(runes[len(runes)-tailLength:])
}

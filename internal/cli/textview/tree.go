// Package textview decides how a run looks as text: its tree, folded and cut to fit a terminal.
package textview

import (
	"cmp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/view/runtree"
)

// narrow is the width under which a phase is told by its mark alone.
const narrow = 72

// Each phase has a mark of its own, so nothing is told by colour alone.
var marks = map[v1alpha1.Phase]string{
	"": "·", v1alpha1.PhasePending: "○", v1alpha1.PhaseRunning: "●", v1alpha1.PhaseWaiting: "◆", v1alpha1.PhaseSucceeded: "✓",
	v1alpha1.PhaseFailed: "✗", v1alpha1.PhaseError: "!", v1alpha1.PhaseCancelled: "■", v1alpha1.PhaseSkipped: "»", v1alpha1.PhaseOmitted: "-",
}

var numbers = message.NewPrinter(language.English)

// Tree is how to draw one.
type Tree struct {
	Paint func(console.Colour, string) string
	// Width and Height are limits, unless they are zero.
	Width, Height int
	// Wide also opens what has succeeded, and names the pods.
	Wide bool
	Now  time.Time
}

// Draw returns the lines of a node and of those beneath it.
func (t Tree) Draw(top *runtree.Node) []string {
	rows, rest := t.rows(top, 0), ""
	if t.Height > 0 {
		rows, rest = fit(rows, t.Height-1)
	}
	lines := []string{t.heading(top, len(rows) == 0)}
	leads, nameWidth, tookWidth := branches(rows), 0, 0
	for i, r := range rows {
		nameWidth, tookWidth = max(nameWidth, ansi.StringWidth(leads[i]+r.Name)), max(tookWidth, len(t.took(r.Node)))
	}
	if t.Width > 0 {
		nameWidth = min(nameWidth, t.Width*2/5)
	}
	for i, r := range rows {
		width := max(4, nameWidth-ansi.StringWidth(leads[i]))
		name := pad(ansi.Truncate(console.Escape(r.Name, ""), width, "…"), nameWidth-ansi.StringWidth(leads[i]))
		cells := []string{t.Paint(console.Faint, leads[i]) + t.paintPhase(r.Node, marks[r.Phase]) + " " + name}
		if !t.narrow() {
			cells = append(cells, t.paintPhase(r.Node, pad(string(r.Phase), len(v1alpha1.PhaseSucceeded))))
		}
		cells = append(cells, t.Paint(console.Faint, pad(t.took(r.Node), tookWidth)), t.detail(r.Node, i+1 < len(rows) && rows[i+1].depth > r.depth))
		lines = append(lines, t.join(cells...))
	}
	if rest != "" && t.Height > 1 {
		lines = append(lines, t.join(t.Paint(console.Faint, rest)))
	}
	return lines
}

func (t Tree) narrow() bool { return t.Width > 0 && t.Width < narrow }

func (t Tree) heading(top *runtree.Node, alone bool) string {
	name := console.Escape(cmp.Or(top.Path, top.Name), "")
	if t.Width > 0 {
		name = ansi.Truncate(name, t.Width*2/5+8, "…")
	}
	detail := t.detail(top, !alone)
	// These are the run's own news, which no stage repeats.
	if run := top.Run; top.Path == "" && !alone && (run.Status.Round.Interruption != nil || top.Reason == v1alpha1.ReasonSuspended || run.Status.StartedAt == nil) {
		detail += "  " + console.Escape(cmp.Or(run.Status.Round.Interruption, &top.State).Message, "")
	}
	phase := ""
	if !t.narrow() {
		phase = t.paintPhase(top, string(top.Phase))
	}
	return t.join(t.paintPhase(top, marks[top.Phase])+" "+t.Paint(console.Bold, name), phase, t.Paint(console.Faint, t.took(top)), detail)
}

// join makes a line of the cells that are not empty.
func (t Tree) join(cells ...string) string {
	var line strings.Builder
	for _, cell := range cells {
		if cell != "" {
			line.WriteString(cell + pick(t.narrow(), " ", "  "))
		}
	}
	text := strings.TrimRight(line.String(), " ")
	if t.Width > 0 {
		return ansi.Truncate(text, t.Width, "…")
	}
	return text
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

func (t Tree) paintPhase(node *runtree.Node, text string) string {
	if node.Phase == v1alpha1.PhasePending && node.Reason == "" {
		return t.Paint(console.Faint, text)
	}
	return t.Paint(console.ColourOf(node.Phase), text)
}

func (t Tree) took(node *runtree.Node) string {
	switch took, begun := node.Duration(t.Now); {
	case !begun:
		return ""
	case node.Path == "" || !node.Phase.Ended() || took >= time.Minute:
		return took.Truncate(time.Second).String()
	default:
		return console.Duration(took)
	}
}

// detail is a node's progress and its message. The rows beneath one that is open say what it would.
func (t Tree) detail(node *runtree.Node, open bool) string {
	var parts []string
	if tally := node.Loop; tally != nil {
		parts = append(parts, t.bar(node, int(loop.CountEnded(tally)), int(tally.Total))+
			counted(tally.Failed, "failed")+counted(tally.Active, "active")+counted(tally.Skipped, "skipped")+counted(tally.Cancelled, "cancelled"))
	} else if ended, total := progress(node); total > 0 {
		parts = append(parts, t.bar(node, ended, total))
	}
	if node.Execution != nil && node.Execution.Attempt > 1 && node.Reason != v1alpha1.ReasonBackoff {
		parts = append(parts, numbers.Sprintf("attempt %d", node.Execution.Attempt))
	}
	if node.Failed() && node.AllowsFailure() {
		parts = append(parts, "allowed")
	}
	if pods := node.PodNames(); t.Wide && pods != nil {
		parts = append(parts, "pod "+pods[len(pods)-1])
	}
	echo := node.Reason == v1alpha1.ReasonStageFailed || node.Reason == v1alpha1.ReasonStageError || node.Reason == v1alpha1.ReasonItemsFailed ||
		strings.HasPrefix(node.Message, "stage ") || node.Path == ""
	if why := cmp.Or(node.Message, node.Reason); why != "" && (!open || !echo) {
		parts = append(parts, console.Escape(why, ""))
	}
	return strings.Join(parts, "  ")
}

// progress counts the stages of a node's run. Those of an ended run have all ended.
func progress(node *runtree.Node) (ended, total int) {
	for stage := range node.Children() {
		if total++; stage.Phase.Ended() || node.Phase.Ended() {
			ended++
		}
	}
	return ended, total
}

func (t Tree) bar(node *runtree.Node, ended, total int) string {
	width := 20
	if t.narrow() {
		width = 6
	}
	full := width
	if total > 0 {
		full = width * min(ended, total) / total
	}
	return t.paintPhase(node, strings.Repeat("█", full)) + t.Paint(console.Faint, strings.Repeat("░", width-full)) + numbers.Sprintf(" %d/%d", ended, total)
}

func counted(count int32, what string) string {
	if count == 0 {
		return ""
	}
	return numbers.Sprintf(", %d %s", count, what)
}

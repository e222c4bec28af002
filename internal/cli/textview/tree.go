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

const (
	// narrowWidth is the terminal width below which a phase is shown by its symbol alone.
	narrowWidth = 72
	// minNameWidth is how many columns of a name are shown however deep it is in the tree.
	minNameWidth = 4

	progressBarWidth       = 20
	narrowProgressBarWidth = 6
)

// phaseSymbols gives each phase a symbol of its own, so that the tree can be read without colour.
var phaseSymbols = map[v1alpha1.Phase]string{
	"":                      "·",
	v1alpha1.PhasePending:   "○",
	v1alpha1.PhaseRunning:   "●",
	v1alpha1.PhaseWaiting:   "◆",
	v1alpha1.PhaseSucceeded: "✓",
	v1alpha1.PhaseFailed:    "✗",
	v1alpha1.PhaseError:     "!",
	v1alpha1.PhaseCancelled: "■",
	v1alpha1.PhaseSkipped:   "»",
	v1alpha1.PhaseOmitted:   "-",
}

// numberPrinter writes large numbers with commas.
var numberPrinter = message.NewPrinter(language.English)

// Tree holds the options for drawing a tree.
type Tree struct {
	// Paint colours text. It is usually Console.Paint.
	Paint func(console.Colour, string) string
	// Width and Height limit the columns and the lines. Zero means no limit.
	Width, Height int
	// Wide unfolds every node, and shows the names of the pods.
	Wide bool
	// Now is used for the durations of the nodes that have not ended.
	Now time.Time
}

// Draw returns a heading for a node, followed by a line for each of its descendants that is shown.
func (t Tree) Draw(top *runtree.Node) []string {
	rows := t.collectRows(top, 0)
	var overflow string
	if t.Height > 0 {
		rows, overflow = fitRows(rows, t.Height-1)
	}
	lines := []string{t.heading(top, len(rows) > 0)}
	lines = append(lines, t.drawRows(rows)...)
	if overflow != "" && t.Height > 1 {
		lines = append(lines, t.joinCells(t.Paint(console.Faint, overflow)))
	}
	return lines
}

// drawRows aligns the rows in four columns: name, phase, duration and detail.
func (t Tree) drawRows(rows []row) []string {
	branches := drawBranches(rows)
	nameColumnWidth, durationColumnWidth := 0, 0
	for i, row := range rows {
		nameColumnWidth = max(nameColumnWidth, ansi.StringWidth(branches[i]+console.Escape(row.DisplayName(), "")))
		durationColumnWidth = max(durationColumnWidth, len(t.duration(row.Node)))
	}
	if t.Width > 0 {
		nameColumnWidth = min(nameColumnWidth, t.maxNameWidth())
	}

	var lines []string
	for i, row := range rows {
		nameWidth := nameColumnWidth - ansi.StringWidth(branches[i])
		name := ansi.Truncate(console.Escape(row.DisplayName(), ""), max(minNameWidth, nameWidth), "…")
		nameCell := t.Paint(console.Faint, branches[i]) + t.symbol(row.Node) + " " + pad(name, nameWidth)
		var phaseCell string
		if !t.isNarrow() {
			phaseCell = t.paintByPhase(row.Node, pad(string(row.Phase), len(v1alpha1.PhaseSucceeded)))
		}
		durationCell := t.Paint(console.Faint, pad(t.duration(row.Node), durationColumnWidth))
		childrenShown := i+1 < len(rows) && rows[i+1].depth > row.depth
		lines = append(lines, t.joinCells(nameCell, phaseCell, durationCell, t.detail(row.Node, childrenShown)))
	}
	return lines
}

func (t Tree) isNarrow() bool { return t.Width > 0 && t.Width < narrowWidth }

func (t Tree) maxNameWidth() int { return t.Width * 2 / 5 }

func (t Tree) heading(top *runtree.Node, childrenShown bool) string {
	name := console.Escape(strings.TrimSpace(cmp.Or(top.Path, top.Name)+" "+top.ItemLabel), "")
	if t.Width > 0 {
		const extraHeadingWidth = 8
		name = ansi.Truncate(name, t.maxNameWidth()+extraHeadingWidth, "…")
	}
	detail := t.detail(top, childrenShown)
	if top.IsRoot() && childrenShown {
		// detail has left out the run's message. These are the messages that no stage below repeats.
		status := &top.Run.Status
		if status.Round.Interruption != nil {
			detail += "  " + console.Escape(status.Round.Interruption.Message, "")
		} else if top.Reason == v1alpha1.ReasonSuspended || status.StartedAt == nil {
			detail += "  " + console.Escape(top.Message, "")
		}
	}
	var phase string
	if !t.isNarrow() {
		phase = t.paintByPhase(top, string(top.Phase))
	}
	title := t.symbol(top) + " " + t.Paint(console.Bold, name)
	return t.joinCells(title, phase, t.Paint(console.Faint, t.duration(top)), detail)
}

// joinCells joins the cells that are not empty, and cuts the line to the width.
func (t Tree) joinCells(cells ...string) string {
	separator := "  "
	if t.isNarrow() {
		separator = " "
	}
	var line strings.Builder
	for _, cell := range cells {
		if cell != "" {
			line.WriteString(cell + separator)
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

func (t Tree) symbol(node *runtree.Node) string {
	return t.paintByPhase(node, phaseSymbols[node.Phase])
}

// paintByPhase colours text by a node's phase. A node that is Pending for no particular reason stays faint.
func (t Tree) paintByPhase(node *runtree.Node, text string) string {
	if node.Phase == v1alpha1.PhasePending && node.Reason == "" {
		return t.Paint(console.Faint, text)
	}
	return t.Paint(console.ColourOf(node.Phase), text)
}

// duration shows fractions of a second only for a stage or an item that ended within a minute.
func (t Tree) duration(node *runtree.Node) string {
	duration, hasBegun := node.Duration(t.Now)
	switch {
	case !hasBegun:
		return ""
	case node.IsRoot() || !node.Phase.Ended() || duration >= time.Minute:
		return duration.Truncate(time.Second).String()
	}
	return console.Duration(duration)
}

// detail returns a node's progress and its message. It leaves out a message that the rows of the children give too.
func (t Tree) detail(node *runtree.Node, childrenShown bool) string {
	var parts []string
	if node.Loop != nil {
		parts = append(parts, t.loopProgress(node))
	} else if ended, total := countStages(node); total > 0 {
		parts = append(parts, t.progressBar(node, ended, total))
	}
	if node.Execution != nil && node.Execution.Attempt > 1 && node.Reason != v1alpha1.ReasonBackoff {
		parts = append(parts, numberPrinter.Sprintf("attempt %d", node.Execution.Attempt))
	}
	if node.Failed() && node.AllowsFailure() {
		parts = append(parts, "allowed")
	}
	if pods := node.PodNames(); t.Wide && pods != nil {
		parts = append(parts, "pod "+cmp.Or(node.Execution.Launch.Pod, pods[len(pods)-1]))
	}
	text := strings.TrimLeft(runtree.DetailSuffix(node.State), ":, ")
	isShownBelow := childrenShown && messageRepeatsChild(node)
	if text != "" && !isShownBelow {
		parts = append(parts, console.Escape(text, ""))
	}
	return strings.Join(parts, "  ")
}

// messageRepeatsChild reports whether a node's message only quotes that of one of its stages or items.
func messageRepeatsChild(node *runtree.Node) bool {
	switch node.Reason {
	case v1alpha1.ReasonStageFailed, v1alpha1.ReasonStageError, v1alpha1.ReasonItemsFailed:
		return true
	}
	return node.IsRoot() || strings.HasPrefix(node.Message, "stage ")
}

// countStages counts the stages of a node's run. Once the run has ended, all its stages count as ended.
func countStages(node *runtree.Node) (ended, total int) {
	for stage := range node.Children() {
		total++
		if stage.Phase.Ended() || node.Phase.Ended() {
			ended++
		}
	}
	return ended, total
}

func (t Tree) loopProgress(node *runtree.Node) string {
	counts := node.Loop
	return t.progressBar(node, int(loop.CountEnded(counts)), int(counts.Total)) +
		countSuffix(counts.Failed, "failed") +
		countSuffix(counts.Active, "active") +
		countSuffix(counts.Skipped, "skipped") +
		countSuffix(counts.Cancelled, "cancelled")
}

func (t Tree) progressBar(node *runtree.Node, ended, total int) string {
	width := progressBarWidth
	if t.isNarrow() {
		width = narrowProgressBarWidth
	}
	filled := width
	if total > 0 {
		filled = width * min(ended, total) / total
	}
	return t.paintByPhase(node, strings.Repeat("█", filled)) +
		t.Paint(console.Faint, strings.Repeat("░", width-filled)) +
		numberPrinter.Sprintf(" %d/%d", ended, total)
}

// countSuffix returns text such as ", 3 failed", or "" if the count is zero.
func countSuffix(count int32, label string) string {
	if count == 0 {
		return ""
	}
	return numberPrinter.Sprintf(", %d %s", count, label)
}

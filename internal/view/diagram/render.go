package diagram

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// fillColours has no entry for a stage that has not started, which keeps the default fill.
var fillColours = map[v1alpha1.Phase]string{
	v1alpha1.PhaseRunning:   "#cfe8ff",
	v1alpha1.PhaseWaiting:   "#fff1b8",
	v1alpha1.PhaseSucceeded: "#d3f5d3",
	v1alpha1.PhaseFailed:    "#ffd0d0",
	v1alpha1.PhaseError:     "#ffd0d0",
	v1alpha1.PhaseCancelled: "#ffe2c2",
	v1alpha1.PhaseSkipped:   "#e8e8e8",
	v1alpha1.PhaseOmitted:   "#e8e8e8",
}

// syntax says how one language writes each part of a graph.
type syntax struct {
	header, footer string
	// beginFinally and endFinally enclose the boxes of the `finally` stages.
	beginFinally, endFinally string
	// arrowFormat takes the IDs of the two boxes.
	arrowFormat string
	formatBox   func(id string, box Box) string
}

// Mermaid returns the graph as a Mermaid flowchart.
func (g Graph) Mermaid() string {
	return g.render(syntax{
		header:       "flowchart TD\n",
		beginFinally: "  subgraph finally\n",
		endFinally:   "  end\n",
		arrowFormat:  "  %s --> %s\n",
		formatBox:    formatMermaidBox,
	})
}

func formatMermaidBox(id string, box Box) string {
	text := fmt.Sprintf("  %s[\"%s\"]\n", id, strings.Join(box.Lines, "<br>"))
	if fill := fillColours[box.Phase]; fill != "" {
		text += fmt.Sprintf("  style %s fill:%s,color:#000\n", id, fill)
	}
	return text
}

// DOT returns the graph in Graphviz's language.
func (g Graph) DOT() string {
	return g.render(syntax{
		header:       "digraph {\n  node [shape=box, style=\"rounded,filled\", fillcolor=white]\n",
		footer:       "}\n",
		beginFinally: "  subgraph cluster_finally {\n  label=finally\n",
		endFinally:   "  }\n",
		arrowFormat:  "  %s -> %s\n",
		formatBox:    formatDOTBox,
	})
}

func formatDOTBox(id string, box Box) string {
	attributes := "label=" + strconv.Quote(strings.Join(box.Lines, "\n"))
	if fill := fillColours[box.Phase]; fill != "" {
		attributes += ", fillcolor=" + strconv.Quote(fill)
	}
	return fmt.Sprintf("  %s [%s]\n", id, attributes)
}

func (g Graph) render(language syntax) string {
	var text strings.Builder
	text.WriteString(language.header)
	// The `finally` stages come last.
	firstFinally := slices.IndexFunc(g, func(box Box) bool { return box.IsFinally })
	for i, box := range g {
		if i == firstFinally {
			text.WriteString(language.beginFinally)
		}
		text.WriteString(language.formatBox(boxID(i), box))
	}
	if firstFinally >= 0 {
		text.WriteString(language.endFinally)
	}
	for i, box := range g {
		for _, need := range box.Needs {
			fmt.Fprintf(&text, language.arrowFormat, boxID(need), boxID(i))
		}
	}
	text.WriteString(language.footer)
	return text.String()
}

// boxID does not use the stage's name, because that may be a keyword such as `end` or `node`.
func boxID(index int) string { return "s" + strconv.Itoa(index) }

package ui

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/ui/layout"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// A graph of more than maxRoomy stages has boxes of one line.
	maxRoomy                 = 40
	roomyHeight, tightHeight = 54, 30
	// A box has room for so many letters of a name, of about letterWidth each, beside its icon.
	minLetters, maxLetters = 15, 26
	letterWidth, iconWidth = 7.4, 46
)

type graphView struct {
	*layout.Drawing
	// Key changes with the shape, and then the view is placed anew.
	Key   string
	Tight bool
	Nodes []box
	// Problem says why there is no drawing.
	Problem string
}

type box struct {
	layout.Rect
	Name, Label, Link string
	// Detail is the second line.
	Detail string
	// Status has no word in the graph of a Workflow.
	Status status
	Bar    *progress
	// Stacked is true of a stage with more within it.
	Stacked, Chosen bool
}

// drawPlan draws a graph that is not being run.
func (s *Server) drawPlan(plan *compile.Plan, at address) graphView {
	view, letters := graphView{Tight: len(plan.Stages) > maxRoomy}, minLetters
	graph := layout.Graph{BoxHeight: roomyHeight, Stages: make([]layout.Stage, len(plan.Stages))}
	if view.Tight {
		graph.BoxHeight, letters = tightHeight, minLetters/2
	}
	for i, stage := range plan.Stages {
		graph.Stages[i].Final, letters = stage.IsFinally, max(letters, min(len(stage.Name), maxLetters))
		for _, need := range stage.Dependencies {
			graph.Stages[i].Needs = append(graph.Stages[i].Needs, need.Index)
		}
	}
	graph.BoxWidth = iconWidth + int(letterWidth*float64(letters))
	view.Key = fmt.Sprintf("graph-%.8x", sha256.Sum256(fmt.Append(nil, graph)))
	drawing, err := remember(s, view.Key, time.Hour, func() (*layout.Drawing, error) { return layout.Draw(graph) })
	if err != nil {
		return graphView{Problem: err.Error()}
	}
	view.Drawing = drawing
	for i, stage := range plan.Stages {
		view.Nodes = append(view.Nodes, box{
			Rect: drawing.Boxes[i], Name: stage.Name, Label: shorten(stage.Name, letters), Link: at.With("stage", stage.Name).String(),
			Detail: shorten(describe(stage), letters+4), Status: status{Kind: "plain"}, Stacked: stage.HasLoop || stage.InnermostWork().Uses != nil, Chosen: stage.Name == at.Get("stage"),
		})
	}
	return view
}

// drawRun draws the graph of a node's run, with the state of each stage.
func (s *Server) drawRun(run *runtree.Node, at address, now time.Time) graphView {
	plan := run.Plan()
	switch {
	case plan == nil && run.Run.Status.Frozen == nil && run.Path == "":
		return graphView{Problem: "the run has not begun, so it has no graph"}
	case plan == nil:
		return graphView{Problem: "the run's definitions cannot be read"}
	}
	view, chosen := s.drawPlan(plan, at), at.Get("stage")
	if view.Drawing == nil {
		return view
	}
	for stage := range run.Children() {
		b := &view.Nodes[stage.Definition.Index]
		b.Link, b.Status, b.Bar = at.AtStage(stage.Path).String(), nodeStatus(stage), loopProgress(stage.Loop)
		rest, begins := strings.CutPrefix(chosen, stage.Path)
		b.Chosen = begins && (rest == "" || strings.ContainsAny(rest[:1], "#@/"))
		b.Detail = caption(stage, now)
	}
	return view
}

// caption is a stage's state in a few words.
func caption(stage *runtree.Node, now time.Time) string {
	word, length := nodeStatus(stage).Word, took(stage.Duration(now))
	switch bar := loopProgress(stage.Loop); {
	case stage.Stopping():
		return word
	case stage.AwaitsApproval():
		return "Needs approval"
	case bar != nil && stage.Loop.Failed > 0 && stage.Phase.Ended():
		return humanize.Comma(int64(stage.Loop.Failed)) + " of " + humanize.Comma(int64(bar.Total)) + " failed"
	case bar != nil:
		return humanize.Comma(int64(bar.Ended)) + " / " + humanize.Comma(int64(bar.Total))
	case stage.Reason == v1alpha1.ReasonCached:
		return "Cached"
	case stage.Execution != nil && stage.Execution.Attempt > 1:
		return fmt.Sprint(word, " · try ", stage.Execution.Attempt)
	case length == "" || stage.Phase == v1alpha1.PhaseSkipped:
		return word
	}
	return word + " · " + length
}

// describe says what kind of work a stage is.
func describe(stage *compile.Node) string {
	kind := kindOf(stage.InnermostWork())
	if stage.Uses != nil {
		kind = "uses " + path.Join(stage.Uses.Workflow, stage.Uses.Template)
	}
	if stage.HasLoop {
		kind = "loop · " + kind
	}
	if stage.When != nil {
		kind += " · when"
	}
	return kind
}

func kindOf(work *v1alpha1.Work) string {
	switch {
	case work.Daemon:
		return "daemon"
	case work.Uses != nil || work.WorkloadKind() == "":
		return "nested run"
	}
	return string(work.WorkloadKind())
}

// shorten cuts out the middle, since names that are alike tend to differ at the end.
func shorten(text string, most int) string {
	letters := []rune(text)
	if len(letters) <= most {
		return text
	}
	return string(letters[:most-most/3-1]) + "…" + string(letters[len(letters)-most/3:])
}

package ui

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/ui/layout"
	"windlass.dev/windlass/internal/view/runtree"
)

// The sizes of the boxes in a graph, in pixels.
const (
	// A box normally has two lines of text. In a graph of more than compactThreshold stages, it has only the name.
	compactThreshold = 40
	normalBoxHeight  = 54
	compactBoxHeight = 30

	// All boxes have the same width, which is that of the icon and the longest name, within these limits.
	minNameLength  = 15
	maxNameLength  = 26
	characterWidth = 7.4
	iconWidth      = 46

	// detailExtraLength is how many more characters fit on the second line, whose font is smaller.
	detailExtraLength = 4
)

// graphView is the graph of a run or of a Workflow. Either Drawing or Error is set.
type graphView struct {
	*layout.Drawing
	// ElementID changes with the graph's shape. The script then resets the zoom and the scroll position.
	ElementID string
	IsCompact bool
	Stages    []stageBox
	// Error says why there is no drawing.
	Error string
}

// stageBox is one stage in a graph.
type stageBox struct {
	layout.Rect
	Name string
	// Label is the name, shortened to fit. Detail is the second line.
	Label  string
	Detail string
	Link   string
	Status statusView
	// Progress is set for a loop that has started.
	Progress *progressBar
	// HasChildren is true for a loop or a nested run, which is drawn as a stack of boxes.
	HasChildren bool
	IsSelected  bool
}

// drawPlan draws a graph from its definition alone.
func (s *Server) drawPlan(plan *compile.Plan, here pageURL) graphView {
	isCompact := len(plan.Stages) > compactThreshold
	graph, nameLength := newLayoutGraph(plan, isCompact)
	// A layout depends only on the graph's shape, so all the runs of a Workflow share one.
	id := fmt.Sprintf("graph-%.8x", sha256.Sum256(fmt.Append(nil, graph)))
	drawing, err := getOrBuild(s, id, time.Hour, func() (*layout.Drawing, error) { return layout.Draw(graph) })
	if err != nil {
		return graphView{Error: err.Error()}
	}

	view := graphView{Drawing: drawing, ElementID: id, IsCompact: isCompact}
	for i, stage := range plan.Stages {
		view.Stages = append(view.Stages, stageBox{
			Rect:        drawing.Boxes[i],
			Name:        stage.Name,
			Label:       shortenMiddle(stage.Name, nameLength),
			Detail:      shortenMiddle(describeStage(stage), nameLength+detailExtraLength),
			Link:        here.With("stage", stage.Name).String(),
			Status:      plainStatus,
			HasChildren: stage.HasLoop || stage.InnermostWork().Uses != nil,
			IsSelected:  stage.Name == here.Get("stage"),
		})
	}
	return view
}

// newLayoutGraph returns the input for package layout, and how many characters of a name fit in a box.
func newLayoutGraph(plan *compile.Plan, isCompact bool) (graph layout.Graph, nameLength int) {
	graph.BoxHeight = normalBoxHeight
	nameLength = minNameLength
	if isCompact {
		graph.BoxHeight = compactBoxHeight
		nameLength = minNameLength / 2
	}
	for _, stage := range plan.Stages {
		nameLength = max(nameLength, min(len(stage.Name), maxNameLength))
		box := layout.Stage{IsFinally: stage.IsFinally}
		for _, need := range stage.Dependencies {
			box.Needs = append(box.Needs, need.Index)
		}
		graph.Stages = append(graph.Stages, box)
	}
	graph.BoxWidth = iconWidth + int(characterWidth*float64(nameLength))
	return graph, nameLength
}

// drawRun draws the graph of a run or a nested run, with the state of each stage.
func (s *Server) drawRun(run *runtree.Node, here pageURL, now time.Time) graphView {
	plan := run.Plan()
	switch {
	case plan == nil && run.IsRoot() && run.Run.Status.Frozen == nil:
		return graphView{Error: "the run has not started yet, so it has no graph"}
	case plan == nil:
		return graphView{Error: "the run's definitions cannot be read"}
	}
	view := s.drawPlan(plan, here)
	if view.Drawing == nil {
		return view
	}
	for stage := range run.Children() {
		box := &view.Stages[stage.Definition.Index]
		box.Link = here.WithStage(stage.Path).String()
		box.Status = nodeStatus(stage)
		box.Progress = newProgressBar(stage.Loop)
		box.IsSelected = isWithin(here.Get("stage"), stage.Path)
		box.Detail = summarizeStage(stage, now)
	}
	return view
}

// isWithin reports whether a path is that of a stage, or of one of its items (#), attempts (@) or nested stages (/).
func isWithin(nodePath, stagePath string) bool {
	suffix, hasPrefix := strings.CutPrefix(nodePath, stagePath)
	return hasPrefix && (suffix == "" || strings.ContainsAny(suffix[:1], "#@/"))
}

// summarizeStage gives a stage's state in a few words, for the second line of its box.
func summarizeStage(stage *runtree.Node, now time.Time) string {
	label := nodeStatus(stage).Label
	elapsed := formatNodeDuration(stage, now)
	progress := newProgressBar(stage.Loop)
	switch {
	case stage.Stopping():
		return label
	case stage.AwaitsApproval():
		return "Needs approval"
	case progress != nil && stage.Loop.Failed > 0 && stage.Phase.Ended():
		return formatCount(int(stage.Loop.Failed)) + " of " + formatCount(progress.Total) + " failed"
	case progress != nil:
		return formatCount(progress.Ended) + " / " + formatCount(progress.Total)
	case stage.Reason == v1alpha1.ReasonCached:
		return "Cached"
	case stage.Execution != nil && stage.Execution.Attempt > 1:
		return fmt.Sprint(label, " · try ", stage.Execution.Attempt)
	case elapsed == "" || stage.Phase == v1alpha1.PhaseSkipped:
		return label
	}
	return label + " · " + elapsed
}

// describeStage says what kind of work a stage's definition is, as in "loop · container · when".
func describeStage(stage *compile.Node) string {
	description := workloadLabel(stage.InnermostWork())
	if stage.Uses != nil {
		description = "uses " + path.Join(stage.Uses.Workflow, stage.Uses.Template)
	}
	if stage.HasLoop {
		description = "loop · " + description
	}
	if stage.When != nil {
		description += " · when"
	}
	return description
}

func workloadLabel(work *v1alpha1.Work) string {
	switch {
	case work.Daemon:
		return "daemon"
	case work.Uses != nil || work.WorkloadKind() == "":
		return "nested run"
	}
	return string(work.WorkloadKind())
}

package ui

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

type runView struct {
	runRow
	At       address
	Recorded bool
	// Rounds is empty unless the run has been rerun. Earlier is true while a round before the latest is shown.
	Rounds  []roundView
	Earlier bool
	Orders  orders
	// Stopping says why the run is stopping, if it is, and what it still has to do.
	Stopping string
	// Causes is empty while all is well.
	Causes     []causeView
	MoreCauses bool
	// Trail leads from the run to the nested one that is shown.
	Trail []tab
	// Either Graph or Timeline is set.
	Graph    *graphView
	Timeline *timelineView
	// Stage is the one that is chosen. StageProblem says why it cannot be shown.
	Stage        *stageView
	StageProblem string
	Facts        runFacts
}

// orders are those that make sense now.
type orders struct{ Suspend, Resume, Stop, Terminate, Rerun, Resubmit bool }

type causeView struct {
	Summary, Advice, Link string
	Status                status
	Asks                  bool
}

type runFacts struct {
	Started, Ended, Scheduled moment
	Reruns                    int32
	// Trial names the Workflows of which the run has its own, edited definitions.
	Trial   []string
	Stages  []phaseCount
	Account string
	Labels  map[string]string
	Params  []valueView
	Outputs outputsView
}

type phaseCount struct {
	Status status
	Count  int
}

func (s *Server) runPage(r *http.Request, around *frame) (runView, error) {
	latest, err := s.look(r)
	if err != nil {
		return runView{}, err
	}
	seen, err := s.chooseRound(r.Context(), latest, addressOf(r).Get("round"))
	if err != nil {
		return runView{}, err
	}
	run, root, now, at := seen.Run, seen.Root(), time.Now(), addressOf(r)
	if at.path = runLink(run.Namespace, run.Name); seen.FromHistory {
		at.path, around.Section = runLink(run.Namespace, string(run.UID)), sectionHistory
	}
	view := runView{runRow: rowOf(run), At: at, Recorded: seen.FromHistory, Earlier: seen.earlier, Facts: factsOf(root, at)}
	view.Rounds = s.roundsOf(r.Context(), latest, run.Status.Round.Number, at)
	if !seen.earlier {
		view.Orders = ordersFor(seen.Snapshot)
	}
	if seen.earlier && run.Status.Phase == "" {
		view.Status = outcomeUnknown
	} else {
		view.Causes, view.MoreCauses = troubles(root, at)
	}
	if around.Title = run.Name + " · " + view.Status.Word; run.IsFinished() || seen.earlier {
		around.Pause = calm
	}
	if seen.incomplete != nil {
		around.Warning = "Only a summary of the stages can be shown: " + seen.incomplete.Error()
	}
	view.Stopping = stoppingNote(root)
	if chosen := at.Get("stage"); chosen != "" {
		if stage, err := find(root, chosen); err == nil {
			view.Stage = stageOf(stage, seen, at, now)
		} else {
			view.StageProblem = err.Error()
		}
	}
	shown := shownGraph(root, at)
	view.Trail = trail(shown, run.Name, at)
	if at = at.With("in", shown.Path); at.Get("view") == "timeline" {
		view.Timeline = new(timelineOf(shown, at, now))
	} else {
		view.Graph = new(s.drawRun(shown, at, now))
	}
	return view, nil
}

// shownGraph is the run that the address names, or else the one that has the chosen stage.
func shownGraph(root *runtree.Node, at address) *runtree.Node {
	around, _ := path.Split(at.Get("stage"))
	if node, _ := find(root, cmp.Or(at.Get("in"), strings.TrimSuffix(around, "/"))); node != nil && node.Run != nil {
		return node
	}
	return root
}

// trail links each run around a nested one, with the stage that leads further in chosen.
func trail(shown *runtree.Node, run string, at address) (steps []tab) {
	if shown.Path == "" {
		return nil
	}
	label, within := run, ""
	for step := range strings.SplitSeq(shown.Path, "/") {
		steps = append(steps, tab{Label: label, Link: at.AtStage(path.Join(within, step)).With("in", "").String()})
		label, within = step, path.Join(within, step)
	}
	return append(steps, tab{Label: label, Link: at.String(), Current: true})
}

func ordersFor(seen *runtree.Snapshot) orders {
	spec, underway := &seen.Run.Spec, !seen.Run.IsFinished()
	return orders{
		Suspend: underway && !spec.Suspend && spec.Cancel == "", Resume: underway && spec.Suspend,
		Stop: underway && spec.Cancel == "", Terminate: underway && spec.Cancel != v1alpha1.CancelTerminate,
		Rerun:    !underway && !seen.FromHistory && !v1alpha1.IsRestored(seen.Run) && actions.HasFailures(seen.Run),
		Resubmit: !underway && spec.Nesting == nil,
	}
}

func stoppingNote(root *runtree.Node) string {
	run, plan := root.Run, root.Plan()
	if !root.Stopping() {
		return ""
	}
	why := "The run was told to stop."
	switch {
	case run.DeletionTimestamp != nil:
		return "The run is being deleted."
	case run.Spec.Cancel == v1alpha1.CancelTerminate:
		return "The run was told to terminate. It ends when its stages have stopped, and finally does not run."
	case run.Spec.Cancel == "":
		why = "The run is stopping: " + run.Status.Round.Interruption.Message + "."
	}
	if plan != nil && slices.ContainsFunc(plan.Stages, func(stage *compile.Node) bool { return stage.IsFinally }) {
		return why + " It ends when its stages have stopped and finally has run."
	}
	return why + " It ends when its stages have stopped."
}

// maxTroubles leaves room for the graph.
const maxTroubles = 3

// troubles returns what has failed or is held up, and whether there is more.
func troubles(root *runtree.Node, at address) (causes []causeView, more bool) {
	if root.Phase == v1alpha1.PhaseSucceeded {
		return nil, false
	}
	why := runtree.Explain(root)
	for _, cause := range why.Causes {
		routine := cause.Reason == "" || cause.Reason == v1alpha1.ReasonParallelism || cause.Reason == v1alpha1.ReasonSleep
		if routine && !cause.Phase.Ended() && (cause.Path != "" || cause.Advice == "" || time.Since(root.Run.CreationTimestamp.Time) < calm) {
			continue
		}
		causes = append(causes, causeOf(cause, at))
	}
	return causes[:min(len(causes), maxTroubles)], len(causes) > maxTroubles || why.More > 0 && len(causes) == len(why.Causes)
}

func causeOf(cause runtree.Cause, at address) causeView {
	view := causeView{Summary: cause.Summary, Advice: cause.Advice, Status: statusOf(cause.Phase), Asks: cause.Node.AwaitsApproval()}
	if cause.Node.Stopping() {
		view.Status = stopping
	} else if !cause.Phase.Ended() && cause.Reason != "" {
		view.Status = statusOf(v1alpha1.PhaseWaiting)
	}
	if cause.Path == "" {
		if rest, found := strings.CutPrefix(view.Summary, "It "); found {
			view.Summary = "The run " + rest
		}
	} else if cause.Path != at.Get("stage") {
		view.Link = at.AtStage(cause.Path).With("in", "").String()
	}
	return view
}

func factsOf(root *runtree.Node, at address) runFacts {
	run := root.Run
	facts := runFacts{
		Started: momentOf(run.Status.StartedAt), Ended: momentOf(run.Status.FinishedAt), Reruns: run.RerunCount(),
		Account: run.Spec.ServiceAccountName, Labels: run.Labels, Params: valuesOf(runtree.Params(root)), Outputs: outputsOf(root, at),
	}
	facts.Trial = slices.Sorted(maps.Keys(run.Spec.Definitions))
	for stage := range root.Children() {
		status := nodeStatus(stage)
		if i := slices.IndexFunc(facts.Stages, func(each phaseCount) bool { return each.Status == status }); i >= 0 {
			facts.Stages[i].Count++
		} else {
			facts.Stages = append(facts.Stages, phaseCount{status, 1})
		}
	}
	if run.Labels[v1alpha1.LabelWorkflow] != "" {
		facts.Scheduled = momentOf(run.Spec.ScheduledAt)
	}
	return facts
}

package ui

import (
	"net/http"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

// runList is a page of runs, from the cluster or from history.
type runList struct {
	At         address
	Recorded   bool
	Everywhere bool
	// Narrowed is true if there is a filter.
	Narrowed  bool
	Tabs      []tab
	Workflows []string
	Rows      []runRow
	Pager     pager
}

// tab is one of several links that choose what is shown.
type tab struct {
	Label, Link string
	// Count is left out if it is negative.
	Count   int
	Current bool
}

type runRow struct {
	UID, Namespace, Name, Link      string
	Workflow, Trigger, Stages, Took string
	Message                         string
	Status                          status
	When                            moment
}

func rowOf(run *v1alpha1.WorkflowRun) runRow {
	state := history.StateOf(run)
	return runRow{
		UID: string(run.UID), Namespace: run.Namespace, Name: run.Name, Link: runLink(run.Namespace, run.Name),
		Workflow: history.WorkflowOf(run), Trigger: run.Labels[v1alpha1.LabelTrigger], Stages: run.Status.Progress, Took: runTook(run),
		Message: state.Message, Status: runStatus(run), When: momentOf(&run.CreationTimestamp),
	}
}

// recordedRowOf links the run by its UID, since a later run may have taken its name.
func recordedRowOf(run *v1alpha1.WorkflowRun) runRow {
	row := rowOf(run)
	row.Link = runLink(row.Namespace, row.UID)
	return row
}

// runTook is in whole seconds, as a run's times are.
func runTook(run *v1alpha1.WorkflowRun) string {
	d, begun := runtree.RunDuration(run, time.Now())
	if begun && d == 0 {
		return "<1s"
	}
	return took(d, begun)
}

// phaseChoices are the filters by phase. The first takes all, and the next two no recorded run.
var phaseChoices = []struct {
	label  string
	phases []v1alpha1.Phase
}{
	{"", nil},
	{"Active", []v1alpha1.Phase{v1alpha1.PhasePending, v1alpha1.PhaseRunning}},
	{"Waiting", []v1alpha1.Phase{v1alpha1.PhaseWaiting}},
	{"Succeeded", []v1alpha1.Phase{v1alpha1.PhaseSucceeded}},
	{"Failed", []v1alpha1.Phase{v1alpha1.PhaseFailed, v1alpha1.PhaseError}},
	{"Cancelled", []v1alpha1.Phase{v1alpha1.PhaseCancelled}},
}

// newList reads the filter of a request. It has count say how many runs each choice of phase would give.
func (s *Server) newList(r *http.Request, count func(history.Filter) (int, bool)) (list runList, filter history.Filter) {
	at := addressOf(r)
	filter = history.Filter{Namespace: scope(r), Workflow: at.Get("workflow"), Search: at.Get("search")}
	list = runList{At: at, Everywhere: filter.Namespace == "", Narrowed: filter.Workflow+filter.Search+at.Get("phase") != ""}
	for _, choice := range phaseChoices {
		narrowed, current := filter, choice.label == at.Get("phase")
		if narrowed.Phases = choice.phases; current {
			filter.Phases = choice.phases
		}
		if count, offered := count(narrowed); offered {
			list.Tabs = append(list.Tabs, tab{choice.label, at.With("phase", choice.label, "page", "", "continue", "").String(), count, current})
		}
	}
	workflows, _ := s.live.Workflows(r.Context(), filter.Namespace) // they are only offered
	for _, workflow := range workflows {
		list.Workflows = append(list.Workflows, workflow.Name)
	}
	if filter.Workflow != "" {
		list.Workflows = append(list.Workflows, filter.Workflow)
	}
	slices.Sort(list.Workflows)
	list.Workflows = slices.Compact(list.Workflows)
	return list, filter
}

func taken(runs []*v1alpha1.WorkflowRun, filter history.Filter) []*v1alpha1.WorkflowRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run *v1alpha1.WorkflowRun) bool { return !filter.Matches(run) })
}

func (s *Server) runsPage(r *http.Request, around *frame) (runList, error) {
	around.Title = "Runs"
	runs, err := s.live.Runs(r.Context(), scope(r))
	if err != nil {
		return runList{}, err
	}
	list, filter := s.newList(r, func(filter history.Filter) (int, bool) { return len(taken(runs, filter)), true })
	runs = taken(runs, filter)
	slices.SortFunc(runs, runtree.NewestFirst)
	list.Pager = paginate(list.At, len(runs))
	for _, run := range runs[list.Pager.First-1 : list.Pager.Last] {
		list.Rows = append(list.Rows, rowOf(run))
	}
	return list, nil
}

func (s *Server) historyPage(r *http.Request, around *frame) (runList, error) {
	around.Title, around.Section, around.Pause = "History", sectionHistory, calm
	list, filter := s.newList(r, func(filter history.Filter) (int, bool) { return -1, filter.Phases == nil || filter.Phases[0].Ended() })
	runs, next, err := runtree.ListRecordedRuns(r.Context(), s.Gateway, history.Query{Filter: filter, Limit: pageSize, Continue: list.At.Get("continue")})
	for i := range runs {
		row := recordedRowOf(&runs[i])
		row.When = momentOf(runs[i].Status.FinishedAt)
		list.Rows = append(list.Rows, row)
	}
	if list.Recorded = true; next != "" {
		list.Pager.Next = list.At.With("continue", next).String()
	}
	if list.At.Get("continue") != "" {
		list.Pager.Previous = list.At.With("continue", "").String()
	}
	return list, err
}

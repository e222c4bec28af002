package ui

import (
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

// runListView is one page of runs, from the cluster or from history.
type runListView struct {
	URL             pageURL
	IsHistory       bool
	IsAllNamespaces bool
	IsFiltered      bool
	PhaseTabs       []tab
	// Workflows has the names to offer in the filter by Workflow.
	Workflows []string
	Rows      []runRow
	Pager     pager
}

// runRow is the summary of a run in a list.
type runRow struct {
	UID       string
	Namespace string
	Name      string
	Link      string
	// Workflow is empty for an inline workflow.
	Workflow string
	Trigger  string
	// Progress counts the stages that have ended, as in "3/5".
	Progress string
	Duration string
	Message  string
	Status   statusView
	// Time is when the run was created. In the list of history, it is when the run ended.
	Time timeView
}

func newRunRow(run *v1alpha1.WorkflowRun) runRow {
	return runRow{
		UID:       string(run.UID),
		Namespace: run.Namespace,
		Name:      run.Name,
		Link:      runLink(run.Namespace, run.Name),
		Workflow:  history.WorkflowOf(run),
		Trigger:   run.Labels[v1alpha1.LabelTrigger],
		Progress:  run.Status.Progress,
		Duration:  formatRunDuration(run),
		Message:   history.StateOf(run).Message,
		Status:    runStatus(run),
		Time:      newTimeView(&run.CreationTimestamp),
	}
}

// newRecordedRunRow links to the run by its UID, because a later run may have taken its name.
func newRecordedRunRow(run *v1alpha1.WorkflowRun) runRow {
	row := newRunRow(run)
	row.Link = runLink(row.Namespace, row.UID)
	return row
}

// phaseFilter is one of the tabs above a list of runs. Its label is also the value of the URL's parameter `phase`.
type phaseFilter struct {
	label  string
	phases []v1alpha1.Phase
	// isClusterOnly is true if no recorded run can have these phases.
	isClusterOnly bool
}

var phaseFilters = []phaseFilter{
	{label: ""}, // All runs.
	{label: "Active", phases: []v1alpha1.Phase{v1alpha1.PhasePending, v1alpha1.PhaseRunning}, isClusterOnly: true},
	{label: "Waiting", phases: []v1alpha1.Phase{v1alpha1.PhaseWaiting}, isClusterOnly: true},
	{label: "Succeeded", phases: []v1alpha1.Phase{v1alpha1.PhaseSucceeded}},
	{label: "Failed", phases: []v1alpha1.Phase{v1alpha1.PhaseFailed, v1alpha1.PhaseError}},
	{label: "Cancelled", phases: []v1alpha1.Phase{v1alpha1.PhaseCancelled}},
}

func (f phaseFilter) newTab(here pageURL, count int) tab {
	return tab{
		Label:     f.label,
		Link:      here.With("phase", f.label, "page", "", "continue", "").String(),
		Count:     count,
		IsCurrent: f.label == here.Get("phase"),
	}
}

func (s *Server) buildRunsPage(r *http.Request, pageFrame *frame) (runListView, error) {
	pageFrame.Title = "Runs"
	allRuns, err := s.watches.Runs(r.Context(), namespaceOfList(r))
	if err != nil {
		return runListView{}, err
	}
	view, filter := s.newRunList(r)
	for _, choice := range phaseFilters {
		tabFilter := filter
		tabFilter.Phases = choice.phases
		view.PhaseTabs = append(view.PhaseTabs, choice.newTab(view.URL, len(filterRuns(allRuns, tabFilter))))
	}

	runs := filterRuns(allRuns, filter)
	slices.SortFunc(runs, runtree.NewestFirst)
	view.Pager = newPager(view.URL, len(runs))
	for _, run := range rowsOnPage(view.Pager, runs) {
		view.Rows = append(view.Rows, newRunRow(run))
	}
	return view, nil
}

func (s *Server) buildHistoryPage(r *http.Request, pageFrame *frame) (runListView, error) {
	pageFrame.Title = "History"
	pageFrame.Section = sectionHistory
	pageFrame.RefreshInterval = slowRefresh
	view, filter := s.newRunList(r)
	view.IsHistory = true
	for _, choice := range phaseFilters {
		if !choice.isClusterOnly {
			view.PhaseTabs = append(view.PhaseTabs, choice.newTab(view.URL, noCount))
		}
	}

	query := history.Query{Filter: filter, Limit: pageSize, Continue: view.URL.Get("continue")}
	runs, nextToken, err := runtree.ListRecordedRuns(r.Context(), s.Gateway, query)
	if err != nil {
		return runListView{}, err
	}
	for i := range runs {
		row := newRecordedRunRow(&runs[i])
		row.Time = newTimeView(runs[i].Status.FinishedAt)
		view.Rows = append(view.Rows, row)
	}
	if nextToken != "" {
		view.Pager.NextLink = view.URL.With("continue", nextToken).String()
	}
	// History can be paged only forwards, so the link back leads to the first page.
	if query.Continue != "" {
		view.Pager.PreviousLink = view.URL.With("continue", "").String()
	}
	return view, nil
}

// newRunList returns the filter in a request's URL, and a list that has no tabs and no rows yet.
func (s *Server) newRunList(r *http.Request) (runListView, history.Filter) {
	here := pageURLOf(r)
	filter := history.Filter{Namespace: namespaceOfList(r), Workflow: here.Get("workflow"), Search: here.Get("search")}
	for _, choice := range phaseFilters {
		if choice.label == here.Get("phase") {
			filter.Phases = choice.phases
		}
	}

	workflowNames := sets.New[string]()
	workflows, _ := s.watches.Workflows(r.Context(), filter.Namespace) // The list works without these suggestions.
	for _, workflow := range workflows {
		workflowNames.Insert(workflow.Name)
	}
	if filter.Workflow != "" {
		workflowNames.Insert(filter.Workflow)
	}
	return runListView{
		URL:             here,
		IsAllNamespaces: filter.Namespace == "",
		IsFiltered:      filter.Workflow != "" || filter.Search != "" || here.Get("phase") != "",
		Workflows:       sets.List(workflowNames),
	}, filter
}

// filterRuns returns the runs that match a filter, in a new slice.
func filterRuns(runs []*v1alpha1.WorkflowRun, filter history.Filter) []*v1alpha1.WorkflowRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run *v1alpha1.WorkflowRun) bool { return !filter.Matches(run) })
}

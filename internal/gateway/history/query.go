package history

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
)

// The default and the largest number of runs on one page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// Filter selects outermost runs, either in the cluster or in history. The zero value selects all runs of all
// namespaces.
type Filter struct {
	Namespace string
	Labels    labels.Selector
	Workflow  string
	// Phases selects runs in any of these phases. Waiting selects the runs for which IsWaitingForUser is true.
	Phases []v1alpha1.Phase
	// FinishedBefore, if set, selects only runs that finished at or before that time and are not about to be rerun.
	FinishedBefore time.Time
	// Search is a list of words. Each must appear in the run's name, its Workflow's name, a label, the reason or the
	// message.
	Search string
}

// Matches reports whether the filter selects a run. It does not check the namespace, which the caller has already
// used to fetch the runs.
func (f Filter) Matches(run *v1alpha1.WorkflowRun) bool {
	return (f.Workflow == "" || WorkflowOf(run) == f.Workflow) &&
		(f.Labels == nil || f.Labels.Matches(labels.Set(run.Labels))) &&
		f.matchesPhase(run) &&
		f.matchesFinishTime(run) &&
		f.matchesText(run)
}

func (f Filter) matchesPhase(run *v1alpha1.WorkflowRun) bool {
	state := StateOf(run)
	if f.Phases == nil || slices.Contains(f.Phases, state.Phase) {
		return true
	}
	return IsWaitingForUser(state) && slices.Contains(f.Phases, v1alpha1.PhaseWaiting)
}

func (f Filter) matchesFinishTime(run *v1alpha1.WorkflowRun) bool {
	if f.FinishedBefore.IsZero() {
		return true
	}
	finishedAt := run.Status.FinishedAt
	return run.IsFinished() && (finishedAt == nil || !finishedAt.After(f.FinishedBefore))
}

func (f Filter) matchesText(run *v1alpha1.WorkflowRun) bool {
	if f.Search == "" {
		return true
	}
	state := StateOf(run)
	labelText := labels.Set(run.Labels).String()
	return MatchesSearch(f.Search, run.Name, WorkflowOf(run), labelText, state.Reason, state.Message)
}

// MatchesSearch reports whether each word of search appears in at least one of the texts, ignoring case.
func MatchesSearch(search string, texts ...string) bool {
	allText := strings.ToLower(strings.Join(texts, " "))
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		if !strings.Contains(allText, word) {
			return false
		}
	}
	return true
}

// Query asks for a page of summaries of recorded runs, the most recently finished first.
//
// The response is a WorkflowRunList, which has a continue token if there may be more. The gateway limits how many
// records it examines for one page, so a page can be short or even empty and still have a token.
type Query struct {
	Filter
	Limit    int
	Continue string
}

// Values encodes the query as URL parameters. The namespace is not among them, because it goes in the URL's path.
func (q Query) Values() url.Values {
	values := url.Values{"workflow": {q.Workflow}, "search": {q.Search}, "continue": {q.Continue}}
	for _, phase := range q.Phases {
		values.Add("phase", string(phase))
	}
	if q.Labels != nil {
		values.Set("labelSelector", q.Labels.String())
	}
	if !q.FinishedBefore.IsZero() {
		values.Set("finishedBefore", q.FinishedBefore.UTC().Format(time.RFC3339))
	}
	if q.Limit > 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return values
}

// ParseQuery is the reverse of Query.Values.
func ParseQuery(namespace string, values url.Values) (Query, error) {
	query := Query{
		Filter:   Filter{Namespace: namespace, Workflow: values.Get("workflow"), Search: values.Get("search")},
		Limit:    DefaultLimit,
		Continue: values.Get("continue"),
	}
	for _, phase := range values["phase"] {
		query.Phases = append(query.Phases, v1alpha1.Phase(phase))
	}
	var err error
	query.Labels, err = labels.Parse(values.Get("labelSelector"))
	if err != nil {
		return Query{}, fmt.Errorf("labelSelector: %w", err)
	}
	if text := values.Get("finishedBefore"); text != "" {
		query.FinishedBefore, err = time.Parse(time.RFC3339, text)
		if err != nil {
			return Query{}, fmt.Errorf("finishedBefore: %.40q is not a time such as 2027-01-31T18:30:00Z", text)
		}
	}
	if text := values.Get("limit"); text != "" {
		query.Limit, err = strconv.Atoi(text)
		if err != nil || query.Limit < 1 || query.Limit > MaxLimit {
			return Query{}, fmt.Errorf("limit: %.40q is not a number from 1 to %d", text, MaxLimit)
		}
	}
	return query, nil
}
